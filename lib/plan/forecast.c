#include "plan/forecast.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/source.h"

#define LINK_SLACK 1.25 /* a shaper's first burst is free */

enum {
	MIN_SIZES = 3
};

static const uint32_t default_workers[] = { 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64 };

static int
compare(double a, double b)
{
	return (a > b) - (a < b);
}

static int
by_size(const void *a, const void *b)
{
	const struct ps_trial *first = a, *second = b;
	const struct ps_job_size *s = &first->size, *t = &second->size;
	int order[] = {
		compare(s->workers, t->workers), compare(s->shards, t->shards),
		compare(s->lanes, t->lanes),     compare(s->rows, t->rows),
		compare(s->passes, t->passes),   compare(s->skips_growth, t->skips_growth)
	};

	for (size_t i = 0; i < PS_COUNT(order); i++)
		if (order[i])
			return order[i];
	return 0;
}

/* Beside trials whose batch grows, one with the batch that they would reach is of the same job. */
static void
mark_skipped_growth(struct ps_trial *trials, size_t count)
{
	bool any_grows = false;

	for (const struct ps_trial *t = trials; t < trials + count; t++)
		any_grows |= t->growing_batch;
	for (struct ps_trial *t = trials; any_grows && t < trials + count; t++)
		if (!t->growing_batch && t->batch == PS_LARGEST_BATCH)
			t->growing_batch = t->size.skips_growth = true;
}

/* Set-up reads all of a small input, and at most a sample of a large one.  So only what it would
 * take with no rows carries over to the whole.  The smallest two trials of a cluster show that. */
static double
fixed_setup_seconds(const struct ps_trial *smallest, const struct ps_trial *next)
{
	double seconds = smallest->measured[PS_SETUP_SECONDS];
	double more_rows = next->size.rows - smallest->size.rows;
	double more_seconds = next->measured[PS_SETUP_SECONDS] - seconds;

	if (more_rows <= 0 || more_seconds <= 0)
		return seconds;
	return fmax(seconds - more_seconds * smallest->size.rows / more_rows, 0);
}

static bool
on_same_cluster(const struct ps_trial *a, const struct ps_trial *b)
{
	return a->size.workers == b->size.workers && a->size.shards == b->size.shards;
}

/* Give all the trials of a cluster that part of the set-up.  They ascend by size. */
static void
level_setup(struct ps_trial *trials, size_t count)
{
	double fixed = 0;

	for (struct ps_trial *t = trials; t < trials + count; t++) {
		bool has_next = t + 1 < trials + count && on_same_cluster(t, t + 1);

		if (t == trials || !on_same_cluster(t - 1, t))
			fixed = fixed_setup_seconds(t, t + has_next);
		t->measured[PS_TRAINING_SECONDS] += fixed;
	}
}

/* The lower median of the trials that measured it, or NaN. */
static double
median_of(const struct ps_trial *trials, size_t count, enum ps_quantity q)
{
	double median = NAN;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		size_t above = 0, rest = 0;

		for (const struct ps_trial *other = trials; other < trials + count; other++) {
			above += other->measured[q] > t->measured[q];
			rest += other->measured[q] <= t->measured[q];
		}
		if (above <= rest)
			median = fmin(median, t->measured[q]);
	}
	return median;
}

/* Of the repeats of each size keep the medians, so that one disturbed run does no harm. */
static size_t
keep_medians(struct ps_trial *trials, size_t count)
{
	size_t kept = 0;

	qsort(trials, count, sizeof *trials, by_size);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && by_size(&trials[first], &trials[end]) == 0)
			end++;
		for (enum ps_quantity q = 0; q < PS_MEASURES; q++)
			trials[first].measured[q] = median_of(&trials[first], end - first, q);
		trials[kept++] = trials[first];
	}
	return kept;
}

static int
check_trial(const struct ps_trial *t, const struct ps_trial *first,
            const struct ps_forecast_options *opt, struct ps_error *err)
{
	double seconds = t->measured[PS_SETUP_SECONDS] + ps_total_seconds(t->measured);
	double on_link = ps_link_seconds(&(struct ps_fit){ .duplex = PS_FULL_DUPLEX }, &t->size,
	                                 t->measured, opt->sample_link);

	if (t->growing_batch != first->growing_batch)
		return ps_fail(err, "not the same job as %s: the batch grows in only one of them",
		               ps_path_name(first->path));
	if ((opt->link > 0 || opt->sample_link > 0) && isnan(t->measured[PS_TRAINING_BYTES]))
		return ps_fail(err, "a link's speed needs \"bytes_pushed\" and \"bytes_pulled\"");
	if (on_link > LINK_SLACK * seconds)
		return ps_fail(err,
		               "its bytes would take %.3g s at %g Mbit/s, but it took %.3g s; give "
		               "the speed of its own link with --sample-link",
		               on_link, opt->sample_link / 1e6, seconds);
	return 0;
}

