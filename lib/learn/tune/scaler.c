/* Choosing the keys' scales from the profile. */
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "client/kv/tables.h"
#include "data/schema/format.h"
#include "learn/core/scales.h"
#include "learn/tune/tune.h"
#include "store/rule/rule.h"

enum {
	MIN_VALUES = 64, /* to replace a scale */
	MIN_MERGE = 4096
};

#define HUGE_VALUE 1024.0
#define TYPICAL_VALUE 4.0
#define FAR 8.0       /* deviations */
#define OUTGROWN 32.0 /* spreads */
#define SKEWED 2.0
#define HEADROOM 4.0 /* of a limit, over the largest value that was seen */

/* A scan that appends to the trainer's scales. */
struct widening {
	struct ps_trainer *trainer;
	size_t sorted; /* the bytes at their start that are in order, and distinct */
};

static float
bounded(double spread)
{
	return (float)fmin(fmax(spread, 0x1p-120), 0x1p126);
}

/* Dividing by it is exact, so weights can be given back in the input's units. */
float
ps_power_of_two(double size)
{
	return bounded(exp2(ceil(log2(size))));
}

static double
largest(struct ps_moments m)
{
	return fmax(fabs(m.least), fabs(m.most));
}

/* A regression stays linear in a column.  One of 0s and 1s is a category already. */
static struct ps_scale
standardise(const struct ps_key_profile *key, const struct ps_model_config *config)
{
	bool has_classes = config->classes.count > 0;
	bool takes_log =
	    has_classes && fabs(key->skew) > SKEWED && largest(key->values) > PS_PLAIN_VALUE;
	struct ps_moments m = takes_log ? key->logarithms : key->values;
	struct ps_scale scale = { .position = key->position, .spread = 1 };
	double spread =
	    config->has_bias && m.most > m.least ? sqrt(m.variance) : ps_root_mean_square(m);

	scale.flags = (has_classes ? PS_SCALE_CLIP : 0) | (takes_log ? PS_SCALE_LOG : 0);
	if (spread > 0 && !(m.least == 0 && m.most == 1)) {
		scale.centre = config->has_bias ? (float)m.mean : 0;
		scale.spread = bounded(spread);
	}
	return scale;
}

/* A key that is no column is only divided, which keeps its zeros.  A word's count is large in a few
 * documents alone, and is best left as it is. */
static struct ps_scale
divide(const struct ps_key_profile *key)
{
	double most = largest(key->values), size = ps_root_mean_square(key->values);

	if (most >= HUGE_VALUE)
		size = fmax(size, most / PS_PLAIN_VALUE);
	else if (most > PS_PLAIN_VALUE &&
	         expm1(ps_root_mean_square(key->logarithms)) < TYPICAL_VALUE)
		size = 1;
	return (struct ps_scale){ key->position, .spread = ps_power_of_two(size) };
}

/* A key of every row, such as a year, that is hard to tell from the bias. */
static bool
is_nearly_constant(const struct ps_trainer *t, const struct ps_key_profile *key)
{
	return !t->profile.shape.width && key->values.count == t->profile.rows &&
	       fabs(key->values.mean) > FAR * sqrt(key->values.variance);
}

/* Whether values far from the rest, or all far from 0, do harm: one pass has no time to make up for
 * them, and a log link raises them to a power. */
static bool
is_sensitive(const struct ps_trainer *t, const struct ps_model_config *config)
{
	return !t->is_small || config->loss->has_log_link;
}

static struct ps_scale
scale_for(const struct ps_trainer *t, const struct ps_key_profile *key,
          const struct ps_model_config *config)
{
	bool is_column = ps_schema_find(ps_inputs_schema(t->inputs), ps_key(key->position));
	struct ps_scale scale = is_column || (is_sensitive(t, config) && is_nearly_constant(t, key))
	                            ? standardise(key, config)
	                            : divide(key);
	double deviation = fmax(key->values.most - scale.centre, scale.centre - key->values.least);
	double headroom = config->loss->has_log_link ? 1 : HEADROOM;

	if (is_sensitive(t, config) && !(scale.flags & PS_SCALE_CLIP))
		scale.limit =
		    ps_power_of_two(fmax(headroom * deviation / scale.spread, PS_PLAIN_VALUE));
	return scale;
}

