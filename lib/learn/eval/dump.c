/* A model as text: table, key and weights. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/values.h"
#include "data/print.h"
#include "learn/core/scales.h"
#include "learn/eval/eval.h"
#include "learn/model/registry.h"
#include "store/rule/rule.h"

struct dump {
	const struct ps_dump_options *options;
	FILE *out;
	struct ps_model_spec model;
	struct ps_schema schema;
	struct ps_key_names names;
	struct ps_table_spec spec;
	bool by_feature;
};

static void
print_name(const struct dump *d, uint64_t key, const struct ps_scale *scale)
{
	const struct ps_column *column = ps_schema_find(&d->schema, key);
	double offset = column ? column->offset : 0;
	bool is_log = scale->flags & PS_SCALE_LOG;
	char text[PS_NUMBER_SIZE], centre[PS_NUMBER_SIZE], spread[PS_NUMBER_SIZE];

	putc('\t', d->out);
	ps_key_names_print(&d->names, &d->schema, key, d->out);
	if (!is_log && scale->centre == 0 && scale->spread == 1 && offset == 0)
		return;
	fputs(is_log ? "\t(log1p(x" : "\t(x", d->out);
	if (offset != 0) {
		ps_format_double(text, offset);
		fprintf(d->out, " - %s", text);
	}
	ps_format_float(centre, scale->centre);
	ps_format_float(spread, scale->spread);
	fprintf(d->out, "%s - %s) / %s", is_log ? ")" : "", centre, spread);
}

/* A topic's counts are whole numbers in its state, which its weights round. */
static size_t
format_weight(char *text, const struct ps_rule *rule, const float *state, const float *weights,
              size_t k, float divisor)
{
	uint32_t count;

	if (rule != &ps_rule_topics)
		return ps_format_value(text, ps_value_get(weights, rule->doubles, k) / divisor,
		                       rule->doubles);
	memcpy(&count, &state[k], sizeof count);
	return ps_format_u64(text, count);
}

/* A weight of an index is put in the input's units; one of a column, or that is centred, is shown
 * with its scale. */
static void
print_row(const struct dump *d, uint64_t key, const float *state, const float *weights)
{
	struct ps_scale scale = { .spread = 1 };
	char text[PS_NUMBER_SIZE];
	float divisor = 1;

	if (d->by_feature && ps_scales_find(d->model.config.scales, ps_position(key), &scale) &&
	    !ps_schema_find(&d->schema, key) && scale.centre == 0) {
		divisor = scale.spread;
		scale.spread = 1;
	}
	fputs(d->spec.name, d->out);
	putc('\t', d->out);
	fwrite(text, 1, ps_format_u64(text, key), d->out);
	for (uint32_t k = 0; k < ps_spec_values(&d->spec); k++) {
		putc(k ? ' ' : '\t', d->out);
		fwrite(text, 1, format_weight(text, d->spec.rule, state, weights, k, divisor),
		       d->out);
	}
	if (d->by_feature && d->options->named)
		print_name(d, key, &scale);
	putc('\n', d->out);
}

static int
list_table(struct dump *d, struct ps_model_reader *model, float *weights, struct ps_error *err)
{
	size_t state_width = ps_state_width(&d->spec),
	       table = ps_model_spec_find(&d->model, d->spec.name);
	const uint64_t *keys;
	const float *states;
	int64_t count;

	d->by_feature = table < d->model.table_count && d->model.shapes[table].by_feature;
	while ((count = ps_model_next_rows(model, &keys, &states, err)) > 0) {
		for (size_t i = 0; i < (size_t)count; i++) {
			ps_state_weights(&d->spec, states + i * state_width, 1, weights);
			print_row(d, keys[i], states + i * state_width, weights);
		}
		if (ferror(d->out))
			return ps_fail_errno(err, "writing the model as text");
	}
	return count < 0 ? -1 : 0;
}

/* Bare tables need no config, unless their keys are to be named. */
static int
read_config(struct dump *d, struct ps_bytes config, struct ps_error *err)
{
	struct ps_inputs *inputs = d->options->inputs;

	if (config.size == 0 && !d->options->named)
		return 0;
	if (ps_model_spec_read(&d->model, config, err) < 0 ||
	    ps_schema_decode(&d->schema, d->model.config.schema, err) < 0)
		return -1;
	if (inputs && ps_inputs_set_schema(inputs, d->model.config.schema, true, err) < 0)
		return -1;
	return inputs ? ps_key_names_collect(&d->names, inputs, err) : 0;
}

int
ps_dump_model(struct ps_model_reader *model, const struct ps_dump_options *options, FILE *out,
              struct ps_error *err)
{
	struct dump d = { .options = options, .out = out };
	int status = read_config(&d, ps_model_reader_config(model), err);

	while (status >= 0 && (status = ps_model_next_table(model, &d.spec, err)) > 0) {
		float *weights = calloc(d.spec.width, sizeof *weights);

		status = weights ? list_table(&d, model, weights, err) : ps_fail_memory(err);
		free(weights);
	}
	ps_schema_free(&d.schema);
	ps_key_names_free(&d.names);
	return status;
}
