/* What a model is, beyond its tables; formats/model-config.md specifies the bytes. */
#ifndef PS_LEARN_CORE_CONFIG_H
#define PS_LEARN_CORE_CONFIG_H

#include <stddef.h>

#include "learn/core/classes.h"
#include "learn/core/solver.h"
#include "store/rule/bounds.h"

enum {
	PS_OWN_CONFIG_SIZE = 4096
};

struct ps_model_type;

/* What set-up chose for the last job, which its late and resumed workers must follow. */
struct ps_job_config {
	uint32_t passes;   /* unless that is 0, or --passes is given */
	bool is_fitted;    /* set-up found the optimum, and the first pass only scores the rows */
	bool is_grouped;   /* by label, or for ranking perhaps by user */
	float weight_unit; /* the mean weight of a row, or 0 for 1 */
};

struct ps_model_config {
	const struct ps_model_type *type;
	const struct ps_loss *loss; /* these two are NULL in a model that learns from no labels */
	const struct ps_solver *solver;
	struct ps_tuning tuning;
	struct ps_bounds bounds; /* of the tables by feature */
	bool has_bias;
	struct ps_classes classes; /* none if the target is a number */
	struct ps_bytes schema;    /* these two are borrowed from what was decoded */
	struct ps_bytes scales;
	float limit;         /* for keys without a scale, as a scale has it */
	float row_limit;     /* the size beyond which a row's values are shrunk, or 0 */
	float gradient_unit; /* by which FTRL's gradients and penalties are divided, or 0 for 1 */
	float curvature; /* under a log link, the loss's typical one, as a power of two; else 0 */
	struct ps_job_config job;
	_Alignas(max_align_t) unsigned char own[PS_OWN_CONFIG_SIZE]; /* a struct of the model's */
};

static inline bool
ps_config_is_fullbatch(const struct ps_model_config *config)
{
	return ps_solver_is_fullbatch(config->solver);
}

static inline float
ps_unit_or_one(float unit)
{
	return unit > 0 ? unit : 1;
}

/* By which an online solver's gradients and penalties are divided.  Over its curvature, a loss with
 * a log link is near to squared loss, so the same defaults suit it. */
static inline float
ps_loss_unit(const struct ps_model_config *config)
{
	return ps_unit_or_one(config->gradient_unit) * ps_unit_or_one(config->curvature);
}

/* With its defaults for the loss. */
static inline void
ps_config_set_solver(struct ps_model_config *config, const struct ps_solver *solver)
{
	config->solver = solver;
	config->gradient_unit = 0;
	config->tuning =
	    config->loss->target == PS_TARGET_NUMBER ? solver->for_numbers : solver->for_classes;
	if (!ps_solver_is_fullbatch(solver))
		config->tuning.l2 *= ps_unit_or_one(config->curvature);
}

/* How many scores the loss takes for a row. */
static inline uint32_t
ps_config_outputs(const struct ps_model_config *config)
{
	return config->loss->target == PS_TARGET_ANY_CLASSES ? config->classes.count : 1;
}

#endif