static void
add(struct ps_trainer *t, struct ps_scale scale)
{
	ps_put(&t->scales, &scale, sizeof scale);
}

/* Of a key's scales, the widest comes first. */
static int
compare_scales(const void *a, const void *b)
{
	const struct ps_scale *x = a, *y = b;

	if (x->position != y->position)
		return x->position < y->position ? -1 : 1;
	return (x->spread < y->spread) - (x->spread > y->spread);
}

/* Leave one scale for each key, in order, and return their bytes. */
static size_t
merge(struct ps_buffer *all)
{
	struct ps_scale *scales = (void *)all->data;
	size_t count = all->size / sizeof *scales, kept = 0;

	if (count > 0)
		qsort(scales, count, sizeof *scales, compare_scales);
	for (size_t i = 0; i < count; i++)
		if (kept == 0 || scales[i].position != scales[kept - 1].position)
			scales[kept++] = scales[i];
	return all->size = kept * sizeof *scales;
}

/* Only maxima are taken, so the result does not depend on who read what. */
static int
widen(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct widening *w = context;
	struct ps_trainer *t = w->trainer;

	for (size_t i = 0; i < rows->entries; i++) {
		struct ps_scale scale = { ps_position(rows->keys[i]), .spread = 1 };
		double size = fabsf(rows->values[i]) / PS_PLAIN_VALUE;

		if (size <= 1)
			continue;
		ps_scales_find(ps_bytes_of(t->scales.data, w->sorted), scale.position, &scale);
		if (size > scale.spread && scale.centre == 0)
			add(t,
			    (struct ps_scale){ scale.position, .spread = ps_power_of_two(size) });
		if (t->scales.size > 2 * w->sorted + MIN_MERGE * sizeof scale)
			w->sorted = merge(&t->scales);
	}
	return ps_job_check(t->client, err);
}

static int
widen_for_all_rows(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	struct widening w = { t, merge(&t->scales) };
	struct ps_scan_options scan = { job->part, job->parts, .visit = widen, .context = &w };
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;

	if (ps_inputs_scan(t->inputs, &scan, err) < 0)
		return -1;
	ps_put(&mine, t->scales.data, merge(&t->scales));
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	while (!all.failed && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);

		ps_put(&t->scales, in.data, in.size - in.size % sizeof(struct ps_scale));
	}
	return 0;
}

/* Where some keys have huge values, so may the many rare ones that the profile missed. */
static bool
may_miss_huge_values(const struct ps_trainer *t)
{
	for (size_t i = 0; !t->is_small && i < t->profile.key_count; i++)
		if (largest(t->profile.keys[i].values) >= HUGE_VALUE)
			return ps_inputs_schema(t->inputs)->fields == 0;
	return false;
}

static int
finish(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	config->scales = ps_bytes_of(t->scales.data, merge(&t->scales));
	return t->scales.failed ? ps_fail_memory(err) : 0;
}

/* A full-batch solver finds the optimum in the input's own units, unless that is a table. */
static bool
wants_scaling(const struct ps_trainer *t, const struct ps_model_config *config)
{
	const struct ps_text_format *format = ps_inputs_schema(t->inputs)->format;

	return config->type->traits & PS_SCALES_VALUES && !t->options->no_scaling &&
	       (!ps_solver_is_fullbatch(t->options->solver) ||
	        (format && format->family == PS_FAMILY_TABLE));
}

/* This leaves the optimum as it is.  Otherwise a full-batch solver lets other weights offset such a
 * key's, and the logarithm of a mean is far off in any row that lacks them. */
static int
centre_nearly_constant(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	for (size_t i = 0; i < t->profile.key_count; i++) {
		const struct ps_key_profile *key = &t->profile.keys[i];

		if (config->has_bias && !t->options->no_scaling && is_nearly_constant(t, key))
			add(t, (struct ps_scale){ key->position, (float)key->values.mean,
			                          .spread = 1 });
	}
	return finish(t, config, err);
}

