/* Losses: how far a row's scores are from its target, and which way to move them. */
#ifndef PS_LEARN_CORE_LOSS_H
#define PS_LEARN_CORE_LOSS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum ps_target {
	PS_TARGET_NUMBER,      /* the label itself; one score */
	PS_TARGET_TWO_CLASSES, /* 0 or 1; one score, positive for class 1 */
	PS_TARGET_ANY_CLASSES, /* a class's index; one score for each class */
	PS_TARGET_CONFIDENCE,  /* that the row's user likes its item; the model has the loss */
};

struct ps_loss {
	const char *name;
	enum ps_target target;

	/* Return the loss, and set its derivative by each score.  NULL for ranking. */
	double (*derive)(const float *scores, uint32_t width, float target, float *slopes);

	/* Set one probability for each score; NULL unless the loss is a log likelihood. */
	void (*probabilities)(const float *scores, uint32_t width, double *out);

	/* NULL, or `derive` for many rows of one score at once, to 12 digits. */
	void (*derive_rows)(const float *scores, const float *targets, size_t rows, float *slopes,
	                    double *losses);

	/* The score is the logarithm of the prediction, and no target is negative. */
	bool has_log_link;
};

static inline bool
ps_loss_is_ranking(const struct ps_loss *loss)
{
	return loss && loss->target == PS_TARGET_CONFIDENCE;
}

/* NULL for an unknown name, or past the last. */
const char *ps_loss_name(size_t index);
const struct ps_loss *ps_loss_named(const char *name);

/* Turn scores into what a user is given: the larger of two classes' probability, each of more
 * classes', a quantity's mean, or else the score.  out has room for width numbers; return how many
 * there are. */
uint32_t ps_prediction(const struct ps_loss *loss, const float *scores, uint32_t width,
                       double *out);

/* Half the deviance, as squared loss is, so that a perfect prediction costs 0. */
double ps_poisson_loss(double score, double target);

/* The index of the class that the scores favour; the first, in a tie. */
uint32_t ps_best_class(const float *scores, uint32_t width);

#endif
