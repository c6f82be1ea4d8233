#include "learn/importance/sample.h"

#include <stdlib.h>

#include "data/feature/cell.h"

struct sampler {
	struct ps_sample *sample;
	uint64_t random, threshold; /* of the priorities that are taken */
	bool *is_crossed;           /* by field */
	struct ps_buffer room;
};

const char *
ps_sample_name(const struct ps_sample *s, uint64_t key)
{
	uint64_t offset = ps_map_get(&s->name_offsets, ps_position(key));

	return offset ? (const char *)s->names.data + offset - 1 : "";
}

/* A name is a cell as its file wrote it, and a cross hashes the canonical spelling.  The key shows
 * which dialect gives that. */
static int
respell(struct sampler *sampler, const struct ps_sampled_entry *entry, struct ps_str *name,
        struct ps_error *err)
{
	const struct ps_schema *schema = sampler->sample->schema;
	const struct ps_column *column = &schema->columns[entry->field];

	for (int decimals = 0; decimals <= PS_DECIMAL_COMMA; decimals++)
		for (int order = 0; order <= PS_MONTH_FIRST; order++) {
			const struct ps_dialect dialect = { .decimals = decimals,
				                            .day_order = order };
			struct ps_str text = *name;

			if (!schema->is_v1 &&
			    ps_normalise_cell(&text, &dialect, &sampler->room, err) < 0)
				return -1;
			if (ps_hash(text.text, ps_str_size(text), column->key) == entry->key) {
				*name = text;
				return 0;
			}
		}
	return ps_fail(err,
	               "--importance needs the values of the crossed column \"%s\"; give the text, "
	               "or convert it without --no-names",
	               column->name);
}

static int
keep_name(struct sampler *sampler, const struct ps_sampled_entry *entry, const char *text,
          struct ps_error *err)
{
	struct ps_sample *s = sampler->sample;
	uint64_t position = ps_position(entry->key);
	struct ps_str name = ps_str_of(text);

	if (ps_map_get(&s->name_offsets, position))
		return 0;
	if (s->schema->fields > 0 && respell(sampler, entry, &name, err) < 0)
		return -1;
	if (ps_map_put(&s->name_offsets, position, s->names.size + 1) < 0)
		return ps_fail_memory(err);
	ps_put(&s->names, name.text, ps_str_size(name));
	ps_put_u8(&s->names, 0);
	return s->names.failed ? ps_fail_memory(err) : 0;
}

static int
add_entries(struct sampler *sampler, const struct ps_block *block, uint32_t row,
            struct ps_error *err)
{
	struct ps_sample *s = sampler->sample;
	size_t fields = s->schema->fields;

	for (uint32_t i = block->starts[row]; i < block->starts[row + 1]; i++) {
		struct ps_sampled_entry *entry = &s->entries[s->entry_count++];
		uint32_t index = ps_block_index(block, i);

		*entry = (struct ps_sampled_entry){ ps_key(block->positions[index]),
			                            ps_block_value(block, i),
			                            .field = block->fields ? block->fields[i] : 0 };
		if (fields > 0 && entry->field >= fields)
			return ps_fail(err, "damaged: an entry's field is not in the schema");
		if ((fields > 0 ? sampler->is_crossed[entry->field]
		                : block->names.offsets != NULL) &&
		    keep_name(sampler, entry, ps_string_at(block->names, index), err) < 0)
			return -1;
	}
	return 0;
}

/* Drop about a quarter of the rows, and take that many fewer from now on. */
static void
thin_out(struct sampler *sampler)
{
	struct ps_sample *s = sampler->sample;
	size_t count = s->row_count;

	sampler->threshold = sampler->threshold / 4 * 3;
	s->row_count = s->entry_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct ps_sampled_row row = s->rows[i];

		if (row.priority >= sampler->threshold)
			continue;
		memmove(s->entries + s->entry_count, s->entries + row.first,
		        row.count * sizeof *s->entries);
		row.first = (uint32_t)s->entry_count;
		s->entry_count += row.count;
		s->rows[s->row_count++] = row;
	}
}