int
ps_trainer_choose_scales(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	if (!wants_scaling(t, config))
		return config->loss->has_log_link ? centre_nearly_constant(t, config, err) : 0;
	for (size_t i = 0; i < t->profile.key_count; i++)
		add(t, scale_for(t, &t->profile.keys[i], config));
	if ((may_miss_huge_values(t) && widen_for_all_rows(t, err) < 0) ||
	    ps_trainer_choose_row_limit(t, config, err) < 0)
		return -1;
	/* Steps on classes always have a limit, so a pipe that pauses gives what its file would. */
	if (is_sensitive(t, config) || (config->classes.count && !t->options->is_automatic &&
	                                !ps_solver_is_fullbatch(t->options->solver)))
		config->limit = PS_PLAIN_VALUE;
	return finish(t, config, err);
}

/* Set, for each of the profile's keys, whether its weights have ever moved. */
static int
find_learned(struct ps_trainer *t, int table, bool *learned, struct ps_error *err)
{
	const struct ps_input_profile *p = &t->profile;
	struct ps_table_spec spec;
	float *weights, *initial;
	uint64_t *keys;
	int status;

	if (ps_table_describe(t->client, table, &spec, err) < 0)
		return -1;
	keys = calloc(p->key_count + 1, sizeof *keys + spec.width * sizeof *weights);
	if (!keys)
		return ps_fail_memory(err);
	initial = (float *)(keys + p->key_count);
	weights = initial + spec.width;
	for (size_t i = 0; i < p->key_count; i++)
		keys[i] = ps_key(p->keys[i].position);
	status =
	    ps_wait(t->client, ps_pull(t->client, table, keys, p->key_count, weights, err), err);
	for (size_t i = 0; status == 0 && i < p->key_count; i++) {
		ps_initial_weights(&spec, p->keys[i].position, initial);
		for (size_t k = 0; k < spec.width; k++)
			learned[i] |= weights[i * spec.width + k] != initial[k];
	}
	free(keys);
	return status;
}

/* Whether the key's usual values are now far from all that its scale was made for. */
static bool
has_outgrown(const struct ps_scale *scale, const struct ps_key_profile *key)
{
	struct ps_moments m = scale->flags & PS_SCALE_LOG ? key->logarithms : key->values;
	double usual = expm1(ps_root_mean_square(key->logarithms)) + fabsf(scale->centre);

	m.mean -= scale->centre;
	return fmin(ps_root_mean_square(m), usual) > OUTGROWN * scale->spread;
}

static int
reset_key(struct ps_trainer *t, int table, uint64_t position, struct ps_error *err)
{
	uint64_t key = ps_key(position);
	struct ps_table_spec spec;
	int64_t ticket;
	float *state;

	if (ps_table_describe(t->client, table, &spec, err) < 0)
		return -1;
	if (!(state = calloc(ps_state_width(&spec), sizeof *state)))
		return ps_fail_memory(err);
	ps_initial_state(&spec, position, state);
	ticket = ps_put_states(t->client, table, &key, 1, state, err);
	free(state);
	return ps_wait(t->client, ticket, err);
}

int
ps_trainer_extend_scales(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	int table = t->model.tables[ps_model_spec_features(&t->model)], status;
	size_t old = config->scales.size / sizeof(struct ps_scale), at = 0;
	bool *learned;

	if (!wants_scaling(t, config) || t->profile.shape.width)
		return 0;
	ps_buffer_set(&t->scales, config->scales.data, config->scales.size);
	if (t->scales.failed || !(learned = calloc(t->profile.key_count + 1, sizeof *learned)))
		return ps_fail_memory(err);
	status = t->profile.key_count ? find_learned(t, table, learned, err) : 0;
	for (size_t i = 0; status == 0 && i < t->profile.key_count; i++) {
		const struct ps_key_profile *key = &t->profile.keys[i];
		struct ps_scale *scales = (void *)t->scales.data;
		bool has_scale;

		while (at < old && scales[at].position < key->position)
			at++;
		has_scale = at < old && scales[at].position == key->position;
		if (learned[i] && !(has_scale && key->values.count >= MIN_VALUES &&
		                    has_outgrown(&scales[at], key)))
			continue;
		if (has_scale)
			scales[at] = scale_for(t, key, config);
		else
			add(t, scale_for(t, key, config));
		for (size_t k = 0; learned[i] && status == 0 && k < t->model.table_count; k++)
			if (t->model.shapes[k].by_feature)
				status = reset_key(t, t->model.tables[k], key->position, err);
	}
	free(learned);
	return status < 0 ? -1 : finish(t, config, err);
}
