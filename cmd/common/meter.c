#include "meter.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "input-summary.h"
#include "io/local/descriptor.h"

enum {
	FIRST_LINE_ROWS = 1024,
	BAR_WIDTH = 24
};

#define REDRAW_SECONDS 0.1

static void
erase_line(void)
{
	static const char controls[] = "\r\033[K";

	ps_write_all(STDERR_FILENO, controls, sizeof controls - 1);
}

void
erase_bar(struct meter *meter)
{
	if (meter->bar_shown)
		erase_line();
	meter->bar_shown = false;
}

static void
draw_bar(struct meter *meter, const struct ps_progress *now)
{
	double gained = now->fraction - meter->first.fraction;

	erase_line();
	if (now->fraction >= 0) {
		fputc('[', stderr);
		for (int i = 0; i < BAR_WIDTH; i++)
			fputc(i + 0.5 < now->fraction * BAR_WIDTH ? '#' : '.', stderr);
		fprintf(stderr, "] %3.0f%%  ", floor(100 * now->fraction));
	}
	fprintf(stderr, "%" PRIu64 " rows  %.0f rows/s", now->rows, now->rows_per_second);
	if (gained > 0) {
		double left =
		    ceil((now->seconds - meter->first.seconds) * (1 - now->fraction) / gained);

		fprintf(stderr, "  %.0f:%02.0f left", floor(left / 60), fmod(left, 60));
	}
	fflush(stderr);
	meter->bar_shown = true;
	meter->drawn_seconds = now->seconds;
}

/* Whether b has a higher top bit than a. */
static bool
passed_power_of_two(uint64_t a, uint64_t b)
{
	return b > a && (a ^ b) > a;
}

void
show_progress(void *context, const struct ps_progress *now)
{
	struct meter *meter = context;
	const struct ps_progress_format *format = now->format;

	if (format->by_pass ? !now->convergence && !now->final : now->rows == 0)
		return;
	if (!meter->begun) {
		if (now->schema)
			show_schema(now->schema);
		format->introduce(now, warnx);
		meter->begun = true;
		meter->on_terminal = isatty(STDERR_FILENO);
		meter->first = *now;
	}
	if (now->final) {
		erase_bar(meter);
		format->summarise(now, warnx);
		return;
	}
	if (format->by_pass ||
	    (now->rows >= FIRST_LINE_ROWS && passed_power_of_two(meter->line.rows, now->rows))) {
		erase_bar(meter);
		if (format->line)
			format->line(now, &meter->line, stderr);
		else
			format->summarise(now, warnx);
		meter->line = *now;
	}
	if (!format->by_pass && meter->on_terminal &&
	    (!meter->bar_shown || now->seconds - meter->drawn_seconds >= REDRAW_SECONDS))
		draw_bar(meter, now);
}

void
show_validation(void *context, uint64_t passes, const struct ps_figures *figures)
{
	const char *const names[] = { "logloss", "auc",    "accuracy", "deviance",
		                      "rmse",    "recall", "ndcg" };
	const double values[] = { figures->logloss,  figures->auc,  figures->accuracy,
		                  figures->deviance, figures->rmse, figures->recall,
		                  figures->ndcg };
	char text[128] = "";

	for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
		if (!isnan(values[i]))
			snprintf(text + strlen(text), sizeof text - strlen(text), " %s %.6g",
			         names[i], values[i]);
	erase_bar(context);
	warnx("validation after pass %" PRIu64 ":%s", passes, text);
}

void
show_remark(void *context, const char *text)
{
	erase_bar(context);
	warnx("%s", text);
}

void
show_device(void *context, const char *name, bool is_slow, bool is_leader)
{
	const struct meter *meter = context;

	if (is_leader && !meter->is_quiet)
		warnx("computing on %s", name);
	if (is_slow)
		warnx("warning: OpenBLAS uses a generic kernel, several times slower than this CPU "
		      "allows; unset OPENBLAS_CORETYPE, or install a build with DYNAMIC_ARCH");
}
