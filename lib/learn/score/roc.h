/* How well scores put two classes in order: the areas under the curves, and the curves. */
#ifndef PS_LEARN_SCORE_ROC_H
#define PS_LEARN_SCORE_ROC_H

#include <math.h>

#include "base/bytes.h"
#include "base/map.h"

enum {
	PS_CURVE_CELLS = 400, /* along the x axis; a curve keeps the first and last point in each */
	PS_CALIBRATION_BINS = 10
};

/* A row as a number that sorts by score, and is the same for both zeros.  The low half is its
 * weight, which is negative for the smaller class. */
static inline uint64_t
ps_ranked_row(float score, bool is_positive, float weight)
{
	uint32_t rank, low;

	score += 0.0F;
	weight = copysignf(weight, (float)is_positive - 0.5F);
	memcpy(&rank, &score, sizeof rank);
	memcpy(&low, &weight, sizeof low);
	return (uint64_t)(rank ^ (-(rank >> 31) | UINT32_C(1) << 31)) << 32 | low;
}

void ps_roc_sort(uint64_t *rows, size_t count);

struct ps_areas {
	double positive, negative; /* the classes' weights */
	double auc, pr_auc;        /* NaN unless both are above 0 */
};

/* The rows are sorted. */
struct ps_areas ps_roc_areas(const uint64_t *rows, size_t count);

struct ps_point {
	double x, y;
};

struct ps_polyline {
	size_t count;
	struct ps_point points[2 * (PS_CURVE_CELLS + 1)];
};

struct ps_curves {
	struct ps_areas areas;
	struct ps_polyline roc;         /* the false and the true positive rate */
	struct ps_polyline precision;   /* recall, and precision */
	struct ps_polyline calibration; /* the mean prediction and label of bins of equal weight */
	bool has_probabilities;         /* else a prediction is the score */
};

/* Given its first and last member, fill in the rest from sorted rows of both classes. */
void ps_roc_curves(const uint64_t *rows, size_t count, struct ps_curves *curves);

/* group-auc.c: which group each ranked row is in.  Zero it to start. */
struct ps_groups {
	struct ps_map numbers;   /* from a group's hash to its number, from 1 */
	struct ps_buffer by_row; /* uint32_t numbers */
	uint64_t missing;        /* rows in no group, whose number is 0 */
};

/* Append rows by their groups' hashes, of which 0 stands for none. */
int ps_groups_add(struct ps_groups *groups, const uint64_t *hashes, size_t count,
                  struct ps_error *err);

/* Set *auc to the mean AUC of the groups that have both classes, by their weights; or to NaN.  The
 * rows are in the order in which they were added.  No more can be added afterwards. */
int ps_groups_auc(struct ps_groups *groups, const uint64_t *rows, double *auc,
                  struct ps_error *err);
void ps_groups_free(struct ps_groups *groups);

#endif
