/* Set-up: the leader writes the notes and prepares the tables, and every worker reads the notes. */
#include "client/kv/saver.h"
#include "client/kv/tables.h"
#include "data/schema/format.h"
#include "io/source.h"
#include "learn/fullbatch/fullbatch.h"
#include "learn/step/input-check.h"
#include "learn/step/validation.h"

int
ps_trainer_gather(struct ps_trainer *t, struct ps_buffer *mine, struct ps_bytes *all,
                  struct ps_error *err)
{
	int status = mine->failed ? ps_fail_memory(err)
	                          : ps_job_gather(t->client, ps_buffer_bytes(mine), all, err);

	ps_buffer_free(mine);
	return status;
}

/* Workers may have different inputs; the first that has rows decides for all. */
static int
share_schema(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_buffer mine = { 0 };
	const struct ps_text_format *given = t->options->text.format;
	struct ps_bytes all, own;

	if (given && given->family == PS_FAMILY_INDEX) /* so a silent pipe need not be waited for */
		return 0;
	if (ps_inputs_infer_schema(t->inputs, err) < 0)
		return -1;
	own = ps_inputs_encoded_schema(t->inputs);
	if (ps_inputs_schema(t->inputs)->format)
		ps_put_blob(&mine, own.data, own.size);
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	while (!all.failed && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);

		if (in.size > 0)
			return ps_inputs_set_schema(t->inputs, ps_get_blob(&in), false, err) < 0
			           ? -1
			           : ps_inputs_infer_schema(t->inputs, err);
	}
	return ps_trainer_fail_empty(t, err);
}

static void
choose_solver(struct ps_model_config *notes, const struct ps_solver *solver)
{
	notes->solver = solver;
	notes->gradient_unit = 0;
	notes->tuning =
	    notes->loss->target == PS_TARGET_NUMBER ? solver->for_numbers : solver->for_classes;
}

static bool
is_table(const struct ps_trainer *t)
{
	const struct ps_text_format *format = ps_inputs_schema(t->inputs)->format;

	return format && format->family == PS_FAMILY_TABLE;
}

/* A solver that finds the optimum is asked for it in the input's units, where there are any. */
static bool
wants_scaling(const struct ps_trainer *t)
{
	const struct ps_train_options *o = t->options;

	return !o->no_scaling && !(o->solver && o->solver->method && !is_table(t));
}

static int
describe_linear(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	choose_solver(notes, t->options->solver ? t->options->solver : ps_solver_named("ftrl"));
	if (!notes->solver->method)
		ps_trainer_choose_rate(t, notes);
	return wants_scaling(t) ? ps_trainer_choose_scales(t, notes, err) : 0;
}

static bool
has_loss(const struct ps_model_config *notes)
{
	return notes->learner != &ps_sketch_model && notes->learner != &ps_lda_model;
}

static int
notes_from_data(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;

	notes->learner = o->learner ? o->learner : &ps_linear_model;
	notes->has_bias = !o->no_bias;
	if (share_schema(t, err) < 0 || (has_loss(notes) && ps_trainer_profile(t, err) < 0))
		return -1;
	notes->schema = ps_inputs_encoded_schema(t->inputs);
	if (!has_loss(notes) || (t->is_small && !ps_job_info(t->client)->leader))
		return 0;
	if (ps_trainer_choose_loss(t, notes, err) < 0 ||
	    (notes->learner->factors && ps_factoring_draw(t, notes, err) < 0))
		return -1;
	if (notes->learner->is_network)
		return ps_plan_draw(t, notes, err);
	return notes->learner->factors ? 0 : describe_linear(t, notes, err);
}

static int
notes_from_model(const struct ps_train_options *o, const struct ps_model_reader *model,
                 struct ps_model_config *notes, struct ps_error *err)
{
	const char *name = ps_path_name(o->init);
	char classes[PS_CLASSES_TEXT];

	if (ps_config_decode(notes, ps_model_reader_config(model), err) < 0)
		return ps_fail_at(err, "%s", name);
	if (ps_sketch_check_options(o, o->learner ? o->learner : notes->learner, err) < 0 ||
	    ps_lda_check_options(o, o->learner ? o->learner : notes->learner, err) < 0)
		return -1;
	if (!o->solver && ps_notes_method(notes))
		return ps_fail_usage(err, "%s was trained with --solver %s; give that, or another",
		                     name, notes->solver->name);
	if (o->learner && o->learner != notes->learner)
		return ps_fail_usage(err, "--model %s: %s is a %s model", o->learner->name, name,
		                     notes->learner->name);
	if (o->loss && o->loss != notes->loss)
		return ps_fail_usage(err, "--loss %s: %s was trained with %s loss", o->loss->name,
		                     name, notes->loss->name);
	if (o->no_scaling && notes->scales.size)
		return ps_fail_usage(err, "--no-scaling: %s was trained on scaled values", name);
	if (o->classes.count && ps_classes_hash(&o->classes) != ps_classes_hash(&notes->classes))
		return ps_fail_usage(
		    err, "--classes: those of %s are %s", name,
		    notes->classes.count ? ps_classes_text(&notes->classes, classes) : "none");
	return ps_factoring_check(o, notes, err) < 0 ? -1 : ps_plan_check(o, notes, err);
}

