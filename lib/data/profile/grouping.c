/* Telling whether rows are sorted or grouped by label, by a one-way analysis of variance. */
#include <math.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/profile/profile.h"

enum {
	SHORTEST_RUN = 16,
	LONGEST_RUN = 256, /* longer than a visitor's session, whose labels go together anyway */
	LEAST_RUNS = 16,   /* unless they would be too short */
	BUCKETS = 64
};

/* Of the labels within runs.  A quantity can be predicted far more finely than its spread. */
#define CLASS_CORRELATION 0.05
#define QUANTITY_CORRELATION 0.005
#define SIGNIFICANT 4 /* deviations by which the ratio of mean squares passes that of chance */

/* A label is a vector: its number, or a 1 in its class's bucket. */
struct squares {
	double all, runs; /* of each row's vector, and of each run's sum over its length */
	double total[BUCKETS];
};

static bool
runs_differ(const struct squares *s, double runs, double length, double correlation)
{
	double correction = 0, between, within;

	for (size_t i = 0; i < BUCKETS; i++)
		correction += s->total[i] * s->total[i] / (runs * length);
	between = (s->runs - correction) / (runs - 1);
	within = (s->all - s->runs) / (runs * (length - 1));
	return between > (1 + SIGNIFICANT * sqrt(2 / (runs - 1))) * within &&
	       between - within > correlation * (between + (length - 1) * within);
}

static void
add_run(struct squares *s, const double sums[BUCKETS], size_t length)
{
	for (size_t i = 0; i < BUCKETS; i++) {
		s->runs += sums[i] * sums[i] / (double)length;
		s->total[i] += sums[i];
	}
}

bool
ps_labels_are_grouped(const struct ps_sparse *rows)
{
	size_t length = PS_MIN(PS_MAX(rows->rows / LEAST_RUNS, SHORTEST_RUN), LONGEST_RUN);
	size_t runs = rows->rows / length;
	struct squares classes = { 0 }, numbers = { 0 };
	size_t most_labels = 0;

	/* The runs are spread so that the last ends with the rows. */
	for (size_t run = 0; runs > 1 && run < runs; run++) {
		size_t first = (rows->rows - length) * run / (runs - 1);
		double counts[BUCKETS] = { 0 }, sums[BUCKETS] = { 0 };

		for (size_t row = first; row < first + length; row++) {
			double number = rows->labels[row] - rows->labels[0];

			counts[ps_scale(ps_label_hash(ps_sparse_label(rows, row)), BUCKETS)]++;
			classes.all++;
			sums[0] += isnan(number) ? 0 : number;
			numbers.all += isnan(number) ? 0 : number * number;
		}
		for (size_t i = 0, labels = 0; i < BUCKETS; i++) {
			labels += counts[i] > 0;
			most_labels = PS_MAX(most_labels, labels);
		}
		add_run(&classes, counts, length);
		add_run(&numbers, sums, length);
	}
	return runs > 1 &&
	       (runs_differ(&classes, (double)runs, (double)length, CLASS_CORRELATION) ||
	        runs_differ(&numbers, (double)runs, (double)length,
	                    most_labels > 2 ? QUANTITY_CORRELATION : CLASS_CORRELATION));
}
