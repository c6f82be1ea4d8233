#include "learn/score/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

/* As a number, it sorts by score. */
struct ranked_row {
	float importance; /* negative for a row of the smaller class */
	uint32_t rank;
};

/* A number that rises with the score, and is the same for both zeros. */
static uint32_t
rank_of(float score)
{
	uint32_t bits;

	score += 0.0F;
	memcpy(&bits, &score, sizeof bits);
	return bits ^ (-(bits >> 31) | UINT32_C(1) << 31);
}

static bool
has_two_classes(const struct ps_metrics *m)
{
	return m->loss->target != PS_TARGET_NUMBER && m->width <= 2;
}

static bool
has_mean_prediction(const struct ps_metrics *m)
{
	return m->loss->target == PS_TARGET_NUMBER || (m->width <= 2 && m->loss->probabilities);
}

int
ps_metrics_add(struct ps_metrics *m, const float *scores, float target, float importance,
               struct ps_error *err)
{
	if (has_two_classes(m)) {
		struct ranked_row row = { copysignf(importance, target - 0.5F),
			                  rank_of(m->width == 1 ? scores[0]
			                                        : scores[1] - scores[0]) };
		uint64_t number;

		memcpy(&number, &row, sizeof number);
		ps_put_u64(&m->ranked, number);
		if (m->ranked.failed)
			return ps_fail_memory(err);
	}
	if (has_mean_prediction(m)) {
		double prediction[2];

		ps_prediction(m->loss, scores, m->width, prediction);
		m->predicted += importance * prediction[0];
		m->labelled += (double)importance * target;
		m->squared_error +=
		    importance * ((prediction[0] - target) * (prediction[0] - target));
	}
	m->rows++;
	m->importance += importance;
	m->loss_sum += importance * m->loss->derive(scores, m->width, target, m->slopes);
	m->correct += (double)importance * ((float)ps_best_class(scores, m->width) == target);
	return 0;
}

int
ps_metrics_merge(struct ps_metrics *m, const struct ps_metrics *more, struct ps_error *err)
{
	m->rows += more->rows;
	m->importance += more->importance;
	m->loss_sum += more->loss_sum;
	m->correct += more->correct;
	m->predicted += more->predicted;
	m->labelled += more->labelled;
	m->squared_error += more->squared_error;
	ps_put(&m->ranked, more->ranked.data, more->ranked.size);
	return m->ranked.failed ? ps_fail_memory(err) : 0;
}

static struct ranked_row
row_at(const uint64_t *ranked, size_t i)
{
	struct ranked_row row;

	memcpy(&row, ranked + i, sizeof row);
	return row;
}

static int
compare_numbers(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* qsort is for more rows than a radix sort takes, or has memory for. */
static void
sort_rows(uint64_t *rows, size_t count)
{
	uint64_t *scratch = count <= UINT32_MAX ? malloc(count * sizeof *scratch) : NULL;

	if (scratch)
		ps_sort_keys_in_parallel(ps_process_pool(), rows, scratch, count);
	else
		qsort(rows, count, sizeof *rows, compare_numbers);
	free(scratch);
}

/* The share of (positive, negative) pairs that are in order, a tie counting as half. */
static double
area_under_curve(struct ps_buffer *ranked)
{
	uint64_t *rows = (void *)ranked->data;
	size_t count = ranked->size / sizeof *rows;
	double positive = 0, negative = 0, ordered = 0;

	if (count)
		sort_rows(rows, count);
	for (size_t start = 0, end; start < count; start = end) {
		double tied_positive = 0, tied_negative = 0;

		for (end = start; end < count && row_at(rows, end).rank == row_at(rows, start).rank;
		     end++) {
			double importance = row_at(rows, end).importance;

			tied_positive += (fabs(importance) + importance) / 2;
			tied_negative += (fabs(importance) - importance) / 2;
		}
		ordered += tied_positive * (negative + tied_negative / 2);
		positive += tied_positive;
		negative += tied_negative;
	}
	return positive > 0 && negative > 0 ? ordered / (positive * negative) : NAN;
}

struct ps_figures
ps_metrics_figures(struct ps_metrics *m)
{
	struct ps_figures figures = { m->rows, NAN, NAN, NAN, NAN, NAN, NAN, .unseen = NAN };

	if (m->importance <= 0)
		return figures;
	if (m->loss->target == PS_TARGET_NUMBER)
		figures.rmse = sqrt(m->squared_error / m->importance);
	else
		figures.accuracy = m->correct / m->importance;
	if (m->loss->has_log_link)
		figures.deviance = 2 * m->loss_sum / m->importance;
	if (m->loss->probabilities)
		figures.logloss = m->loss_sum / m->importance;
	if (m->labelled != 0)
		figures.calibration = m->predicted / m->labelled;
	if (has_two_classes(m)) {
		figures.auc = area_under_curve(&m->ranked);
		figures.one_class = isnan(figures.auc);
	}
	return figures;
}

double
ps_validation_loss(const struct ps_figures *figures)
{
	if (!isnan(figures->logloss))
		return figures->logloss;
	if (!isnan(figures->deviance))
		return figures->deviance;
	return isnan(figures->rmse) ? 1 - figures->accuracy : figures->rmse;
}
