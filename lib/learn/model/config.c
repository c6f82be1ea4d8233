/* A model's config as bytes; formats/model-config.md specifies them. */
#include <math.h>

#include "base/util.h"
#include "learn/core/scales.h"
#include "learn/model/registry.h"

enum {
	VERSION = 1,
	NAME_SIZE = 64
};

enum tag {
	TAG_MODEL = 1,
	TAG_LOSS,
	TAG_CLASSES,
	TAG_SOLVER,
	TAG_NO_BIAS,
	TAG_WORDS,
	TAG_SCHEMA,
	TAG_SCALES,
	TAG_LIMIT = PS_LAST_OWN_TAG + 1,
	TAG_ROW_LIMIT,
	FIRST_OPTIONAL_TAG = 0x8000, /* a reader may skip these, but must understand those below */
	TAG_BOUNDS,
	TAG_JOB,
	TAG_GRADIENT_UNIT,
	TAG_CURVATURE,
	TAG_END
};

/* Append the field's value, and return whether the config has that field at all. */
static bool
encode_field(const struct ps_model_config *config, uint32_t tag, struct ps_buffer *out)
{
	const struct ps_job_config *job = &config->job;
	const struct ps_config_field *const *own = config->type->fields;

	if (!config->solver && tag >= TAG_LOSS && tag <= TAG_WORDS)
		return false;
	switch (tag) {
	case TAG_MODEL:
		ps_put_text(out, config->type->name);
		return true;
	case TAG_LOSS:
		ps_put_text(out, config->loss->name);
		return true;
	case TAG_CLASSES:
	case TAG_WORDS:
		return ps_classes_encode(&config->classes, tag == TAG_WORDS, out) > 0;
	case TAG_SOLVER:
		ps_put_text(out, config->solver->name);
		ps_put_f32(out, config->tuning.rate);
		ps_put_f32(out, config->tuning.l1);
		ps_put_f32(out, config->tuning.l2);
		return true;
	case TAG_NO_BIAS:
		return !config->has_bias;
	case TAG_SCHEMA:
		ps_put(out, config->schema.data, config->schema.size);
		return config->schema.size > 0;
	case TAG_SCALES:
		ps_put(out, config->scales.data, config->scales.size);
		return config->scales.size > 0;
	case TAG_LIMIT:
		ps_put_f32(out, config->limit);
		return config->limit > 0;
	case TAG_ROW_LIMIT:
		ps_put_f32(out, config->row_limit);
		return config->row_limit > 0;
	case TAG_BOUNDS:
		ps_bounds_put(out, config->bounds);
		return ps_is_bounded(config->bounds);
	case TAG_JOB:
		ps_put_u32(out, job->passes);
		ps_put_u8(out, job->is_fitted);
		ps_put_u8(out, job->is_grouped);
		ps_put_f32(out, job->weight_unit);
		return job->passes || job->is_fitted || job->is_grouped || job->weight_unit != 0;
	case TAG_GRADIENT_UNIT:
		ps_put_f32(out, config->gradient_unit);
		return config->gradient_unit > 0;
	case TAG_CURVATURE:
		ps_put_f32(out, config->curvature);
		return config->curvature > 0;
	default:
		for (size_t i = 0; i < PS_MAX_OWN_PARTS; i++)
			if (own[i] && own[i]->tag == tag) {
				own[i]->encode(config, out);
				return true;
			}
		return false;
	}
}

int
ps_config_encode(const struct ps_model_config *config, struct ps_buffer *out, struct ps_error *err)
{
	struct ps_buffer field = { 0 };

	ps_put_u32(out, VERSION);
	for (uint32_t tag = TAG_MODEL; tag < TAG_END;
	     tag = tag == TAG_ROW_LIMIT ? TAG_BOUNDS : tag + 1) {
		ps_buffer_clear(&field);
		if (!encode_field(config, tag, &field))
			continue;
		ps_put_u32(out, tag);
		ps_put_blob(out, field.data, field.size);
		out->failed |= field.failed;
	}
	ps_buffer_free(&field);
	return out->failed ? ps_fail_memory(err) : 0;
}

static float
get_positive(struct ps_bytes *in)
{
	float value = ps_get_f32(in);

	in->failed |= !(value > 0 && isfinite(value));
	return value;
}

static void
get_job(struct ps_bytes *in, struct ps_job_config *job)
{
	job->passes = ps_get_u32(in);
	job->is_fitted = ps_get_u8(in);
	job->is_grouped = ps_get_u8(in);
	job->weight_unit = ps_get_f32(in);
	in->failed |= !(job->weight_unit >= 0 && isfinite(job->weight_unit));
}

static int
fail_damaged(struct ps_error *err)
{
	return ps_fail(err, "the model's config is damaged");
}

