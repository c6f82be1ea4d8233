#include "learn/eval/dump.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/values.h"
#include "data/key-names.h"
#include "learn/core/model-spec.h"
#include "learn/core/scales.h"
#include "store/rule/rule.h"

struct listing {
	const struct ps_dump_options *options;
	FILE *out;
	struct ps_model_spec blueprint;
	struct ps_schema schema;
	struct ps_key_names names;
	struct ps_table_spec spec;
	bool by_feature;
};

static void
print_float(FILE *out, const char *before, float value)
{
	char text[PS_NUMBER_SIZE];

	fputs(before, out);
	fwrite(text, 1, ps_format_float(text, value), out);
}

static void
print_name(const struct listing *l, uint64_t key, const struct ps_scale *scale)
{
	const struct ps_column *column = ps_schema_find(&l->schema, key);
	double offset = column ? column->offset : 0;
	bool is_log = scale->flags & PS_SCALE_LOG;
	char text[PS_NUMBER_SIZE];

	putc('\t', l->out);
	ps_key_names_print(&l->names, &l->schema, key, l->out);
	if (!is_log && scale->centre == 0 && scale->spread == 1 && offset == 0)
		return;
	fputs(is_log ? "\t(log1p(x" : "\t(x", l->out);
	if (offset != 0) {
		ps_format_double(text, offset);
		fprintf(l->out, " - %s", text);
	}
	print_float(l->out, is_log ? ") - " : " - ", scale->centre);
	print_float(l->out, ") / ", scale->spread);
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
print_row(const struct listing *l, uint64_t key, const float *state, const float *weights)
{
	struct ps_scale scale = { .spread = 1 };
	char text[PS_NUMBER_SIZE];
	float divisor = 1;

	if (l->by_feature && ps_scales_find(l->blueprint.notes.scales, ps_position(key), &scale) &&
	    !ps_schema_find(&l->schema, key) && scale.centre == 0) {
		divisor = scale.spread;
		scale.spread = 1;
	}
	fputs(l->spec.name, l->out);
	putc('\t', l->out);
	fwrite(text, 1, ps_format_u64(text, key), l->out);
	for (uint32_t k = 0; k < ps_spec_values(&l->spec); k++) {
		putc(k ? ' ' : '\t', l->out);
		fwrite(text, 1, format_weight(text, l->spec.rule, state, weights, k, divisor),
		       l->out);
	}
	if (l->by_feature && l->options->named)
		print_name(l, key, &scale);
	putc('\n', l->out);
}

static int
list_table(struct listing *l, struct ps_model_reader *model, float *weights, struct ps_error *err)
{
	size_t state_width = ps_state_width(&l->spec);
	const uint64_t *keys;
	const float *states;
	int64_t count;

	l->by_feature = false;
	for (size_t t = 0; t < l->blueprint.table_count; t++)
		if (strcmp(l->blueprint.shapes[t].name, l->spec.name) == 0)
			l->by_feature = l->blueprint.shapes[t].by_feature;
	while ((count = ps_model_next_rows(model, &keys, &states, err)) > 0) {
		for (size_t i = 0; i < (size_t)count; i++) {
			ps_state_weights(&l->spec, states + i * state_width, 1, weights);
			print_row(l, keys[i], states + i * state_width, weights);
		}
		if (ferror(l->out))
			return ps_fail_errno(err, "writing the model as text");
	}
	return count < 0 ? -1 : 0;
}

/* Bare tables need no notes, unless their keys are to be named. */
static int
read_notes(struct listing *l, struct ps_bytes notes, struct ps_error *err)
{
	struct ps_inputs *inputs = l->options->inputs;

	if (notes.size == 0 && !l->options->named)
		return 0;
	if (ps_model_spec_read(&l->blueprint, notes, err) < 0 ||
	    ps_schema_decode(&l->schema, l->blueprint.notes.schema, err) < 0)
		return -1;
	if (inputs && ps_inputs_set_schema(inputs, l->blueprint.notes.schema, true, err) < 0)
		return -1;
	return inputs ? ps_key_names_collect(&l->names, inputs, err) : 0;
}

int
ps_dump_model(struct ps_model_reader *model, const struct ps_dump_options *options, FILE *out,
              struct ps_error *err)
{
	struct listing l = { .options = options, .out = out };
	int status = read_notes(&l, ps_model_reader_config(model), err);

	while (status >= 0 && (status = ps_model_next_table(model, &l.spec, err)) > 0) {
		float *weights = calloc(l.spec.width, sizeof *weights);

		status = weights ? list_table(&l, model, weights, err) : ps_fail_memory(err);
		free(weights);
	}
	ps_schema_free(&l.schema);
	ps_key_names_free(&l.names);
	return status;
}