static void
fill_defaults(struct ps_forecast_options *opt, const struct ps_trial *trials, size_t count)
{
	double most_rows = 0, most_passes = 0;
	bool crossed_hosts = true;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		most_rows = fmax(most_rows, t->size.rows);
		most_passes = fmax(most_passes, t->size.passes);
		crossed_hosts &= t->crossed_hosts;
	}
	if (opt->rows == 0)
		opt->rows = fmax(round(most_rows * (opt->scale > 0 ? opt->scale : 1)), 1);
	opt->scale = opt->rows / most_rows;
	if (opt->passes == 0)
		opt->passes = most_passes;
	if (opt->sample_link == 0 && crossed_hosts)
		opt->sample_link = opt->link;
	if (opt->link == 0)
		opt->link = opt->sample_link;
	if (opt->size_count == 0) {
		memcpy(opt->workers, default_workers, sizeof default_workers);
		opt->size_count = PS_COUNT(default_workers);
	}
}

static void
cross_validate(struct ps_forecast *f, const struct ps_trial *trials, size_t count)
{
	double link = f->options.sample_link;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		double predicted[PS_QUANTITIES], seconds, error;
		struct ps_fit fit;

		ps_fit_trials(&fit, trials, count, t, link);
		ps_fit_predict(&fit, &t->size, predicted);
		seconds =
		    ps_total_seconds(predicted) + ps_link_seconds(&fit, &t->size, predicted, link);
		error = fabs(seconds / ps_total_seconds(t->measured) - 1);
		f->mean_error += error / (double)count;
		f->worst_error = fmax(f->worst_error, error);
	}
}

/* Shards and lanes stay as many if they did in the trials, and else keep pace with the workers. */
static struct ps_job_size
size_for(double workers, const struct ps_forecast_options *opt, const struct ps_trial *trials,
         size_t count)
{
	const struct ps_job_size *largest = &trials[count - 1].size;
	struct ps_job_size s = { opt->rows,      opt->passes,     workers,
		                 largest->lanes, largest->shards, false };
	bool lane_each = true;

	for (const struct ps_trial *t = trials; t < trials + count; t++) {
		lane_each &= t->size.lanes == t->size.workers;
		if (t->size.lanes != largest->lanes)
			s.lanes = ceil(workers * largest->lanes / largest->workers);
		if (t->size.shards != largest->shards)
			s.shards = ceil(workers * largest->shards / largest->workers);
	}
	s.lanes = lane_each ? workers : s.lanes;
	s.shards = opt->shards > 0 ? opt->shards : s.shards;
	return s;
}

static struct ps_size_forecast
forecast_size(const struct ps_forecast *f, struct ps_job_size size)
{
	struct ps_size_forecast row = { .size = size };
	double predicted[PS_QUANTITIES];

	ps_fit_predict(&f->fit, &size, predicted);
	row.link_seconds = ps_link_seconds(&f->fit, &size, predicted, f->options.link);
	row.seconds = ps_total_seconds(predicted) + row.link_seconds;
	row.bytes = predicted[PS_TRAINING_BYTES] + predicted[PS_SAVING_BYTES];
	row.keys = predicted[PS_KEYS];
	row.shard_memory = predicted[PS_SHARD_MEMORY] / size.shards;
	row.worker_memory = predicted[PS_WORKER_MEMORY];
	return row;
}

/* Machine seconds, where a machine runs a worker and a shard. */
static double
cost_of(const struct ps_size_forecast *row)
{
	return fmax(row->size.workers, row->size.shards) * row->seconds;
}

static int
predict(struct ps_forecast *f, struct ps_trial *trials, struct ps_error *err)
{
	struct ps_forecast_options *opt = &f->options;

	fill_defaults(opt, trials, f->reports);
	mark_skipped_growth(trials, f->reports);
	for (size_t i = 0; i < f->reports; i++)
		if (check_trial(&trials[i], trials, opt, err) < 0)
			return ps_fail_at(err, "%s", ps_path_name(trials[i].path));
	f->distinct_sizes = keep_medians(trials, f->reports);
	level_setup(trials, f->distinct_sizes);
	if (f->distinct_sizes < MIN_SIZES)
		return ps_fail(err,
		               "expected reports of at least %d runs that differ in their rows or "
		               "workers, not %zu; --commands prints some",
		               MIN_SIZES, f->distinct_sizes);
	ps_fit_trials(&f->fit, trials, f->distinct_sizes, NULL, opt->sample_link);
	cross_validate(f, trials, f->distinct_sizes);
	for (size_t i = 0; i < opt->size_count; i++) {
		struct ps_size_forecast *row = &f->sizes[i];

		*row = forecast_size(f, size_for(opt->workers[i], opt, trials, f->distinct_sizes));
		if (opt->deadline > 0 && row->seconds <= opt->deadline &&
		    (!f->cheapest || cost_of(row) < cost_of(f->cheapest) * (1 - 1e-6)))
			f->cheapest = row;
	}
	ps_forecast_add_warnings(f, trials, f->distinct_sizes);
	return 0;
}

int
ps_forecast_make(struct ps_forecast *forecast, const struct ps_forecast_options *opt,
                 char *const reports[], size_t count, struct ps_error *err)
{
	struct ps_trial *trials = calloc(count + 1, sizeof *trials);
	int status = trials ? 0 : ps_fail_memory(err);

	*forecast = (struct ps_forecast){ .options = *opt, .reports = count };
	for (size_t i = 0; i < count && status == 0; i++)
		status = ps_trial_read(&trials[i], reports[i], err);
	if (status == 0)
		status = predict(forecast, trials, err);
	free(trials);
	return status;
}
