#include "learn/score/metrics.h"

#include <stdlib.h>

#include "base/util.h"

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

static uint32_t
class_count(const struct ps_metrics *m)
{
	return m->loss->target == PS_TARGET_NUMBER ? 0 : PS_MAX(m->width, 2);
}

static int
reserve_classes(struct ps_metrics *m, struct ps_error *err)
{
	if (!m->by_class)
		m->by_class = calloc(class_count(m) + 1, sizeof *m->by_class);
	return m->by_class ? 0 : ps_fail_memory(err);
}

static void
add_class(struct ps_metrics *m, uint32_t label, uint32_t predicted, double importance)
{
	double correct = importance * (label == predicted);

	m->correct += correct;
	m->by_class[label].labelled += importance;
	m->by_class[label].both += correct;
	m->by_class[predicted].predicted += importance;
}

int
ps_metrics_add(struct ps_metrics *m, const float *scores, float target, float importance,
               struct ps_error *err)
{
	if (reserve_classes(m, err) < 0)
		return -1;
	if (m->loss->target != PS_TARGET_NUMBER)
		add_class(m, (uint32_t)target, ps_best_class(scores, m->width), importance);
	if (has_two_classes(m)) {
		float score = m->width == 1 ? scores[0] : scores[1] - scores[0];

		ps_put_u64(&m->ranked, ps_ranked_row(score, target > 0, importance));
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
		m->absolute_error += importance * fabs(prediction[0] - target);
	}
	m->rows++;
	m->importance += importance;
	m->loss_sum += importance * m->loss->derive(scores, m->width, target, m->slopes);
	return 0;
}

int
ps_metrics_merge(struct ps_metrics *m, const struct ps_metrics *more, struct ps_error *err)
{
	if (reserve_classes(m, err) < 0)
		return -1;
	for (uint32_t k = 0; more->by_class && k < class_count(m); k++) {
		m->by_class[k].labelled += more->by_class[k].labelled;
		m->by_class[k].predicted += more->by_class[k].predicted;
		m->by_class[k].both += more->by_class[k].both;
	}
	m->rows += more->rows;
	m->importance += more->importance;
	m->loss_sum += more->loss_sum;
	m->correct += more->correct;
	m->predicted += more->predicted;
	m->labelled += more->labelled;
	m->squared_error += more->squared_error;
	m->absolute_error += more->absolute_error;
	ps_put(&m->ranked, more->ranked.data, more->ranked.size);
	return m->ranked.failed ? ps_fail_memory(err) : 0;
}

void
ps_metrics_free(struct ps_metrics *m)
{
	ps_buffer_free(&m->ranked);
	free(m->by_class);
}

/* Of the larger class, if it occurs; and of more classes, the mean over those that occur or are
 * predicted. */
static void
find_f1(const struct ps_metrics *m, struct ps_figures *figures)
{
	double sum = 0, count = 0;

	for (uint32_t k = has_two_classes(m); k < class_count(m); k++) {
		const struct ps_class_weights *c = &m->by_class[k];

		if (c->labelled + c->predicted > 0) {
			sum += 2 * c->both / (c->labelled + c->predicted);
			count++;
		}
	}
	if (!has_two_classes(m))
		figures->macro_f1 = sum / count;
	else if (m->by_class[1].labelled > 0)
		figures->f1 = sum;
}

static void
rank(struct ps_metrics *m, struct ps_figures *figures, struct ps_curves *curves)
{
	uint64_t *rows = (void *)m->ranked.data;
	struct ps_areas areas;

	ps_roc_sort(rows, m->rows);
	areas = ps_roc_areas(rows, m->rows);
	figures->auc = areas.auc;
	figures->pr_auc = areas.pr_auc;
	figures->one_class = isnan(areas.auc);
	if (!curves || figures->one_class)
		return;
	curves->areas = areas;
	curves->has_probabilities = m->loss->probabilities;
	ps_roc_curves(rows, m->rows, curves);
}

struct ps_figures
ps_no_figures(void)
{
	struct ps_figures f = { 0 };

	f.logloss = f.auc = f.accuracy = f.rmse = f.deviance = f.calibration = f.unseen = NAN;
	f.pr_auc = f.f1 = f.macro_f1 = f.mae = f.group_auc = f.recall = f.ndcg = NAN;
	return f;
}

struct ps_figures
ps_metrics_figures(struct ps_metrics *m, struct ps_curves *curves)
{
	struct ps_figures f = ps_no_figures();

	f.rows = m->rows;
	if (m->importance <= 0)
		return f;
	if (m->loss->target == PS_TARGET_NUMBER) {
		f.rmse = sqrt(m->squared_error / m->importance);
		f.mae = m->absolute_error / m->importance;
	} else {
		f.accuracy = m->correct / m->importance;
		find_f1(m, &f);
	}
	if (m->loss->has_log_link)
		f.deviance = ps_loss_figure(m->loss, m->loss_sum / m->importance);
	if (m->loss->probabilities)
		f.logloss = ps_loss_figure(m->loss, m->loss_sum / m->importance);
	if (m->labelled != 0)
		f.calibration = m->predicted / m->labelled;
	if (has_two_classes(m))
		rank(m, &f, curves);
	return f;
}

/* Squared and Poisson loss are half of the squared error and of the deviance. */
double
ps_loss_figure(const struct ps_loss *loss, double mean)
{
	if (loss->target != PS_TARGET_NUMBER)
		return mean;
	return loss->has_log_link ? 2 * mean : sqrt(2 * mean);
}

double
ps_validation_loss(const struct ps_figures *figures)
{
	if (!isnan(figures->ndcg))
		return 1 - figures->ndcg;
	if (!isnan(figures->logloss))
		return figures->logloss;
	if (!isnan(figures->deviance))
		return figures->deviance;
	return isnan(figures->rmse) ? 1 - figures->accuracy : figures->rmse;
}
