/* Set-up: the leader makes the config and the tables, and every worker reads the config. */
#include "base/util.h"
#include "client/kv/saver.h"
#include "client/kv/tables.h"
#include "data/schema/format.h"
#include "io/source.h"
#include "learn/fullbatch/fullbatch.h"
#include "learn/model/registry.h"
#include "learn/step/input-check.h"
#include "learn/train/stages.h"
#include "learn/tune/tune.h"

/* Offer some bytes, or NULL.  Return 1 with those of the first worker that offers any. */
static int
gather_first(struct ps_trainer *t, const struct ps_bytes *own, struct ps_bytes *first,
             struct ps_error *err)
{
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;

	if (own)
		ps_put_blob(&mine, own->data, own->size);
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	while (!all.failed && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);

		*first = ps_get_blob(&in);
		if (in.size > 0)
			return 1;
	}
	return 0;
}

/* Workers may have different inputs; the first that has rows decides for all. */
static int
share_schema(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_text_format *given = t->options->text.format;
	struct ps_bytes own, first;
	int found;

	if (given && given->family == PS_FAMILY_INDEX) /* so a silent pipe need not be waited for */
		return 0;
	if (ps_inputs_infer_schema(t->inputs, err) < 0)
		return -1;
	own = ps_inputs_encoded_schema(t->inputs);
	if ((found = gather_first(t, ps_inputs_schema(t->inputs)->format ? &own : NULL, &first,
	                          err)) <= 0)
		return found < 0 ? -1 : ps_trainer_fail_empty(t, err);
	if (ps_inputs_set_schema(t->inputs, first, false, err) < 0)
		return -1;
	return ps_inputs_infer_schema(t->inputs, err);
}

static int
create_config(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	bool has_loss = t->options->type->traits & PS_HAS_LOSS;

	config->type = t->options->type;
	config->has_bias = !t->options->no_bias;
	if (share_schema(t, err) < 0 || (has_loss && ps_trainer_profile(t, err) < 0))
		return -1;
	config->schema = ps_inputs_encoded_schema(t->inputs);
	if (!has_loss || (t->is_small && !ps_job_info(t->client)->leader))
		return 0;
	return ps_trainer_choose_loss(t, config, err) < 0 ? -1
	                                                  : config->type->create(t, config, err);
}

static int
read_config(const struct ps_train_options *o, const struct ps_model_reader *reader,
            struct ps_model_config *config, struct ps_error *err)
{
	const char *name = ps_path_name(o->init);
	char classes[PS_CLASS_LIST_SIZE];

	if (ps_config_decode(config, ps_model_reader_config(reader), err) < 0)
		return ps_fail_at(err, "%s", name);
	if (!o->solver && ps_config_is_fullbatch(config))
		return ps_fail_usage(err, "%s was trained with --solver %s; give that, or another",
		                     name, config->solver->name);
	if (o->type && o->type != config->type)
		return ps_fail_usage(err, "--model %s: %s is a %s model", o->type->name, name,
		                     config->type->name);
	if (config->loss && o->loss && o->loss != config->loss)
		return ps_fail_usage(err, "--loss %s: %s was trained with %s loss", o->loss->name,
		                     name, config->loss->name);
	if (o->no_scaling && config->scales.size)
		return ps_fail_usage(err, "--no-scaling: %s was trained on scaled values", name);
	if (config->loss && o->classes.count &&
	    ps_classes_hash(&o->classes) != ps_classes_hash(&config->classes))
		return ps_fail_usage(
		    err, "--classes: those of %s are %s", name,
		    config->classes.count ? ps_classes_text(&config->classes, classes) : "none");
	return ps_options_check_model(o, config->type, config, err);
}

/* Under --init the leader adds the new columns to the model's schema.  A pipe that is followed may
 * be silent for long, and is not waited for. */
static int
extend_config(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	bool leads = ps_job_info(t->client)->leader;
	bool extends = leads && config->loss && !ps_inputs_are_followed(t->inputs);
	struct ps_bytes schema;
	int found;

	if (extends) {
		if (ps_inputs_extend_schema(t->inputs, config->schema, err) < 0)
			return -1;
		config->schema = ps_inputs_encoded_schema(t->inputs);
	}
	if ((found = gather_first(t, extends ? &config->schema : NULL, &schema, err)) <= 0)
		return found;
	if (!leads && ps_inputs_set_schema(t->inputs, schema, true, err) < 0)
		return -1;
	return ps_trainer_profile(t, err);
}

