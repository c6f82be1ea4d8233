#include "learn/score/roc.h"

#include <stdlib.h>

#include "base/sort.h"
#include "base/util.h"

static int
compare_numbers(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* qsort is for more rows than a radix sort takes, or has memory for. */
void
ps_roc_sort(uint64_t *rows, size_t count)
{
	uint64_t *scratch = count && count <= UINT32_MAX ? malloc(count * sizeof *scratch) : NULL;

	if (scratch)
		ps_sort_keys_in_parallel(ps_process_pool(), rows, scratch, count);
	else if (count)
		qsort(rows, count, sizeof *rows, compare_numbers);
	free(scratch);
}

static float
score_of(uint64_t row)
{
	uint32_t rank = (uint32_t)(row >> 32),
	         bits = rank ^ (((rank >> 31) - 1) | UINT32_C(1) << 31);
	float score;

	memcpy(&score, &bits, sizeof score);
	return score;
}

struct weights {
	double positive, negative;
};

/* Take the rows that tie for the highest score from the first *count, and return their weights. */
static inline struct weights
take_tie(const uint64_t *rows, size_t *count)
{
	uint64_t rank = rows[*count - 1] >> 32;
	struct weights tie = { 0 };

	do {
		float weight;

		memcpy(&weight, &rows[--*count], sizeof weight);
		tie.positive += (fabs((double)weight) + weight) / 2;
		tie.negative += (fabs((double)weight) - weight) / 2;
	} while (*count > 0 && rows[*count - 1] >> 32 == rank);
	return tie;
}

/* AUC is the share of (positive, negative) pairs that are in order, a tie counting as half. Average
 * precision is the mean, over the positives, of the precision among rows that score as high. */
struct ps_areas
ps_roc_areas(const uint64_t *rows, size_t count)
{
	double positive = 0, negative = 0, ordered = 0, precisions = 0;

	while (count > 0) {
		struct weights tie = take_tie(rows, &count);

		ordered += tie.negative * (positive + tie.positive / 2);
		positive += tie.positive;
		negative += tie.negative;
		if (positive > 0)
			precisions += tie.positive * positive / (positive + negative);
	}
	if (positive == 0 || negative == 0)
		return (struct ps_areas){ positive, negative, NAN, NAN };
	return (struct ps_areas){ positive, negative, ordered / (positive * negative),
		                  precisions / positive };
}

static int
cell_of(double x)
{
	return (int)(x * PS_CURVE_CELLS);
}

/* x never falls, and is at most 1. */
static void
add_point(struct ps_polyline *curve, double x, double y)
{
	if (curve->count >= 2 && cell_of(curve->points[curve->count - 2].x) == cell_of(x))
		curve->count--;
	curve->points[curve->count++] = (struct ps_point){ x, y };
}

struct bin {
	double weight, predicted, positive;
};

static void
list_bins(const struct bin *bins, struct ps_polyline *curve)
{
	for (const struct bin *b = bins; b < bins + PS_CALIBRATION_BINS; b++)
		if (b->weight > 0)
			curve->points[curve->count++] =
			    (struct ps_point){ b->predicted / b->weight, b->positive / b->weight };
}

/* Rows that tie share a bin: that of the lowest of them. */
void
ps_roc_curves(const uint64_t *rows, size_t count, struct ps_curves *c)
{
	double all = c->areas.positive + c->areas.negative, positive = 0, negative = 0;
	struct bin bins[PS_CALIBRATION_BINS] = { 0 };

	c->roc.count = c->precision.count = c->calibration.count = 0;
	add_point(&c->roc, 0, 0);
	while (count > 0) {
		double score = score_of(rows[count - 1]);
		struct weights tie = take_tie(rows, &count);
		double weight = tie.positive + tie.negative, below;
		struct bin *bin;

		if (weight == 0)
			continue;
		positive += tie.positive;
		negative += tie.negative;
		add_point(&c->roc, negative / c->areas.negative, positive / c->areas.positive);
		add_point(&c->precision, positive / c->areas.positive,
		          positive / (positive + negative));
		below = (all - (positive + negative)) * PS_CALIBRATION_BINS / all;
		bin = &bins[PS_MIN((int)below, PS_CALIBRATION_BINS - 1)];
		bin->weight += weight;
		bin->predicted += weight * (c->has_probabilities ? 1 / (1 + exp(-score)) : score);
		bin->positive += tie.positive;
	}
	list_bins(bins, &c->calibration);
}
