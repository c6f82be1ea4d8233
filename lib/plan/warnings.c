/* Where a forecast goes beyond what its trials can show. */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "plan/forecast.h"

#define USUAL_ERROR 0.2

enum {
	ROW_REACH = 20,  /* times the largest sample */
	WORKER_REACH = 4 /* times the largest cluster */
};

/* The values that one thing took in the trials. */
struct span {
	double least, most;
};

struct experience {
	struct span rows, passes, workers;
	size_t worker_counts;
	double shared_cores; /* of the one machine that ran them all; else 0 */
	bool compacted;
};

static void PS_PRINTF(2) doubt(struct ps_forecast *f, const char *format, ...)
{
	char text[PS_WARNING_SIZE] = "";
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	for (size_t i = 0; i < f->doubt_count; i++)
		if (strcmp(f->doubts[i], text) == 0)
			return;
	if (f->doubt_count < PS_MAX_WARNINGS)
		memcpy(f->doubts[f->doubt_count++], text, sizeof text);
}

static void
widen(struct span *span, double value)
{
	span->least = span->most > 0 ? fmin(span->least, value) : value;
	span->most = fmax(span->most, value);
}

/* The trials ascend by workers. */
static struct experience
experience_of(const struct ps_trial *trials, size_t count)
{
	struct experience e = { .shared_cores = trials->cores };

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		e.worker_counts += t->setting.workers > e.workers.most;
		widen(&e.rows, t->setting.rows);
		widen(&e.passes, t->setting.passes);
		widen(&e.workers, t->setting.workers);
		e.shared_cores = t->crossed_hosts ? 0 : e.shared_cores;
		e.compacted |= t->compacted || t->crossed_hosts;
	}
	return e;
}

static void
doubt_work(struct ps_forecast *f, const struct experience *e)
{
	const struct ps_forecast_options *q = &f->question;

	if (e->rows.most < 1.5 * e->rows.least && fabs(q->scale - 1) > 0.1)
		doubt(f, "the runs are all of about one size, so they cannot show what more or "
		         "fewer rows cost; add a smaller sample");
	else if (q->scale > ROW_REACH)
		doubt(f,
		      "the whole is %.0f times the largest sample, and more than %d is a guess; "
		      "add a larger sample",
		      q->scale, ROW_REACH);
	if (e->passes.least == e->passes.most && q->passes != e->passes.most)
		doubt(f, "the runs all made the same number of passes, so they cannot tell a first "
		         "pass from a later one; add runs with other --passes");
}

static bool
doubt_size(struct ps_forecast *f, const struct ps_job_size *s, const struct experience *e,
           const struct ps_trial *trials, size_t count)
{
	bool workers_tried = false, shards_tried = f->question.shards == 0;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		workers_tried |= t->setting.workers == s->workers;
		shards_tried |= t->setting.shards == s->shards;
	}
	if (workers_tried && shards_tried)
		return false;
	if (!shards_tried)
		doubt(f, "no run had %.0f shards, so only their links and memory are allowed for",
		      s->shards);
	else if (e->worker_counts < 3)
		doubt(f, "the runs had fewer than three sizes of cluster, so any other is a guess");
	else if (e->shared_cores > 0 && s->workers > e->shared_cores)
		doubt(f,
		      "the runs shared one machine's %.0f cores, so they say nothing of more "
		      "workers than that",
		      e->shared_cores);
	else if (s->workers > WORKER_REACH * e->workers.most ||
	         s->workers * WORKER_REACH < e->workers.least)
		doubt(f,
		      "the runs had %.0f to %.0f workers, and more than a factor of %d from "
		      "there is a guess",
		      e->workers.least, e->workers.most, WORKER_REACH);
	else
		return false;
	return true;
}

void
ps_forecast_add_warnings(struct ps_forecast *f, const struct ps_trial *trials, size_t count)
{
	struct experience e = experience_of(trials, count);
	bool all_sizes;

	doubt_work(f, &e);
	all_sizes = f->doubt_count > 0;
	for (struct ps_size_forecast *o = f->sizes; o < f->sizes + f->question.size_count; o++)
		o->is_extrapolated = doubt_size(f, &o->setting, &e, trials, count) || all_sizes;
	if (f->mean_error > USUAL_ERROR)
		doubt(f, "the runs fit badly; check that they are of one job, and repeat them on a "
		         "quiet machine or with larger samples");
	if (f->question.link > 0 && e.shared_cores > 0 && !e.compacted)
		doubt(f, "between hosts the default filters send less than these runs did; repeat "
		         "them with --filters " PS_FILTERS_BETWEEN_HOSTS);
}