static void
apply_tuning(struct ps_model_config *config, const struct ps_train_options *o)
{
	bool inherits = o->init && o->solver == config->solver;

	if (o->solver && o->solver != config->solver)
		ps_config_set_solver(config, o->solver);
	/* The penalties given are the whole objective. */
	if (ps_config_is_fullbatch(config) && !inherits &&
	    !(isnan(o->tuning.l1) && isnan(o->tuning.l2)))
		config->tuning.l1 = config->tuning.l2 = 0;
	if (!isnan(o->tuning.rate))
		config->tuning.rate = o->tuning.rate;
	if (!isnan(o->tuning.l1))
		config->tuning.l1 = o->tuning.l1;
	if (!isnan(o->tuning.l2))
		config->tuning.l2 = o->tuning.l2;
	if (o->no_bias)
		config->has_bias = false;
}

static int
apply_bounds(struct ps_model_config *config, struct ps_bounds given, struct ps_error *err)
{
	struct ps_bounds *bounds = &config->bounds;

	if (!config->solver || ps_config_is_fullbatch(config)) {
		*bounds = (struct ps_bounds){ 0 };
		if (!ps_is_bounded(given))
			return 0;
		return ps_fail_usage(err, "%s does not apply to --%s %s",
		                     given.admit ? "--admit" : "--forget",
		                     config->solver ? "solver" : "model",
		                     config->solver ? config->solver->name : config->type->name);
	}
	if (given.admit)
		bounds->admit = given.admit;
	if (given.mib)
		bounds->mib = given.mib;
	if (given.forget)
		bounds->forget = given.forget == PS_NEVER_FORGET ? 0 : given.forget;
	return ps_bounds_finish(bounds, err);
}

/* The filter forgets, so a higher count needs a larger one, or only the commonest keys reach it. */
static void
raise_admit(struct ps_bounds *bounds, uint32_t admit)
{
	bounds->admit = PS_MAX(bounds->admit, admit);
	bounds->mib = bounds->mib ? bounds->mib : PS_DEFAULT_ADMIT_MIB;
	while (2 * bounds->mib < admit)
		bounds->mib *= 2;
}

static int
make_spec(struct ps_table_spec *spec, const struct ps_table_shape *shape,
          const struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	float unit = ps_loss_unit(config);
	const char *rule;

	if (shape->rule) {
		int status = ps_spec_parse(spec, shape->name, shape->width, shape->rule, err);

		spec->bounds = shape->by_feature || shape->is_metadata ? config->bounds
		                                                       : (struct ps_bounds){ 0 };
		return status;
	}
	/* Such a solver works in tables of its own, and copies the result here. */
	if (ps_config_is_fullbatch(config))
		return ps_spec_parse(spec, shape->name, shape->width, "add", err);
	rule = shape->solver_rule ? shape->solver_rule : config->solver->name;
	if (ps_spec_parse(spec, shape->name, shape->width, rule, err) < 0)
		return -1;
	spec->bounds = shape->by_feature ? config->bounds : spec->bounds;
	if (shape->admit)
		raise_admit(&spec->bounds, shape->admit);
	spec->init = shape->init;
	spec->seed = shape->seed;
	if (strcmp(rule, "add") == 0) /* the lanes run the solver */
		return 0;
	spec->schedule = t->options->schedule;
	spec->rate = config->tuning.rate * ps_unit_or_one(shape->rate_factor);
	spec->l1 = shape->penalised ? config->tuning.l1 / unit : 0;
	spec->l2 = shape->penalised ? config->tuning.l2 / unit : 0;
	return 0;
}

static const struct ps_algorithm *
algorithm_of(const struct ps_model_config *config)
{
	return ps_config_is_fullbatch(config) ? &ps_fullbatch_algorithm : config->type->algorithm;
}

