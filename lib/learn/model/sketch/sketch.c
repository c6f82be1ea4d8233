/* The sketch as a kind of model: its tables, its options and its limits. */
#include "learn/model/sketch/sketch.h"

#include "io/source.h"
#include "learn/step/trainer.h"

static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	uint32_t top_width = config->schema.size ? PS_NAME_FLOATS : 1;

	shapes[PS_SKETCH_COUNTS] =
	    (struct ps_table_shape){ "counts", PS_SKETCH_ROW_FLOATS, .rule = "count" };
	shapes[PS_SKETCH_TOP] =
	    (struct ps_table_shape){ "top", top_width, .by_feature = true, .rule = "name" };
	return PS_SKETCH_TABLES;
}

#define OPTION(field)                                                                              \
	PS_OPTION(struct ps_sketch, field, u32), .least = 1, .agreement = PS_AGREE_ALWAYS

static const struct ps_option rows[] = {
	{ "--width", "N", "counters in each line", OPTION(width), .initial = "65536" },
	{ "--depth", "N", "lines", OPTION(depth), .most = PS_SKETCH_MAX_DEPTH, .initial = "5" },
	{ 0 },
};

static const struct ps_model_options options = { rows, sizeof(struct ps_sketch) };

static int
check_options(const struct ps_train_options *o, const struct ps_model_config *config,
              struct ps_error *err)
{
	(void)config;
	return o->passes > 1 ? ps_fail_usage(err, "--passes does not apply to --model sketch") : 0;
}

static void
encode(const struct ps_model_config *config, struct ps_buffer *out)
{
	ps_put_u32(out, ps_sketch_of(config)->width);
	ps_put_u32(out, ps_sketch_of(config)->depth);
	ps_put_u64(out, ps_sketch_of(config)->seed);
}

static bool
decode(struct ps_model_config *config, struct ps_bytes *in)
{
	struct ps_sketch *sketch = ps_sketch_of(config);

	sketch->width = ps_get_u32(in);
	sketch->depth = ps_get_u32(in);
	sketch->seed = ps_get_u64(in);
	in->failed |=
	    sketch->width == 0 || sketch->depth == 0 || sketch->depth > PS_SKETCH_MAX_DEPTH;
	return true;
}

static const struct ps_config_field field = { 9, encode, decode };

static int
configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	const struct ps_sketch *given = ps_own_options(o, &options);
	struct ps_sketch *sketch = ps_sketch_of(config);
	uint32_t lanes = ps_job_info(t->client)->lanes;

	if (lanes > PS_COUNTER_ADDENDS && o->staleness == 0)
		return ps_fail_usage(err,
		                     "the counts of %u lanes cannot be summed exactly; add "
		                     "--staleness 1, which gives the same sketch",
		                     lanes);
	if (!o->init)
		*sketch = (struct ps_sketch){ given->width, given->depth, o->seed };
	if ((ps_option_given(o->groups, "--width") && given->width != sketch->width) ||
	    (ps_option_given(o->groups, "--depth") && given->depth != sketch->depth) ||
	    (o->seed && o->seed != sketch->seed))
		return ps_fail_usage(err,
		                     "%s has --width %u --depth %u --seed %llu, which must stay",
		                     ps_path_name(o->init), sketch->width, sketch->depth,
		                     (unsigned long long)sketch->seed);
	return 0;
}

const struct ps_model_type ps_sketch_model = {
	.name = "sketch",
	.options = { &options },
	.check_options = check_options,
	.fields = { &field },
	.tables = tables,
	.configure = configure,
	.algorithm = &ps_sketch_algorithm,
	.infer = ps_sketch_infer,
	.predict = ps_sketch_predict,
	.print_prediction = ps_sketch_print_prediction,
	.predicts_by_name = true,
	.print_figures = ps_sketch_print_figures,
	.print_top = ps_sketch_print_top,
};
