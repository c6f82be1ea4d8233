/* The sketch as a kind of model: its tables, its options and its limits. */
#include "learn/model/sketch/sketch.h"

#include "io/source.h"
#include "learn/step/lane.h"

static size_t
tables(const struct ps_model_config *notes, struct ps_table_shape *shapes)
{
	shapes[PS_SKETCH_COUNTS] = (struct ps_table_shape){ .name = "counts",
		                                            .width = PS_SKETCH_ROW_FLOATS,
		                                            .rule = "count" };
	shapes[PS_SKETCH_TOP] =
	    (struct ps_table_shape){ .name = "top",
		                     .width = notes->schema.size ? PS_NAME_FLOATS : 1,
		                     .by_feature = true,
		                     .rule = "name" };
	return PS_SKETCH_TABLES;
}

const struct ps_model_type ps_sketch_model = { .name = "sketch", .tables = tables };

const char *
ps_option_for_gradients(const struct ps_train_options *o)
{
	const struct {
		bool given;
		const char *name;
	} options[] = {
		{ o->loss, "--loss" },
		{ o->classes.count, "--classes" },
		{ o->solver, "--solver" },
		{ !isnan(o->tuning.rate), "--rate" },
		{ !isnan(o->tuning.l1), "--l1" },
		{ !isnan(o->tuning.l2), "--l2" },
		{ o->no_bias, "--no-bias" },
		{ o->no_scaling, "--no-scaling" },
		{ o->shuffle, "--shuffle" },
		{ o->validation, "--validate" },
		{ o->filters & PS_FILTERS_LOSSY_PUSH, "a filter that rounds or holds back pushes" },
	};

	for (size_t i = 0; i < sizeof options / sizeof *options; i++)
		if (options[i].given)
			return options[i].name;
	return NULL;
}

int
ps_sketch_check_options(const struct ps_train_options *o, const struct ps_model_type *learner,
                        struct ps_error *err)
{
	const char *misfit = o->passes > 1 ? "--passes" : ps_option_for_gradients(o);

	if (learner == &ps_sketch_model)
		return misfit ? ps_fail_usage(err, "%s does not apply to a sketch", misfit) : 0;
	if (o->width || o->depth)
		return ps_fail_usage(err, "%s applies only to --model sketch",
		                     o->width ? "--width" : "--depth");
	return 0;
}

int
ps_sketch_settle(struct ps_trainer *t, struct ps_sketch *sketch, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	uint32_t lanes = ps_job_info(t->client)->lanes;

	if (lanes > PS_COUNTER_ADDENDS && o->staleness == 0)
		return ps_fail_usage(err,
		                     "the counts of %u lanes cannot be summed exactly; add "
		                     "--staleness 1, which gives the same sketch",
		                     lanes);
	if (!o->init)
		*sketch = (struct ps_sketch){ .width = o->width ? o->width : PS_SKETCH_WIDTH,
			                      .depth = o->depth ? o->depth : PS_SKETCH_DEPTH,
			                      .seed = o->seed };
	if ((o->width && o->width != sketch->width) || (o->depth && o->depth != sketch->depth) ||
	    (o->seed && o->seed != sketch->seed))
		return ps_fail_usage(err,
		                     "%s has --width %u --depth %u --seed %llu, which must stay",
		                     ps_path_name(o->init), sketch->width, sketch->depth,
		                     (unsigned long long)sketch->seed);
	return 0;
}

int
ps_sketch_check_total(struct ps_trainer *t, double added, struct ps_error *err)
{
	int table = t->blueprint.tables[PS_SKETCH_COUNTS];
	float row[PS_SKETCH_ROW_FLOATS];
	uint64_t key = 0;

	if (ps_wait(t->client, ps_pull(t->client, table, &key, 1, row, err), err) < 0)
		return -1;
	if (added >= (double)PS_SKETCH_MOST || ps_counter_get(row) >= PS_SKETCH_MOST)
		return ps_fail(err,
		               "the counts add up to 2^53 or more, which a sketch cannot hold");
	return 0;
}
