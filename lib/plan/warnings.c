/* Where a forecast goes beyond what its trials can show. */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "plan/forecast.h"

#define MAX_MEAN_ERROR 0.2

enum {
	MAX_ROW_FACTOR = 20,  /* times the largest sample */
	MAX_WORKER_FACTOR = 4 /* times the largest cluster */
};

/* The values that one thing took in the trials. */
struct interval {
	double least, most;
};

struct coverage {
	struct interval rows, passes, workers;
	size_t worker_counts;
	double shared_cores; /* of the one machine that ran them all; else 0 */
	bool compacted;
};

static void PS_PRINTF(2) add_warning(struct ps_forecast *f, const char *format, ...)
{
	char text[PS_WARNING_SIZE] = "";
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	for (size_t i = 0; i < f->warning_count; i++)
		if (strcmp(f->warnings[i], text) == 0)
			return;
	if (f->warning_count < PS_MAX_WARNINGS)
		memcpy(f->warnings[f->warning_count++], text, sizeof text);
}

static void
widen(struct interval *interval, double value)
{
	interval->least = interval->most > 0 ? fmin(interval->least, value) : value;
	interval->most = fmax(interval->most, value);
}

/* The trials ascend by workers. */
static struct coverage
coverage_of(const struct ps_trial *trials, size_t count)
{
	struct coverage c = { .shared_cores = trials->cores };

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		c.worker_counts += t->size.workers > c.workers.most;
		widen(&c.rows, t->size.rows);
		widen(&c.passes, t->size.passes);
		widen(&c.workers, t->size.workers);
		c.shared_cores = t->crossed_hosts ? 0 : c.shared_cores;
		c.compacted |= t->compacted || t->crossed_hosts;
	}
	return c;
}

static void
check_work(struct ps_forecast *f, const struct coverage *c)
{
	const struct ps_forecast_options *opt = &f->options;

	if (c->rows.most < 1.5 * c->rows.least && fabs(opt->scale - 1) > 0.1)
		add_warning(f,
		            "the runs are all of about one size, so they cannot show what more or "
		            "fewer rows cost; add a smaller sample");
	else if (opt->scale > MAX_ROW_FACTOR)
		add_warning(
		    f,
		    "the whole is %.0f times the largest sample, and more than %d is a guess; "
		    "add a larger sample",
		    opt->scale, MAX_ROW_FACTOR);
	if (c->passes.least == c->passes.most && opt->passes != c->passes.most)
		add_warning(
		    f, "the runs all made the same number of passes, so they cannot tell a first "
		       "pass from a later one; add runs with other --passes");
}

static bool
check_size(struct ps_forecast *f, const struct ps_job_size *s, const struct coverage *c,
           const struct ps_trial *trials, size_t count)
{
	bool workers_tried = false, shards_tried = f->options.shards == 0;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		workers_tried |= t->size.workers == s->workers;
		shards_tried |= t->size.shards == s->shards;
	}
	if (workers_tried && shards_tried)
		return false;
	if (!shards_tried)
		add_warning(
		    f, "no run had %.0f shards, so only their links and memory are allowed for",
		    s->shards);
	else if (c->worker_counts < 3)
		add_warning(
		    f, "the runs had fewer than three sizes of cluster, so any other is a guess");
	else if (c->shared_cores > 0 && s->workers > c->shared_cores)
		add_warning(f,
		            "the runs shared one machine's %.0f cores, so they say nothing of more "
		            "workers than that",
		            c->shared_cores);
	else if (s->workers > MAX_WORKER_FACTOR * c->workers.most ||
	         s->workers * MAX_WORKER_FACTOR < c->workers.least)
		add_warning(f,
		            "the runs had %.0f to %.0f workers, and more than a factor of %d from "
		            "there is a guess",
		            c->workers.least, c->workers.most, MAX_WORKER_FACTOR);
	else
		return false;
	return true;
}

void
ps_forecast_add_warnings(struct ps_forecast *f, const struct ps_trial *trials, size_t count)
{
	struct coverage c = coverage_of(trials, count);
	bool all_sizes;

	check_work(f, &c);
	all_sizes = f->warning_count > 0;
	for (struct ps_size_forecast *row = f->sizes; row < f->sizes + f->options.size_count; row++)
		row->is_extrapolated = check_size(f, &row->size, &c, trials, count) || all_sizes;
	if (f->mean_error > MAX_MEAN_ERROR)
		add_warning(
		    f, "the runs fit badly; check that they are of one job, and repeat them on a "
		       "quiet machine or with larger samples");
	if (f->options.link > 0 && c.shared_cores > 0 && !c.compacted)
		add_warning(
		    f, "between hosts the default filters send less than these runs did; repeat "
		       "them with --filters " PS_FILTERS_BETWEEN_HOSTS);
}
