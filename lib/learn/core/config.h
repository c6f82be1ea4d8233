/* What a model is, beyond its tables; formats/model-config.md specifies the bytes. */
#ifndef PS_LEARN_CORE_CONFIG_H
#define PS_LEARN_CORE_CONFIG_H

#include "learn/core/classes.h"
#include "learn/core/loss.h"
#include "learn/core/solver.h"
#include "learn/model/fm/factors.h"
#include "learn/model/lda/lda.h"
#include "learn/model/mlp/mlp.h"
#include "learn/model/sketch/sketch.h"
#include "store/rule/bounds.h"

struct ps_model_type;

/* What set-up chose for the last job, which its late and resumed workers must follow. */
struct ps_job_config {
	uint32_t passes;   /* unless that is 0, or --passes is given */
	bool is_fitted;    /* set-up found the optimum, and the first pass only scores the rows */
	bool is_grouped;   /* the rows lie by label */
	float weight_unit; /* the mean weight of a row, or 0 for 1 */
};

struct ps_model_config {
	const struct ps_model_type *learner;
	const struct ps_loss *loss;
	const struct ps_solver *solver;
	struct ps_tuning tuning;
	struct ps_bounds bounds; /* of the tables by feature */
	bool has_bias;
	struct ps_classes classes; /* none if the target is a number */
	struct ps_bytes schema;    /* these two are borrowed from what was decoded */
	struct ps_bytes scales;
	float limit;         /* for keys without a scale, as a scale has it */
	float gradient_unit; /* by which FTRL's gradients and penalties are divided, or 0 for 1 */
	struct ps_job_config job;
	struct ps_factors factors;
	struct ps_lda lda; /* with topics, there is no loss and no solver */
	struct ps_mlp mlp;
	struct ps_sketch sketch;
};

/* Then there is no loss and no solver. */
static inline bool
ps_notes_are_sketch(const struct ps_model_config *notes)
{
	return notes->sketch.width > 0;
}

/* NULL unless the solver works on all the data at once. */
static inline const struct ps_fullbatch_solver *
ps_notes_method(const struct ps_model_config *notes)
{
	return notes->solver ? notes->solver->method : NULL;
}

static inline float
ps_unit_or_one(float unit)
{
	return unit > 0 ? unit : 1;
}

/* How many scores a row gets. */
static inline uint32_t
ps_config_outputs(const struct ps_model_config *notes)
{
	if (notes->lda.topics)
		return notes->lda.topics;
	return notes->loss->target == PS_TARGET_ANY_CLASSES ? notes->classes.count : 1;
}

int ps_config_encode(const struct ps_model_config *notes, struct ps_buffer *out,
                     struct ps_error *err);

/* The caller adds the place to an error. */
int ps_config_decode(struct ps_model_config *notes, struct ps_bytes in, struct ps_error *err);

#endif