static int
offer_row(struct sampler *sampler, const struct ps_batch_task *task, uint32_t r,
          struct ps_error *err)
{
	const struct ps_block *block = &task->batch->block;
	struct ps_sample *s = sampler->sample;
	struct ps_sampled_row row = { .priority = ps_random(&sampler->random),
		                      .count = block->starts[r + 1] - block->starts[r],
		                      .target = task->inference.work.targets[r],
		                      .weight = ps_block_weight(block, r),
		                      .origin = task->batch->origins[r] };

	s->all_rows++;
	while (row.priority < sampler->threshold &&
	       (s->row_count == PS_SAMPLED_ROWS || s->entry_count + row.count > PS_SAMPLED_ENTRIES))
		thin_out(sampler);
	if (row.priority >= sampler->threshold)
		return 0;
	row.first = (uint32_t)s->entry_count;
	s->rows[s->row_count++] = row;
	if (add_entries(sampler, block, r, err) < 0)
		return ps_inputs_fail_at(task->evaluation->inputs, &row.origin, err);
	return 0;
}

static int
find_targets(struct ps_batch_task *task, struct ps_error *err)
{
	struct ps_workspace *work = &task->inference.work;

	work->allows_unknown = true;
	if (ps_workspace_prepare(work, &task->evaluation->scorer.model, &task->batch->block, err) <
	    0)
		return -1;
	return ps_workspace_set_targets(work, err);
}

static int
offer_rows(const struct ps_batch_task *task, void *context, struct ps_error *err)
{
	const struct ps_block *block = &task->batch->block;
	struct sampler *sampler = context;

	for (uint32_t r = 0; r < block->rows; r++)
		if (!ps_note_if_unknown(&sampler->sample->unknown, task, r) &&
		    ps_block_weight(block, r) > 0 && offer_row(sampler, task, r, err) < 0)
			return -1;
	return 0;
}

static int
compare_priorities(const void *a, const void *b)
{
	uint64_t x = ((const struct ps_sampled_row *)a)->priority;
	uint64_t y = ((const struct ps_sampled_row *)b)->priority;

	return (x > y) - (x < y);
}

/* Return whether any are. */
static bool
mark_crossed(const struct ps_schema *schema, bool *is_crossed)
{
	bool any = false;

	for (size_t field = 0; field < schema->fields; field++)
		for (uint32_t i = 0; i < schema->columns[field].member_count; i++)
			any = is_crossed[schema->columns[field].members[i]] = true;
	return any;
}

int
ps_sample_take(struct ps_sample *s, struct ps_evaluation *e, struct ps_error *err)
{
	struct ps_batch_visitor visitor = { .result_size = 1,
		                            .work = find_targets,
		                            .finish = offer_rows };
	struct sampler sampler = { s, .threshold = UINT64_MAX };
	int status;

	s->schema = ps_inputs_schema(e->inputs);
	/* Room that is never touched costs nothing. */
	s->rows = malloc(PS_SAMPLED_ROWS * sizeof *s->rows);
	s->entries = malloc(PS_SAMPLED_ENTRIES * sizeof *s->entries);
	if (!s->rows || !s->entries ||
	    !(sampler.is_crossed = calloc(s->schema->fields + 1, sizeof(bool))))
		return ps_fail_memory(err);
	if (mark_crossed(s->schema, sampler.is_crossed) || s->schema->fields == 0)
		visitor.wants = PS_WANT_NAMES;
	status = ps_evaluation_scan(e, &visitor, &sampler, err);
	free(sampler.is_crossed);
	ps_buffer_free(&sampler.room);
	if (status < 0)
		return -1;
	if (s->all_rows == 0 && s->unknown.count > 0)
		return ps_refuse_unknown(&s->unknown, e, err);
	if (s->row_count < 2)
		return ps_fail(err, "%s: --importance needs two or more rows with a weight above 0",
		               ps_inputs_name(e->inputs));
	if (s->entry_count == 0)
		return ps_fail(err, "%s: the rows have no features", ps_inputs_name(e->inputs));
	qsort(s->rows, s->row_count, sizeof *s->rows, compare_priorities);
	return 0;
}

void
ps_sample_free(struct ps_sample *s)
{
	for (size_t i = 0; i < s->column_count; i++)
		free(s->columns[i]);
	free((void *)s->columns);
	free(s->crosses);
	free(s->rows);
	free(s->entries);
	ps_map_free(&s->name_offsets);
	ps_buffer_free(&s->names);
}