/* Return false for a tag or a name that this version does not know. */
static bool
decode_field(struct ps_model_config *config, uint32_t tag, struct ps_bytes *in,
             char name[NAME_SIZE])
{
	if (tag == TAG_MODEL || tag == TAG_LOSS || tag == TAG_SOLVER)
		ps_get_text(in, name, NAME_SIZE);
	if (in->failed)
		return true;
	switch (tag) {
	case TAG_MODEL:
		config->type = ps_model_type_named(name);
		return config->type != NULL;
	case TAG_LOSS:
		config->loss = ps_loss_named(name);
		return config->loss != NULL;
	case TAG_CLASSES:
	case TAG_WORDS:
		ps_classes_decode(&config->classes, tag == TAG_WORDS, in);
		return true;
	case TAG_SOLVER:
		config->solver = ps_solver_named(name);
		config->tuning.rate = ps_get_f32(in);
		config->tuning.l1 = ps_get_f32(in);
		config->tuning.l2 = ps_get_f32(in);
		return config->solver != NULL;
	case TAG_BOUNDS:
		config->bounds = ps_bounds_get(in);
		return true;
	case TAG_LIMIT:
		config->limit = get_positive(in);
		return true;
	case TAG_ROW_LIMIT:
		config->row_limit = get_positive(in);
		return true;
	case TAG_GRADIENT_UNIT:
		config->gradient_unit = get_positive(in);
		return true;
	case TAG_CURVATURE:
		config->curvature = get_positive(in);
		return true;
	case TAG_JOB:
		get_job(in, &config->job);
		return true;
	case TAG_NO_BIAS:
		config->has_bias = false;
		return true;
	case TAG_SCHEMA:
	case TAG_SCALES:
		*(tag == TAG_SCHEMA ? &config->schema : &config->scales) = *in;
		in->at = in->size;
		return true;
	default:
		in->at = in->size;
		return tag >= FIRST_OPTIONAL_TAG;
	}
}

/* The model's own fields come in the order in which it lists them; *count have come. */
static bool
decode_own_field(struct ps_model_config *config, size_t *count, uint32_t tag, struct ps_bytes *in)
{
	const struct ps_config_field *field =
	    config->type && *count < PS_MAX_OWN_PARTS ? config->type->fields[(*count)++] : NULL;

	in->failed |= !field || field->tag != tag;
	return in->failed || field->decode(config, in);
}

static bool
is_valid_training(const struct ps_model_config *config)
{
	const struct ps_tuning *t = &config->tuning;
	unsigned traits = config->type->traits;

	if (!(traits & PS_HAS_LOSS))
		return !config->solver && !config->loss && !config->classes.count &&
		       !config->scales.size;
	if (!config->loss || !config->solver || !ps_scales_are_valid(config->scales) ||
	    (ps_config_is_fullbatch(config) && !(traits & PS_TAKES_FULLBATCH)) ||
	    (!config->has_bias && !(traits & PS_TAKES_NO_BIAS)))
		return false;
	if (!(t->rate > 0 && t->l1 >= 0 && t->l2 >= 0 && isfinite(t->rate + t->l1 + t->l2)))
		return false;
	if (ps_loss_is_ranking(config->loss))
		return config->classes.count <= 1 && !config->has_bias && traits & PS_TAKES_RANKING;
	if (config->loss->target == PS_TARGET_ANY_CLASSES)
		return config->classes.count >= 2 && traits & PS_TAKES_SOFTMAX;
	return config->classes.count == (config->loss->target == PS_TARGET_NUMBER ? 0 : 2);
}

static bool
is_valid(const struct ps_model_config *config, size_t own_fields)
{
	const struct ps_model_type *type = config->type;

	return type && (own_fields == PS_MAX_OWN_PARTS || !type->fields[own_fields]) &&
	       is_valid_training(config) && (!type->is_valid || type->is_valid(config));
}

int
ps_config_decode(struct ps_model_config *config, struct ps_bytes in, struct ps_error *err)
{
	uint32_t version = ps_get_u32(&in), previous = 0;
	size_t own_fields = 0;

	if (in.size == 0)
		return ps_fail(err, "these are bare tables, with no model config to say how they "
		                    "predict; ps-worker writes a model that has one");
	if (!in.failed && version != VERSION)
		return ps_fail(err, "the model's config has version %u; this program reads %d",
		               version, VERSION);
	*config = (struct ps_model_config){ .has_bias = true };
	while (!in.failed && in.at < in.size) {
		uint32_t tag = ps_get_u32(&in);
		struct ps_bytes field = ps_get_blob(&in);
		bool is_own = tag >= PS_FIRST_OWN_TAG && tag <= PS_LAST_OWN_TAG;
		char name[NAME_SIZE] = "";

		if (in.failed || tag <= previous)
			return fail_damaged(err);
		if (!(is_own ? decode_own_field(config, &own_fields, tag, &field)
		             : decode_field(config, tag, &field, name)))
			return ps_fail(
			    err,
			    "the model needs a later version of this program, for field %u%s%s",
			    tag, name[0] ? ": " : "", name);
		if (!ps_bytes_done(&field))
			return fail_damaged(err);
		previous = tag;
	}
	return !in.failed && is_valid(config, own_fields) ? 0 : fail_damaged(err);
}

int
ps_model_spec_read(struct ps_model_spec *model, struct ps_bytes config, struct ps_error *err)
{
	if (ps_config_decode(&model->config, config, err) < 0)
		return -1;
	model->table_count = model->config.type->tables(&model->config, model->shapes);
	return 0;
}

bool
ps_model_has_table(struct ps_bytes config, const char *table)
{
	struct ps_model_spec model;
	struct ps_error ignored;
	const char *own;

	if (ps_model_spec_read(&model, config, &ignored) < 0)
		return false;
	own = model.config.type->work_prefix;
	return ps_model_spec_find(&model, table) < model.table_count ||
	       ps_skip_prefix(table, "solver/") || (own && ps_skip_prefix(table, own));
}
