#include "plan/forecast.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/source.h"

#define LINK_SLACK 1.25 /* a shaper's first burst is free */

enum {
	FEWEST_SETTINGS = 3
};

static const uint32_t usual_sizes[] = { 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64 };

static int
compare(double a, double b)
{
	return (a > b) - (a < b);
}

static int
by_setting(const struct ps_trial *a, const struct ps_trial *b)
{
	const struct ps_job_size *s = &a->setting, *t = &b->setting;
	int order[] = { compare(s->workers, t->workers), compare(s->shards, t->shards),
		        compare(s->lanes, t->lanes), compare(s->rows, t->rows),
		        compare(s->passes, t->passes) };

	for (size_t i = 0; i < PS_COUNT(order); i++)
		if (order[i])
			return order[i];
	return 0;
}

static int
by_setting_and_time(const void *a, const void *b)
{
	const struct ps_trial *first = a, *second = b;
	int order = by_setting(first, second);

	return order
	           ? order
	           : compare(ps_total_seconds(first->measured), ps_total_seconds(second->measured));
}

/* Of the repeats of each setting keep the median, so that one disturbed run does no harm. */
static size_t
keep_medians(struct ps_trial *trials, size_t count)
{
	size_t kept = 0;

	qsort(trials, count, sizeof *trials, by_setting_and_time);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && by_setting(&trials[first], &trials[end]) == 0)
			end++;
		trials[kept++] = trials[(first + end - 1) / 2];
	}
	return kept;
}

static int
check_trial(const struct ps_trial *t, const struct ps_trial *first,
            const struct ps_forecast_options *q, struct ps_error *err)
{
	double on_link = ps_link_seconds(&(struct ps_fit){ .turns = PS_FULL_DUPLEX }, &t->setting,
	                                 t->measured, q->sample_link);

	if (t->growing_batch != first->growing_batch)
		return ps_fail(err, "not the same job as %s: the batch grows in only one of them",
		               ps_path_name(first->path));
	if ((q->link > 0 || q->sample_link > 0) && isnan(t->measured[PS_TRAINING_BYTES]))
		return ps_fail(err, "a link's speed needs \"bytes_pushed\" and \"bytes_pulled\"");
	if (on_link > LINK_SLACK * ps_total_seconds(t->measured))
		return ps_fail(err,
		               "its bytes would take %.3g s at %g Mbit/s, but it took %.3g s; give "
		               "the speed of its own link with --sample-link",
		               on_link, q->sample_link / 1e6, ps_total_seconds(t->measured));
	return 0;
}

static void
settle_question(struct ps_forecast_options *q, const struct ps_trial *trials, size_t count)
{
	double most_rows = 0, most_passes = 0;
	bool crossed_hosts = true;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		most_rows = fmax(most_rows, t->setting.rows);
		most_passes = fmax(most_passes, t->setting.passes);
		crossed_hosts &= t->crossed_hosts;
	}
	if (q->rows == 0)
		q->rows = fmax(round(most_rows * (q->scale > 0 ? q->scale : 1)), 1);
	q->scale = q->rows / most_rows;
	if (q->passes == 0)
		q->passes = most_passes;
	if (q->sample_link == 0 && crossed_hosts)
		q->sample_link = q->link;
	if (q->link == 0)
		q->link = q->sample_link;
	if (q->size_count == 0) {
		memcpy(q->workers, usual_sizes, sizeof usual_sizes);
		q->size_count = PS_COUNT(usual_sizes);
	}
}

static void
cross_validate(struct ps_forecast *f, const struct ps_trial *trials, size_t count)
{
	double link = f->question.sample_link;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		double predicted[PS_QUANTITIES], seconds, error;
		struct ps_fit fit;

		ps_fit_trials(&fit, trials, count, t, link);
		ps_fit_predict(&fit, &t->setting, predicted);
		seconds = ps_total_seconds(predicted) +
		          ps_link_seconds(&fit, &t->setting, predicted, link);
		error = fabs(seconds / ps_total_seconds(t->measured) - 1);
		f->mean_error += error / (double)count;
		f->worst_error = fmax(f->worst_error, error);
	}
}