/* Replace the tables with empty ones, or with those of --init. */
static int
prepare_tables(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	const struct ps_algorithm *algorithm = algorithm_of(config);
	struct ps_table_spec specs[PS_MAX_TABLES];
	size_t count = t->model.table_count = config->type->tables(config, t->model.shapes);

	if (algorithm->before_tables && algorithm->before_tables(t, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (make_spec(&specs[i], &t->model.shapes[i], t, err) < 0 ||
		    (!t->init && ps_table_stage(t->client, &specs[i], true, err) < 0))
			return -1;
	if ((t->init && ps_saver_load_into(t->client, t->init, specs, count, err) < 0) ||
	    ps_model_spec_open_tables(&t->model, t->client, err) < 0)
		return -1;
	return algorithm->after_tables ? algorithm->after_tables(t, err) : 0;
}

/* What follows from the profile.  A full-batch solver minimises the objective as it is stated. */
static int
plan_job(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	float unit = (float)t->profile.weights.mean;
	int is_fitted = 0;

	if (o->init && ps_trainer_extend_scales(t, config, err) < 0)
		return -1;
	config->job = (struct ps_job_config){ 0 };
	if (!o->init && config->has_bias && ps_trainer_set_initial_bias(t, err) < 0)
		return -1;
	if (ps_config_is_fullbatch(config))
		return 0;
	if (config->type->initialise && (is_fitted = config->type->initialise(t, err)) < 0)
		return -1;
	config->job.is_fitted = is_fitted;
	if (is_fitted && !o->validation)
		return 0;
	config->job.is_grouped =
	    (t->profile.flags & PS_PROFILE_GROUPED || ps_loss_is_ranking(config->loss)) &&
	    !o->no_shuffle && !ps_inputs_are_followed(t->inputs);
	config->job.weight_unit = unit == 1 ? 0 : unit;
	t->may_run_trials = t->is_small && !o->init;
	return 0;
}

static int
lead(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_model_config *config = &t->model.config;

	config->job = (struct ps_job_config){ .weight_unit = config->job.weight_unit };
	if (config->type->configure && config->type->configure(t, config, err) < 0)
		return -1;
	if (config->loss)
		apply_tuning(config, t->options);
	if (apply_bounds(config, t->options->bounds, err) < 0 ||
	    (config->loss && ps_solver_check_loss(config->solver, config->loss, err) < 0) ||
	    prepare_tables(t, err) < 0)
		return -1;
	return t->profile.rows > 0 ? plan_job(t, config, err) : 0;
}

/* Under --init only the leader has read the config.  Return 1 if the model scans the inputs. */
static int
share_config(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	struct ps_buffer mine = { 0 };
	struct ps_bytes first;
	int found = 0;

	if (t->leads_set_up && config->type->scan_inputs)
		found = ps_config_encode(config, &mine, err);
	first = ps_buffer_bytes(&mine);
	if (found == 0)
		found = gather_first(t, mine.size ? &first : NULL, &first, err);
	ps_buffer_free(&mine);
	if (found <= 0)
		return found;
	if ((!t->leads_set_up && ps_config_decode(config, first, err) < 0) ||
	    ps_inputs_set_schema(t->inputs, config->schema, true, err) < 0)
		return -1;
	if (!t->leads_set_up) /* what was gathered lasts only until the next call */
		config->schema = ps_inputs_encoded_schema(t->inputs);
	return 1;
}

static int
scan_inputs(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	int scans =
	    t->options->init ? share_config(t, config, err) : config->type->scan_inputs != NULL;

	return scans > 0 ? config->type->scan_inputs(t, err) : scans;
}

int
ps_trainer_prepare(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	struct ps_model_config *config = &t->model.config;
	bool failed;

	if (ps_trainer_join(t, err) < 0)
		return -1;
	if (ps_job_info(t->client)->started)
		return ps_input_check_late(t, err);
	t->is_in_set_up = true;
	t->leads_set_up = ps_job_info(t->client)->leader;
	failed = ps_input_check_agree(t, err) < 0 ||
	         (o->init && t->leads_set_up &&
	          (ps_model_open(&t->init, o->init, err) < 0 ||
	           read_config(o, t->init, config, err) < 0)) ||
	         (o->init ? extend_config : create_config)(t, config, err) < 0 ||
	         (t->leads_set_up && lead(t, err) < 0) || scan_inputs(t, config, err) < 0;
	return failed ? -1 : 0;
}

void
ps_trainer_free_set_up(struct ps_trainer *t)
{
	ps_model_reader_free(t->init);
	t->init = NULL;
	ps_input_profile_free(&t->profile);
	ps_sparse_free(&t->sample);
	ps_buffer_free(&t->scales);
}

int
ps_trainer_start(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	const struct ps_train_options *o = t->options;
	struct ps_bytes encoded;

	if (t->leads_set_up && ps_config_encode(config, &t->encoded_config, err) < 0)
		return -1;
	ps_trainer_free_set_up(t);
	if (t->is_in_set_up &&
	    ps_job_start(t->client, ps_buffer_bytes(&t->encoded_config), err) < 0)
		return -1;
	encoded = ps_job_info(t->client)->model_config;
	ps_buffer_set(&t->encoded_config, encoded.data, encoded.size);
	if (t->encoded_config.failed)
		return ps_fail_memory(err);
	if (ps_model_spec_read(&t->model, ps_buffer_bytes(&t->encoded_config), err) < 0 ||
	    ps_inputs_set_schema(t->inputs, config->schema, o->init != NULL, err) < 0 ||
	    (config->schema.size && ps_inputs_infer_schema(t->inputs, err) < 0) ||
	    ps_model_spec_open_tables(&t->model, t->client, err) < 0)
		return -1;
	if (!config->loss)
		ps_inputs_ignore_labels(t->inputs);
	t->setup_seconds = ps_trainer_seconds(t);
	t->passes = o->has_default_passes && config->job.passes ? config->job.passes : o->passes;
	t->algorithm = algorithm_of(config);
	t->lane_size = t->algorithm->lane_size;
	return t->algorithm->start ? t->algorithm->start(t, err) : 0;
}
