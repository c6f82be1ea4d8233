#include "screen.h"

#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"
#include "stat/stat.h"
#include "terminal.h"

struct screen {
	struct ps_poller *watch;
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
put_footer(const struct screen *s, ptrdiff_t shown, ptrdiff_t lines, struct ps_console *page)
{
	struct ps_strbuf p = { 0 };

	if (s->watch->snapshot.status)
		ps_strbuf_date(&p, s->watch->snapshot.status->history.date_us);
	if (s->watch->unanswered_us)
		ps_strbuf_add(&p, "  the manager has not answered since");
	if (shown < lines)
		ps_strbuf_add(&p, "  lines %td-%td of %td: arrows scroll", s->top + 1,
		              s->top + shown, lines);
	ps_strbuf_add(&p, "  q quits");
	ps_console_put(page, s->watch->unanswered_us ? PS_ALARM : PS_PLAIN, p.text);
}

/* One write, and each row is erased just before it is drawn, so nothing flickers. */
static int
draw(struct screen *s, struct ps_error *err)
{
	struct terminal terminal = find_terminal();
	struct ps_console page = { .columns = terminal.columns, .coloured = terminal.coloured };
	struct ps_console frame = page;
	ptrdiff_t room = (ptrdiff_t)PS_MAX(terminal.rows, 1) - 1, lines;
	const char *line;
	int result = 0;

	if (s->watch->snapshot.status)
		ps_stat_summary(&s->watch->snapshot, &page);
	lines = count_lines(&page.text);
	line = (const char *)ps_buffer_bytes(&page.text).data;
	s->top = PS_MAX(0, PS_MIN(s->top, lines - room));
	for (ptrdiff_t i = 0; i < s->top + room; i++) {
		int size = i < lines ? (int)((const char *)rawmemchr(line, '\n') - line) : 0;

		if (i >= s->top)
			ps_put_printf(&frame.text, "\033[%tdH\033[K%.*s", i - s->top + 1, size,
			              line);
		if (i < lines)
			line += size + 1;
	}
	ps_put_printf(&frame.text, "\033[%tdH\033[K", room + 1);
	put_footer(s, PS_MIN(room, lines), lines, &frame);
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
heed_keys(struct screen *s, struct ps_error *err)
{
	bool any = false;

	for (enum key key; (key = next_key()) != KEY_NONE; any = true) {
		ptrdiff_t page = (ptrdiff_t)find_terminal().rows - 2;

		if (key == KEY_QUIT)
			return 0;
		s->top += (key == KEY_DOWN) - (key == KEY_UP);
		s->top += page * ((key == KEY_PAGE_DOWN) - (key == KEY_PAGE_UP));
	}
	return any && draw(s, err) < 0 ? -1 : 1;
}

/* The other screen vanishes, so what it showed last is printed on the usual one. */
static void
leave_report(const struct ps_poller *watch)
{
	struct terminal terminal = find_terminal();
	struct ps_console page = { .columns = terminal.columns, .coloured = terminal.coloured };

	if (watch->snapshot.status)
		ps_stat_summary(&watch->snapshot, &page);
	ps_write_all(STDOUT_FILENO, page.text.data, page.text.size);
	ps_buffer_free(&page.text);
}

int
watch_on_screen(struct ps_poller *watch, int64_t pause_us, struct ps_error *err)
{
	struct screen s = { .watch = watch };
	int news = PS_POLLER_CHANGED, result = 1;

	take_terminal();
	for (int64_t due_us = 0; result > 0 && news != PS_POLLER_CLOSED;) {
		int64_t now_us = ps_now_us();

		if (now_us >= due_us || news == PS_POLLER_CHANGED) {
			result = ps_poller_try_poll(watch, err) < 0 || draw(&s, err) < 0 ? -1 : 1;
			due_us = now_us + (watch->unanswered_us ? 0 : pause_us);
		}
		if (result > 0)
			result = heed_keys(&s, err);
		if (result > 0 && (news = ps_poller_wait(watch, due_us, err)) < 0)
			result = -1;
	}
	give_terminal_back();
	/* The job may have ended with the cluster, after the last look. */
	if (news == PS_POLLER_CLOSED && ps_phase_active(watch->present.view.job.phase))
		ps_poller_try_poll(watch, &(struct ps_error){ 0 });
	if (result != 0)
		leave_report(watch);
	return result < 0 ? -1 : 0;
}
