/* How well scores match their targets.  Rows count by their importance. */
#ifndef PS_LEARN_SCORE_METRICS_H
#define PS_LEARN_SCORE_METRICS_H

#include <stddef.h>

#include "base/error.h"
#include "learn/core/classes.h"
#include "learn/core/loss.h"
#include "learn/score/roc.h"

/* A figure that does not apply is NaN. */
struct ps_figures {
	uint64_t rows;
	double logloss, auc, accuracy, rmse, deviance;
	double pr_auc, f1, macro_f1, mae, group_auc;
	double recall, ndcg;
	uint64_t ungrouped_rows; /* left out of group_auc, for their value is missing */
	double calibration;      /* the mean prediction over the mean label */
	double unseen;           /* the share of entries whose key the model never saw */
	uint64_t unknown_rows;   /* left out, for the model has no such class */
	char unknown_labels[PS_CLASS_LIST_SIZE];
	bool one_class; /* AUC applies, but is undefined */
};

/* With none that applies. */
struct ps_figures ps_no_figures(void);

/* The figure by which models are compared; less is better. */
double ps_validation_loss(const struct ps_figures *figures);

/* A mean loss as it is shown: logloss, rmse, deviance, or else itself. */
double ps_loss_figure(const struct ps_loss *loss, double mean);

struct ps_class_weights {
	double labelled, predicted, both;
};

/* Set the first two, and zero the rest. */
struct ps_metrics {
	const struct ps_loss *loss;
	uint32_t width;
	uint64_t rows;
	double importance, loss_sum, correct, predicted, labelled, squared_error, absolute_error;
	struct ps_class_weights *by_class;
	struct ps_buffer ranked; /* with two classes, a ps_ranked_row for each row */
	float slopes[PS_MAX_CLASSES];
};

/* Add a row of finite scores. */
int ps_metrics_add(struct ps_metrics *m, const float *scores, float target, float importance,
                   struct ps_error *err);
int ps_metrics_merge(struct ps_metrics *m, const struct ps_metrics *more, struct ps_error *err);
void ps_metrics_free(struct ps_metrics *m);

/* This sorts `ranked`.  Where there is an AUC, *curves is set too, unless that is NULL. */
struct ps_figures ps_metrics_figures(struct ps_metrics *m, struct ps_curves *curves);

#endif
