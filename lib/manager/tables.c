/* The list of tables, and the notes that go with them. */
#include "base/util.h"
#include "manager/core.h"
#include "wire/slices.h"

static void
remove_table(struct ps_view *view, const struct ps_table_entry *table)
{
	size_t at = (size_t)(table - view->tables);

	view->table_count--;
	memmove(&view->tables[at], &view->tables[at + 1], (view->table_count - at) * sizeof *table);
}

static int
add_table(struct ps_manager *m, struct ps_table_entry *table, struct ps_error *err)
{
	struct ps_view *view = &m->view;

	if (view->table_count == PS_MAX_SLICES)
		return ps_fail(err, "table \"%s\": a cluster holds at most %d tables", table->name,
		               PS_MAX_SLICES);
	if (ps_manager_resize(m, &view->tables, view->table_count, view->table_count + 1,
	                      sizeof *table) < 0)
		return ps_fail_memory(err);
	table->id = m->next_table++;
	view->tables[view->table_count++] = *table;
	ps_manager_changed(m);
	return 0;
}

static int
define_table(struct ps_manager *m, struct ps_table_entry *wanted, bool replace,
             struct ps_error *err)
{
	const struct ps_table_entry *there = ps_view_table_named(&m->view, wanted->name);

	if (there && replace && there->id == wanted->id) {
		remove_table(&m->view, there);
		there = NULL;
	}
	if (!there)
		return add_table(m, wanted, err);
	if (there->width != wanted->width || strcmp(there->rule, wanted->rule) != 0)
		return ps_fail(err, "table \"%s\" exists with width %u and rule \"%s\"",
		               there->name, there->width, there->rule);
	return 0;
}

/* The answer is empty: the view that goes with it has the table. */
int
ps_handle_table(struct ps_manager *m, struct ps_query *q)
{
	uint8_t mode = ps_get_u8(&q->body);
	struct ps_table_entry wanted;
	int result;

	ps_table_entry_get(&q->body, &wanted);
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	if (!m->view.dealt && m->view.loss[0])
		return ps_fail(&q->error, "%s", m->view.loss);
	if (!m->view.dealt) {
		(void)ps_fail(&q->error, "the cluster is still waiting for its %u shards",
		              m->awaited_shards);
		return 0;
	}
	if (mode == PS_TABLE_DROP && ps_view_table(&m->view, wanted.id)) {
		remove_table(&m->view, ps_view_table(&m->view, wanted.id));
		ps_manager_changed(m);
	}
	if (mode == PS_TABLE_FIND || mode == PS_TABLE_DROP)
		return 1;
	result = ps_rules_settle(m, &wanted, &q->error);
	if (result <= 0 || mode == PS_TABLE_CHECK)
		return result;
	return define_table(m, &wanted, mode == PS_TABLE_REPLACE, &q->error) < 0 ? -1 : 1;
}

int
ps_handle_notes(struct ps_manager *m, struct ps_query *q)
{
	bool setting = ps_get_u8(&q->body);
	struct ps_bytes notes = ps_get_blob(&q->body);

	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	if (setting) {
		ps_buffer_set(&m->notes, notes.data, notes.size);
		ps_manager_unsaved(m);
	} else {
		ps_put(&q->answer, m->notes.data, m->notes.size);
	}
	return 1;
}