/* Shards and lanes stay as many if they did in the trials, and else keep pace with the workers. */
static struct ps_job_size
setting_for(double workers, const struct ps_forecast_options *q, const struct ps_trial *trials,
            size_t count)
{
	const struct ps_job_size *largest = &trials[count - 1].setting;
	struct ps_job_size s = { q->rows, q->passes, workers, largest->lanes, largest->shards };
	bool lane_each = true;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		lane_each &= t->setting.lanes == t->setting.workers;
		if (t->setting.lanes != largest->lanes)
			s.lanes = ceil(workers * largest->lanes / largest->workers);
		if (t->setting.shards != largest->shards)
			s.shards = ceil(workers * largest->shards / largest->workers);
	}
	s.lanes = lane_each ? workers : s.lanes;
	s.shards = q->shards > 0 ? q->shards : s.shards;
	return s;
}

static struct ps_size_forecast
outlook_for(const struct ps_forecast *f, struct ps_job_size setting)
{
	struct ps_size_forecast o = { .setting = setting };
	double predicted[PS_QUANTITIES];

	ps_fit_predict(&f->fit, &setting, predicted);
	o.link_seconds = ps_link_seconds(&f->fit, &setting, predicted, f->question.link);
	o.seconds = ps_total_seconds(predicted) + o.link_seconds;
	o.bytes = predicted[PS_TRAINING_BYTES] + predicted[PS_SAVING_BYTES];
	o.keys = predicted[PS_KEYS];
	o.shard_memory = predicted[PS_SHARD_MEMORY] / setting.shards;
	o.worker_memory = predicted[PS_WORKER_MEMORY];
	return o;
}

/* Machine seconds, where a machine runs a worker and a shard. */
static double
cost_of(const struct ps_size_forecast *o)
{
	return fmax(o->setting.workers, o->setting.shards) * o->seconds;
}

static int
foresee(struct ps_forecast *f, struct ps_trial *trials, struct ps_error *err)
{
	struct ps_forecast_options *q = &f->question;

	settle_question(q, trials, f->reports);
	for (size_t i = 0; i < f->reports; i++)
		if (check_trial(&trials[i], trials, q, err) < 0)
			return ps_fail_at(err, "%s", ps_path_name(trials[i].path));
	f->settings = keep_medians(trials, f->reports);
	if (f->settings < FEWEST_SETTINGS)
		return ps_fail(err,
		               "expected reports of at least %d runs that differ in their rows or "
		               "workers, not %zu; --commands prints some",
		               FEWEST_SETTINGS, f->settings);
	ps_fit_trials(&f->fit, trials, f->settings, NULL, q->sample_link);
	cross_validate(f, trials, f->settings);
	for (size_t i = 0; i < q->size_count; i++) {
		struct ps_size_forecast *o = &f->sizes[i];

		*o = outlook_for(f, setting_for(q->workers[i], q, trials, f->settings));
		if (q->deadline > 0 && o->seconds <= q->deadline &&
		    (!f->cheapest || cost_of(o) < cost_of(f->cheapest) * (1 - 1e-6)))
			f->cheapest = o;
	}
	ps_forecast_add_warnings(f, trials, f->settings);
	return 0;
}

int
ps_forecast_make(struct ps_forecast *forecast, const struct ps_forecast_options *question,
                 char *const reports[], size_t count, struct ps_error *err)
{
	struct ps_trial *trials = calloc(count + 1, sizeof *trials);
	int status = trials ? 0 : ps_fail_memory(err);

	*forecast = (struct ps_forecast){ .question = *question, .reports = count };
	for (size_t i = 0; i < count && status == 0; i++)
		status = ps_trial_read(&trials[i], reports[i], err);
	if (status == 0)
		status = foresee(forecast, trials, err);
	free(trials);
	return status;
}