/* The leader has the model.  A pipe that is followed may be silent for long, and is not waited for.
 */
static int
meet_new_data(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;

	if (ps_job_info(t->client)->leader && has_loss(notes) &&
	    !ps_inputs_are_followed(t->inputs)) {
		if (ps_inputs_extend_schema(t->inputs, notes->schema, err) < 0)
			return -1;
		notes->schema = ps_inputs_encoded_schema(t->inputs);
		ps_put_blob(&mine, notes->schema.data, notes->schema.size);
	}
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	while (!all.failed && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);

		if (in.size == 0)
			continue;
		if (!ps_job_info(t->client)->leader &&
		    ps_inputs_set_schema(t->inputs, ps_get_blob(&in), true, err) < 0)
			return -1;
		return ps_trainer_profile(t, err);
	}
	return 0;
}

static void
apply_options(struct ps_model_config *notes, const struct ps_train_options *o)
{
	bool inherits = o->init && o->solver == notes->solver;

	if (notes->mlp.depth)
		ps_plan_apply(o, notes);
	if (notes->factors.count)
		ps_factoring_apply(o, notes);
	if (o->solver && o->solver != notes->solver)
		choose_solver(notes, o->solver);
	/* The penalties given are the whole objective. */
	if (ps_notes_method(notes) && !inherits && !(isnan(o->tuning.l1) && isnan(o->tuning.l2)))
		notes->tuning.l1 = notes->tuning.l2 = 0;
	if (!isnan(o->tuning.rate))
		notes->tuning.rate = o->tuning.rate;
	if (!isnan(o->tuning.l1))
		notes->tuning.l1 = o->tuning.l1;
	if (!isnan(o->tuning.l2))
		notes->tuning.l2 = o->tuning.l2;
	if (o->no_bias)
		notes->has_bias = false;
}

static int
make_spec(struct ps_table_spec *spec, const struct ps_table_shape *shape,
          const struct ps_model_config *notes, struct ps_schedule schedule, struct ps_error *err)
{
	const char *rule;

	if (shape->rule || !notes->solver) {
		int status = ps_spec_parse(spec, shape->name, shape->width, shape->rule, err);

		spec->bounds = shape->is_aside ? notes->bounds : (struct ps_bounds){ 0 };
		return status;
	}
	if (notes->solver->method) /* it works in tables of its own, and copies its result here */
		return ps_spec_parse(spec, shape->name, shape->width, "add", err);
	rule = notes->mlp.depth ? ps_plan_shard_rule(notes) : notes->solver->name;
	if (ps_spec_parse(spec, shape->name, shape->width, rule, err) < 0)
		return -1;
	spec->bounds = shape->by_feature ? notes->bounds : spec->bounds;
	spec->init = shape->init;
	spec->seed = notes->factors.count ? notes->factors.seed : notes->mlp.seed;
	if (strcmp(rule, "add") == 0) /* the lanes run the solver */
		return 0;
	spec->schedule = schedule;
	spec->rate = notes->tuning.rate;
	if (shape->by_feature && notes->learner == &ps_deepfm_model)
		spec->rate *= PS_EMBEDDING_RATE_FACTOR;
	spec->l1 = shape->penalised ? notes->tuning.l1 / ps_unit_or_one(notes->gradient_unit) : 0;
	spec->l2 = shape->penalised ? notes->tuning.l2 / ps_unit_or_one(notes->gradient_unit) : 0;
	return 0;
}

static bool
has_ledger(const struct ps_trainer *t)
{
	const struct ps_model_config *notes = &t->blueprint.notes;

	return notes->mlp.depth || (t->options->validation && !ps_notes_method(notes));
}

/* Replace the tables with empty ones, or with the model's. */
static int
prepare_tables(struct ps_trainer *t, struct ps_model_reader *model, struct ps_error *err)
{
	const struct ps_model_config *notes = &t->blueprint.notes;
	struct ps_table_shape *shapes = t->blueprint.shapes;
	struct ps_table_spec specs[PS_MOST_TABLES];
	size_t count = t->blueprint.table_count = notes->learner->tables(notes, shapes);
	struct ps_client *client = t->client;

	if ((notes->solver && ps_solver_check_loss(notes->solver, notes->loss, err) < 0) ||
	    (ps_notes_method(notes) && ps_allreduce_define(client, notes, err) < 0) ||
	    (has_ledger(t) && ps_global_step_define(client, err) < 0))
		return -1;
	for (size_t i = 0; i < count; i++)
		if (make_spec(&specs[i], &shapes[i], notes, t->options->plan.schedule, err) < 0 ||
		    (!model && ps_table_stage(client, &specs[i], true, err) < 0))
			return -1;
	if ((model && ps_saver_load_into(client, model, specs, count, err) < 0) ||
	    ps_model_spec_open_tables(&t->blueprint, client, err) < 0)
		return -1;
	return t->options->validation && has_ledger(t) ? ps_validation_prepare(t, err) : 0;
}

