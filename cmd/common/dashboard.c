#include "dashboard.h"

#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"
#include "stat/stat.h"
#include "terminal.h"

struct dashboard {
	struct ps_poller *poller;
	ptrdiff_t top; /* the first line of the page that is shown */
};

static ptrdiff_t
count_lines(const struct ps_buffer *text)
{
	ptrdiff_t lines = 0;

	for (size_t i = 0; i < text->size; i++)
		lines += text->data[i] == '\n';
	return lines;
}

static void
put_footer(const struct dashboard *d, ptrdiff_t shown, ptrdiff_t lines, struct ps_console *page)
{
	struct ps_strbuf p = { 0 };

	if (d->poller->snapshot.status)
		ps_strbuf_date(&p, d->poller->snapshot.status->history.date_us);
	if (d->poller->unanswered_us)
		ps_strbuf_add(&p, "  the manager has not answered since");
	if (shown < lines)
		ps_strbuf_add(&p, "  lines %td-%td of %td: arrows scroll", d->top + 1,
		              d->top + shown, lines);
	ps_strbuf_add(&p, "  q quits");
	ps_console_put(page, d->poller->unanswered_us ? PS_ALARM : PS_PLAIN, p.text);
}

/* One write, and each row is erased just before it is drawn, so nothing flickers. */
static int
draw(struct dashboard *d, struct ps_error *err)
{
	struct terminal terminal = query_terminal();
	struct ps_console page = { .columns = terminal.columns, .coloured = terminal.coloured };
	struct ps_console frame = page;
	ptrdiff_t height = (ptrdiff_t)PS_MAX(terminal.rows, 1) - 1, lines;
	const char *line;
	int result = 0;

	if (d->poller->snapshot.status)
		ps_stat_summary(&d->poller->snapshot, &page);
	lines = count_lines(&page.text);
	line = (const char *)ps_buffer_bytes(&page.text).data;
	d->top = PS_MAX(0, PS_MIN(d->top, lines - height));
	for (ptrdiff_t i = 0; i < d->top + height; i++) {
		int size = i < lines ? (int)((const char *)rawmemchr(line, '\n') - line) : 0;

		if (i >= d->top)
			ps_put_printf(&frame.text, "\033[%tdH\033[K%.*s", i - d->top + 1, size,
			              line);
		if (i < lines)
			line += size + 1;
	}
	ps_put_printf(&frame.text, "\033[%tdH\033[K", height + 1);
	put_footer(d, PS_MIN(height, lines), lines, &frame);
	if (page.text.failed || frame.text.failed)
		result = ps_fail_memory(err);
	else if (ps_write_all(STDOUT_FILENO, frame.text.data, frame.text.size) < 0)
		result = ps_fail_errno(err, "standard output");
	ps_buffer_free(&page.text);
	ps_buffer_free(&frame.text);
	return result;
}

/* Return 1 to go on, 0 to quit. */
static int
handle_keys(struct dashboard *d, struct ps_error *err)
{
	bool any = false;

	for (enum key key; (key = next_key()) != KEY_NONE; any = true) {
		ptrdiff_t page = (ptrdiff_t)query_terminal().rows - 2;

		if (key == KEY_QUIT)
			return 0;
		d->top += (key == KEY_DOWN) - (key == KEY_UP);
		d->top += page * ((key == KEY_PAGE_DOWN) - (key == KEY_PAGE_UP));
	}
	return any && draw(d, err) < 0 ? -1 : 1;
}

/* The alternate screen vanishes, so what it showed last is printed on the normal one. */
static void
print_last_report(const struct ps_poller *poller)
{
	struct terminal terminal = query_terminal();
	struct ps_console page = { .columns = terminal.columns, .coloured = terminal.coloured };

	if (poller->snapshot.status)
		ps_stat_summary(&poller->snapshot, &page);
	ps_write_all(STDOUT_FILENO, page.text.data, page.text.size);
	ps_buffer_free(&page.text);
}

int
run_dashboard(struct ps_poller *poller, int64_t interval_us, struct ps_error *err)
{
	struct dashboard d = { .poller = poller };
	int event = PS_POLLER_CHANGED, result = 1;

	enter_full_screen();
	for (int64_t due_us = 0; result > 0 && event != PS_POLLER_CLOSED;) {
		int64_t now_us = ps_now_us();

		if (now_us >= due_us || event == PS_POLLER_CHANGED) {
			result = ps_poller_try_poll(poller, err) < 0 || draw(&d, err) < 0 ? -1 : 1;
			due_us = now_us + (poller->unanswered_us ? 0 : interval_us);
		}
		if (result > 0)
			result = handle_keys(&d, err);
		if (result > 0 && (event = ps_poller_wait(poller, due_us, err)) < 0)
			result = -1;
	}
	leave_full_screen();
	/* The job may have ended with the cluster, after the last poll. */
	if (event == PS_POLLER_CLOSED && ps_phase_active(poller->present.view.job.phase))
		ps_poller_try_poll(poller, &(struct ps_error){ 0 });
	if (result != 0)
		print_last_report(poller);
	return result < 0 ? -1 : 0;
}
