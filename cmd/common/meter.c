#include "meter.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "io/local/descriptor.h"
#include "learn/core/model-type.h"
#include "text.h"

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
introduce(const struct ps_progress *now)
{
	const struct ps_model_config *notes = now->notes;
	char classes[32] = "", rate[32] = "";

	if (ps_notes_are_sketch(notes)) {
		warnx("sketch of width %u and depth %u", notes->sketch.width, notes->sketch.depth);
		return;
	}
	if (notes->lda.topics) {
		warnx("%u topics, alpha %g, beta %g", notes->lda.topics, notes->lda.alpha,
		      notes->lda.beta);
		return;
	}
	if (notes->classes.count)
		snprintf(classes, sizeof classes, ", %u classes", notes->classes.count);
	if (notes->job.is_fitted && now->penalty > 0) {
		warnx("%s model, %s loss%s; learned to convergence with l2 %g",
		      notes->learner->name, notes->loss->name, classes, now->penalty);
		return;
	}
	if (notes->job.is_grouped)
		warnx("the rows are grouped by label, so they are shuffled");
	if (notes->job.passes)
		warnx("%u pass%s did best on held-out rows", notes->job.passes,
		      notes->job.passes == 1 ? "" : "es");
	if (!notes->solver->method)
		snprintf(rate, sizeof rate, "rate %g, ", notes->tuning.rate);
	warnx("%s model, %s loss%s; %s with %sl1 %g, l2 %g", notes->learner->name,
	      notes->loss->name, classes, notes->solver->name, rate, notes->tuning.l1,
	      notes->tuning.l2);
}

static void
print_line(struct meter *meter, const struct ps_progress *now)
{
	const struct ps_progress *last = &meter->line;

	erase_bar(meter);
	if (last->rows == 0)
		fprintf(stderr, "%14s %12s %12s %12s\n", "rows", "loss", "since last", "rows/s");
	fprintf(stderr, "%14" PRIu64 " %12.6g %12.6g %12.0f\n", now->rows, now->loss / now->weight,
	        (now->loss - last->loss) / (now->weight - last->weight), now->rows_per_second);
	meter->line = *now;
}

static void
print_counted(struct meter *meter, const struct ps_progress *now)
{
	erase_bar(meter);
	warnx("%s %.0f in %" PRIu64 " rows; %.2f s, %.0f rows/s", now->final ? "counted" : "so far",
	      now->weight, now->rows, now->seconds, now->rows_per_second);
	meter->line = *now;
}

static void
print_verdict(struct meter *meter, const struct ps_progress *now)
{
	const struct ps_verdict *v = now->verdict;

	if (now->final) {
		warnx("%s after %.0f passes: objective %.10g, %.0f non-zeros; %.2f s",
		      v->converged ? "converged" : "stopped short of --tol", v->passes,
		      v->objective, v->nonzeros, now->seconds);
		return;
	}
	if (!meter->line.notes)
		fprintf(stderr, "%6s %18s %12s %10s %10s\n", "pass", "objective", "non-zeros",
		        "set aside", "seconds");
	fprintf(stderr, "%6.0f %18.10g %12.0f %9.1f%% %10.3f\n", v->passes, v->objective,
	        v->nonzeros, 100 * v->set_aside, now->seconds);
	meter->line = *now;
}

static void
print_likelihood(struct meter *meter, const struct ps_progress *now)
{
	if (now->final) {
		warnx("log-likelihood %.5f a token, over %.0f tokens; %.2f s",
		      -now->loss / now->weight, now->weight, now->seconds);
		return;
	}
	if (!meter->line.notes)
		fprintf(stderr, "%6s %24s %10s\n", "pass", "log-likelihood a token", "seconds");
	fprintf(stderr, "%6.0f %24.5f %10.3f\n", now->verdict->passes, -now->verdict->loss,
	        now->seconds);
	meter->line = *now;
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
show_progress(struct meter *meter, const struct ps_progress *now)
{
	bool sketch = ps_notes_are_sketch(now->notes);

	if (now->notes->lda.topics && !now->verdict && !now->final)
		return;
	if (ps_notes_method(now->notes) ? !now->verdict : now->rows == 0)
		return;
	if (!meter->begun) {
		if (now->schema)
			show_schema(now->schema);
		introduce(now);
		meter->begun = true;
		meter->on_terminal = isatty(STDERR_FILENO);
		meter->first = *now;
	}
	if (now->notes->lda.topics) {
		print_likelihood(meter, now);
		return;
	}
	if (now->verdict) {
		print_verdict(meter, now);
		return;
	}
	if (now->final && sketch) {
		print_counted(meter, now);
		return;
	}
	if (now->final) {
		erase_bar(meter);
		warnx("learned from %" PRIu64 " rows, loss %.6g; %.2f s, %.0f rows/s", now->rows,
		      now->loss / now->weight, now->seconds, now->rows_per_second);
		if (now->best_pass)
			warnx("the model is that of pass %u, which validated best", now->best_pass);
		return;
	}
	if (now->rows >= FIRST_LINE_ROWS && passed_power_of_two(meter->line.rows, now->rows))
		(sketch ? print_counted : print_line)(meter, now);
	if (meter->on_terminal &&
	    (!meter->bar_shown || now->seconds - meter->drawn_seconds >= REDRAW_SECONDS))
		draw_bar(meter, now);
}

void
show_validation(struct meter *meter, uint64_t passes, const struct ps_figures *figures)
{
	const char *const names[] = { "logloss", "auc", "accuracy", "rmse" };
	const double values[] = { figures->logloss, figures->auc, figures->accuracy,
		                  figures->rmse };
	char text[128] = "";

	for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
		if (!isnan(values[i]))
			snprintf(text + strlen(text), sizeof text - strlen(text), " %s %.6g",
			         names[i], values[i]);
	erase_bar(meter);
	warnx("validation after pass %" PRIu64 ":%s", passes, text);
}

void
show_device(const struct meter *meter, const char *name, bool is_slow, bool is_leader)
{
	if (is_leader && !meter->is_quiet)
		warnx("computing on %s", name);
	if (is_slow)
		warnx("warning: OpenBLAS uses a generic kernel, several times slower than this CPU "
		      "allows; unset OPENBLAS_CORETYPE, or install a build with DYNAMIC_ARCH");
}