static int
scale_new_keys(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	size_t table = 0;

	if (!wants_scaling(t) || notes->learner == &ps_mf_model || t->profile.shape.width)
		return 0;
	while (!t->blueprint.shapes[table].by_feature)
		table++;
	return ps_trainer_extend_scales(t, t->blueprint.tables[table], notes, err);
}

/* Effort follows size.  A solver of all the rows minimises the objective as it is stated. */
static int
plan_job(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	bool is_automatic = t->is_small && ps_train_is_automatic(o);
	float unit = (float)t->profile.weights.mean;
	int is_fitted;

	if (o->init && scale_new_keys(t, notes, err) < 0)
		return -1;
	notes->job = (struct ps_job_config){ 0 };
	if (notes->solver->method)
		return 0;
	if ((!o->init && notes->has_bias && ps_trainer_set_initial_bias(t, notes, err) < 0) ||
	    (!o->init && ps_trainer_damp_common_keys(t, err) < 0) ||
	    (is_fitted = is_automatic ? ps_trainer_fit(t, err) : 0) < 0)
		return -1;
	notes->job.is_fitted = is_fitted;
	if (is_fitted && !o->validation)
		return 0;
	notes->job.is_grouped = t->profile.flags & PS_PROFILE_GROUPED && !o->plan.no_shuffle &&
	                        !ps_inputs_are_followed(t->inputs);
	notes->job.weight_unit = unit == 1 ? 0 : unit;
	if (!is_automatic || o->validation || o->init)
		return 0;
	return ps_trainer_choose_passes(t, &notes->job.passes, err);
}

static int
lead(struct ps_trainer *t, struct ps_model_reader *model, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	struct ps_model_config *notes = &t->blueprint.notes;
	int status = 0;

	notes->job = (struct ps_job_config){ .weight_unit = notes->job.weight_unit };
	if (notes->learner == &ps_sketch_model)
		status = ps_sketch_settle(t, &notes->sketch, err);
	else if (notes->learner == &ps_lda_model)
		status = ps_lda_settle(o, &notes->lda, err);
	else
		apply_options(notes, o);
	if (status < 0 || ps_endless_apply(&o->endless, notes, err) < 0 ||
	    prepare_tables(t, model, err) < 0 ||
	    (t->profile.rows > 0 && plan_job(t, notes, err) < 0) ||
	    (notes->lda.topics && ps_lda_prepare(t, &notes->lda, err) < 0))
		return -1;
	return ps_config_encode(notes, &t->notes, err);
}

static int
start(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	struct ps_model_config *notes = &t->blueprint.notes;
	bool leads = ps_job_info(t->client)->leader, failed;
	struct ps_model_reader *model = NULL;
	struct ps_buffer inventory = { 0 };

	failed = ps_input_check_agree(t, &inventory, err) < 0 ||
	         (o->init && leads &&
	          (ps_model_open(&model, o->init, err) < 0 ||
	           notes_from_model(o, model, notes, err) < 0)) ||
	         (o->init ? meet_new_data : notes_from_data)(t, notes, err) < 0 ||
	         (leads && lead(t, model, err) < 0);
	ps_model_reader_free(model);
	ps_input_profile_free(&t->profile);
	ps_sparse_free(&t->sample);
	ps_buffer_free(&t->scales);
	failed = failed || ps_job_start(t->client, ps_buffer_bytes(&t->notes), err) < 0;
	ps_buffer_free(&inventory);
	return failed ? -1 : 0;
}

int
ps_trainer_set_up(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *notes = &t->blueprint.notes;
	const struct ps_train_options *o = t->options;
	struct ps_bytes encoded;

	if ((ps_job_info(t->client)->started ? ps_input_check_late : start)(t, err) < 0)
		return -1;
	encoded = ps_job_info(t->client)->model_config;
	ps_buffer_set(&t->notes, encoded.data, encoded.size);
	if (t->notes.failed)
		return ps_fail_memory(err);
	if (ps_model_spec_read(&t->blueprint, ps_buffer_bytes(&t->notes), err) < 0 ||
	    ps_inputs_set_schema(t->inputs, notes->schema, o->init != NULL, err) < 0 ||
	    (notes->schema.size && ps_inputs_infer_schema(t->inputs, err) < 0) ||
	    (has_ledger(t) && (t->ledger = ps_global_step_open(t->client, err)) < 0))
		return -1;
	t->passes = o->has_usual_passes && notes->job.passes ? notes->job.passes : o->passes;
	return ps_model_spec_open_tables(&t->blueprint, t->client, err);
}
