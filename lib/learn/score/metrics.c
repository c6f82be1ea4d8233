#include "learn/score/metrics.h"

#include <math.h>
#include <stdlib.h>

struct ranked_row {
	float score;
	float importance; /* negative for a row of the smaller class */
};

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
		struct ranked_row *row = ps_put_space(&m->ranked, sizeof *row);

		if (!row)
			return ps_fail_memory(err);
		*row = (struct ranked_row){
			.score = m->width == 1 ? scores[0] : scores[1] - scores[0],
			.importance = target > 0 ? importance : -importance,
		};
	}
	if (has_mean_prediction(m)) {
		double prediction[2];

		ps_prediction(m->loss, scores, m->width, prediction);
		m->predicted += importance * prediction[0];
		m->labelled += (double)importance * target;
	}
	m->rows++;
	m->importance += importance;
	m->loss_sum += importance * m->loss->derive(scores, m->width, target, m->slopes);
	if ((float)ps_best_class(scores, m->width) == target)
		m->correct += importance;
	return 0;
}

static int
compare_scores(const void *a, const void *b)
{
	float x = ((const struct ranked_row *)a)->score, y = ((const struct ranked_row *)b)->score;

	return (x > y) - (x < y);
}

/* The share of (positive, negative) pairs that are in order, a tie counting as half. */
static double
area_under_curve(struct ps_buffer *ranked)
{
	struct ranked_row *rows = (void *)ranked->data;
	size_t count = ranked->size / sizeof *rows;
	double positive = 0, negative = 0, ordered = 0;

	if (count)
		qsort(rows, count, sizeof *rows, compare_scores);
	for (size_t start = 0, end; start < count; start = end) {
		double tied_positive = 0, tied_negative = 0;

		for (end = start; end < count && !compare_scores(&rows[start], &rows[end]); end++) {
			if (rows[end].importance > 0)
				tied_positive += rows[end].importance;
			else
				tied_negative -= rows[end].importance;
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
	struct ps_figures figures = { m->rows, NAN, NAN, NAN, NAN, NAN, .unseen = NAN };

	if (m->importance <= 0)
		return figures;
	if (m->loss->target == PS_TARGET_NUMBER)
		figures.rmse = sqrt(2 * m->loss_sum / m->importance);
	else
		figures.accuracy = m->correct / m->importance;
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
	return isnan(figures->rmse) ? 1 - figures->accuracy : figures->rmse;
}
