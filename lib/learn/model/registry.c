#include "learn/core/model-type.h"

#include <string.h>

#include "store/rule/rule.h"

static const struct ps_model_type *const learners[] = {
	&ps_linear_model, &ps_fm_model,     &ps_mf_model,  &ps_deepfm_model,
	&ps_mlp_model,    &ps_sketch_model, &ps_lda_model, NULL,
};

const struct ps_model_type *
ps_model_type_named(const char *name)
{
	for (const struct ps_model_type *const *learner = learners; *learner; learner++)
		if (strcmp((*learner)->name, name) == 0)
			return *learner;
	return NULL;
}

void
ps_zero_untrained(const struct ps_operands *o, const struct ps_table_spec *spec, size_t stride,
                  float *rows, float *initial)
{
	for (size_t k = 0; k < o->feature_count; k++) {
		ps_initial_weights(spec, o->features[k], initial);
		if (memcmp(rows + k * stride, initial, spec->width * sizeof *initial) == 0)
			memset(rows + k * stride, 0, stride * sizeof *rows);
	}
}
