#include "learn/factoring.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/util.h"
#include "data/schema/column-options.h"
#include "learn/model/mf/mf.h"
#include "learn/step/trainer.h"

enum {
	MF_PASSES = 20
};

static int
check(const struct ps_train_options *o, const struct ps_model_type *learner, struct ps_error *err)
{
	bool is_mf = learner == &ps_mf_model;

	if (!learner || !learner->factors) {
		if (!o->factoring.factors && isnan(o->factoring.decay))
			return 0;
		return ps_fail_usage(err, "%s applies only to --model fm, mf and deepfm",
		                     o->factoring.factors ? "--factors" : "--decay");
	}
	if (o->solver && o->solver->method)
		return ps_fail_usage(err, "--solver %s does not apply to --model %s",
		                     o->solver->name, learner->name);
	if (is_mf && o->loss && o->loss->target == PS_TARGET_ANY_CLASSES)
		return ps_fail_usage(err, "--loss %s does not apply to --model mf", o->loss->name);
	for (enum ps_kind kind = PS_NUMBER; is_mf && kind <= PS_CROSS; kind++)
		if (kind != PS_CATEGORY && o->text.columns[kind])
			return ps_fail_usage(err, "%s does not apply to --model mf; try --model fm",
			                     ps_kind_option(kind));
	return 0;
}

static bool
reads_pipe(const struct ps_train_options *o)
{
	struct stat input;

	for (size_t i = 0; i < o->input_count; i++)
		if (strcmp(o->inputs[i], "-") == 0 ||
		    (stat(o->inputs[i], &input) == 0 && S_ISFIFO(input.st_mode)))
			return true;
	return o->input_count == 0;
}

/* A pipe that is saved from in mid-run may never end, so it gets no second pass. */
int
ps_factoring_settle(struct ps_train_options *o, struct ps_error *err)
{
	if (o->learner == &ps_mf_model && !o->init) {
		o->text.only_categorical = true;
		if (!o->passes && !o->validation && !(o->endless.save_every_us && reads_pipe(o)))
			o->passes = MF_PASSES;
		if (!o->loss)
			o->loss = ps_loss_named(o->classes.count ? "logistic" : "squared");
	}
	return o->init ? 0 : check(o, o->learner, err);
}

int
ps_factoring_check(const struct ps_train_options *o, const struct ps_model_config *notes,
                   struct ps_error *err)
{
	if (check(o, notes->learner, err) < 0)
		return -1;
	if (o->factoring.factors && o->factoring.factors != notes->factors.count)
		return ps_fail_usage(err, "--factors %" PRIu32 ": the model of --init has %" PRIu32,
		                     o->factoring.factors, notes->factors.count);
	return 0;
}

void
ps_factoring_print(const struct ps_factoring *factoring, FILE *out)
{
	if (factoring->factors)
		fprintf(out, "--factors %" PRIu32 "\n", factoring->factors);
	if (!isnan(factoring->decay))
		fprintf(out, "--decay %.9g\n", factoring->decay);
}

static int
require_user_and_item(const struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_schema *schema = ps_inputs_schema(t->inputs);
	const struct ps_text_options *text = &t->options->text;

	if (schema->fields >= PS_MF_FIELDS && schema->columns[PS_USER_FIELD].kind == PS_CATEGORY &&
	    schema->columns[PS_ITEM_FIELD].kind == PS_CATEGORY &&
	    (!text->columns[PS_CATEGORY] || ps_categories_come_first(schema, text, PS_MF_FIELDS)))
		return 0;
	return ps_fail_usage(err,
	                     "%s: --model mf takes a table, with its two columns of ids named as "
	                     "--categorical USER,ITEM, or records that were made so",
	                     ps_inputs_name(t->inputs));
}

void
ps_scale_labels(const struct ps_input_profile *p, bool has_bias, float *centre, float *scale)
{
	struct ps_moments m = p->labels;
	double spread = sqrt(m.variance + (has_bias ? 0 : m.mean * m.mean / 16));

	if (m.least == m.most)
		spread = fmax(1, fabs(m.mean) / 4);
	*centre = has_bias ? (float)fmin(fmax(m.mean, -1e30), 1e30) : 0;
	*scale = (float)fmin(fmax(spread, 1e-30), 1e30);
}

/* In FM a step moves every pair of a row, so many features want smaller pair terms.  In MF the
 * start is tiny: strong factors then grow to their size in the passes that weak ones stay small. */
static struct ps_factors
usual_factors(const struct ps_model_type *learner, const struct ps_input_profile *p)
{
	double features = round(p->features / p->rows); /* alike for any sample */

	if (learner == &ps_mf_model)
		return (struct ps_factors){ learner->factors, .scale = 1, .pair_scale = 2,
			                    .decay = 0.1F, .init = 0.002F };
	return (struct ps_factors){ learner->factors, .scale = 1,
		                    .pair_scale = (float)(22 / (1 + fmax(features, 3))),
		                    .decay = 0.03F, .init = 0.04F };
}

/* A table's fields are its columns, whether or not any rows fill them. */
static int
choose_fields(const struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	size_t columns = ps_inputs_schema(t->inputs)->fields;
	struct ps_factors *f = &notes->factors;

	for (uint32_t field = 0; field < PS_MOST_FIELDS && f->field_count < PS_MOST_SLOTS; field++)
		if (field < columns || ps_profile_has_field(&t->profile, field))
			f->fields[f->field_count++] = (uint16_t)field;
	if (ps_factors_inputs(notes) <= PS_MAX_UNITS)
		return 0;
	return ps_fail_usage(err,
	                     "%" PRIu32 " fields would give the network %" PRIu64
	                     " inputs, and it may have %d; try fewer --factors",
	                     f->field_count, ps_factors_inputs(notes), PS_MAX_UNITS);
}

int
ps_factoring_draw(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;

	if (notes->learner == &ps_mf_model
	        ? require_user_and_item(t, err) < 0
	        : !o->no_scaling && ps_trainer_choose_scales(t, notes, err) < 0)
		return -1;
	notes->factors = usual_factors(notes->learner, &t->profile);
	notes->factors.seed = o->seed;
	if (o->factoring.factors)
		notes->factors.count = o->factoring.factors;
	if (!notes->classes.count && !o->no_scaling)
		ps_scale_labels(&t->profile, !o->no_bias, &notes->factors.centre,
		                &notes->factors.scale);
	return notes->learner->is_network ? choose_fields(t, notes, err) : 0;
}

void
ps_factoring_apply(const struct ps_train_options *o, struct ps_model_config *notes)
{
	const struct ps_solver *solver = o->solver ? o->solver : notes->solver;

	if (!isnan(o->factoring.decay))
		notes->factors.decay = o->factoring.decay;
	if (solver && solver == notes->solver)
		return;
	notes->solver = solver ? solver : ps_solver_named("ftrl");
	notes->tuning = notes->solver->for_classes; /* since labels are scaled */
	if (notes->learner == &ps_mf_model && notes->solver->steps_by_rate)
		notes->tuning.rate *= 0.3F;
}
