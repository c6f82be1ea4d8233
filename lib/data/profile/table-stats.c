#include "data/profile/table-stats.h"

#include <stdlib.h>

#include "base/thread-pool.h"

enum {
	WAITING_BYTES = 256 << 10
};

int
ps_table_stats_start(struct ps_table_stats *t, const struct ps_schema *schema, bool summarises,
                     struct ps_error *err)
{
	*t = (struct ps_table_stats){ .schema = schema,
		                      .columns = calloc(schema->count + 1, sizeof *t->columns),
		                      .waiting = calloc(schema->count + 1, sizeof *t->waiting) };
	if (!t->columns || !t->waiting ||
	    (summarises && !(t->summaries = calloc(schema->count + 1, sizeof *t->summaries))))
		return ps_fail_memory(err);
	for (size_t i = 0; summarises && i < schema->count; i++)
		ps_column_summary_start(&t->summaries[i], &schema->columns[i], schema->count);
	return 0;
}

void
ps_table_stats_free(struct ps_table_stats *t)
{
	for (size_t i = 0; t->columns && t->waiting && i < t->schema->count; i++) {
		ps_column_stats_free(&t->columns[i]);
		ps_buffer_free(&t->waiting[i]);
		if (t->summaries)
			ps_column_summary_free(&t->summaries[i]);
	}
	free(t->columns);
	free(t->waiting);
	free(t->summaries);
	*t = (struct ps_table_stats){ 0 };
}

static bool
is_wanted(const struct ps_table_stats *t, const struct ps_binding *b)
{
	return b->is_bound &&
	       (t->summaries ? b->kind != PS_IGNORED : t->schema->columns[b->field].is_undecided);
}

void
ps_table_stats_add(struct ps_table_stats *t, const struct ps_binding *b, struct ps_str cell,
                   enum ps_kind type)
{
	if (cell.text == cell.end || !is_wanted(t, b))
		return;
	t->columns[b->field].typed[type]++;
	ps_put_blob(&t->waiting[b->field], cell.text, ps_str_size(cell));
	ps_put_u8(&t->waiting[b->field], '\n');
	t->waiting_bytes += ps_str_size(cell) + 1;
}

int
ps_table_stats_end_row(struct ps_table_stats *t, struct ps_error *err)
{
	t->rows++;
	return t->waiting_bytes < WAITING_BYTES ? 0 : ps_table_stats_flush(t, err);
}

static void
add_column(void *context, size_t column)
{
	struct ps_table_stats *t = context;
	struct ps_buffer *waiting = &t->waiting[column], room = { 0 };
	struct ps_column_stats stats = t->columns[column]; /* its neighbours are other threads' */
	const struct ps_dialect *dialect = &t->file->dialect;
	size_t size = waiting->size;
	struct ps_error ignored;

	if (size > 0)
		ps_put_line_padding(waiting);
	for (struct ps_bytes in = ps_bytes_of(waiting->data, size);
	     !waiting->failed && in.at < size; ps_get_u8(&in)) {
		size_t length = ps_get_u32(&in);
		const char *text = ps_get_array(&in, length, 1);
		struct ps_str cell = { text, text + length };

		if ((t->summaries
		         ? ps_column_summary_add(&t->summaries[column], cell, dialect, &room,
		                                 &ignored)
		         : ps_column_stats_add(&stats, cell, dialect, &room, &ignored)) < 0)
			waiting->failed = true;
	}
	t->columns[column] = stats;
	waiting->size = 0;
	ps_buffer_free(&room);
}

int
ps_table_stats_flush(struct ps_table_stats *t, struct ps_error *err)
{
	if (t->waiting_bytes == 0)
		return 0;
	ps_thread_pool_run(t->waiting_bytes > WAITING_BYTES / 16 ? ps_process_pool() : NULL,
	                   add_column, t, t->schema->count);
	t->waiting_bytes = 0;
	for (size_t i = 0; i < t->schema->count; i++)
		if (t->waiting[i].failed)
			return ps_fail_memory(err);
	return 0;
}
