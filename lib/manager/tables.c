/*
 * The list of tables, and the model config that goes with them.  Tables that are to replace others
 * are staged beside them, and take their places in one decision once they are whole.
 */
#include "base/util.h"
#include "manager/core.h"
#include "wire/proto/slices.h"

/* After this much silence a loader's staged tables are dropped, for the memory that they take. */
#define LOADER_GONE_US (30 * PS_SECOND)

static bool
has_id(const struct ps_table_entry *table, uint64_t id)
{
	return table->id == id;
}

static bool
is_staged_by(const struct ps_table_entry *table, uint64_t owner)
{
	return table->is_staged && table->owner == owner;
}

static void
drop(struct ps_manager *m, ps_table_filter *filter, uint64_t argument)
{
	if (ps_view_drop_tables(&m->view, filter, argument))
		ps_manager_view_changed(m);
}

static uint32_t
count_tables(const struct ps_view *view, bool staged)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < view->table_count; i++)
		count += view->tables[i].is_staged == staged;
	return count;
}

static int
fail_as_too_many(const struct ps_table_entry *table, struct ps_error *err)
{
	return ps_fail(err, "table \"%s\": a cluster holds at most %d tables", table->name,
	               PS_MAX_SLICES);
}

static int
add_table(struct ps_manager *m, struct ps_table_entry *table, struct ps_error *err)
{
	struct ps_view *view = &m->view;

	if (count_tables(view, table->is_staged) == PS_MAX_SLICES || m->next_table == UINT32_MAX)
		return fail_as_too_many(table, err);
	if (ps_manager_resize(m, &view->tables, view->table_count, view->table_count + 1,
	                      sizeof *table) < 0)
		return ps_fail_memory(err);
	table->id = m->next_table++;
	table->heard_us = m->net->now_us;
	view->tables[view->table_count++] = *table;
	ps_manager_view_changed(m);
	return 0;
}

static int
define_table(struct ps_manager *m, struct ps_table_entry *wanted, struct ps_error *err)
{
	const struct ps_table_entry *existing = ps_view_table_named(&m->view, wanted->name, 0);

	if (!existing)
		return add_table(m, wanted, err);
	if (existing->width != wanted->width || strcmp(existing->rule, wanted->rule) != 0)
		return ps_fail(err, "table \"%s\" exists with width %u and rule \"%s\"",
		               existing->name, existing->width, existing->rule);
	return 0;
}

/* Fail if a job that is active has a model, which the caller is about to change. */
static int
require_no_training(const struct ps_view *view, struct ps_error *err)
{
	for (uint32_t i = 0; ps_phase_active(view->job.phase) && i < view->table_count; i++)
		if (view->tables[i].owner == view->job.run)
			return ps_fail(err, "job %s is training the cluster's model",
			               view->job.name);
	return 0;
}

/* A job replaces only a model's tables; a loader, any but those of a job that is active. */
static int
check_replacement(const struct ps_view *view, const struct ps_table_entry *table,
                  struct ps_error *err)
{
	const struct ps_table_entry *old = ps_view_table_named(view, table->name, 0);

	if (table->owner != view->job.run)
		return table->of_model || (old && old->of_model) ? require_no_training(view, err)
		                                                 : 0;
	if (!old || old->of_model)
		return 0;
	return ps_fail(err,
	               "the job needs the name of table \"%s\", which is not a model's; remove it "
	               "with \"ps-kv drop\", or train in another cluster",
	               old->name);
}

/* A repeat changes nothing.  To start a staged table again, give its id. */
int
ps_tables_stage(struct ps_manager *m, uint64_t owner, struct ps_table_entry *table,
                struct ps_error *err)
{
	const struct ps_table_entry *existing = ps_view_table_named(&m->view, table->name, owner);

	table->is_staged = true;
	table->owner = owner;
	if (check_replacement(&m->view, table, err) < 0)
		return -1;
	if (existing && existing->is_staged && existing->id != table->id)
		return 0;
	if (existing && existing->is_staged)
		drop(m, has_id, existing->id);
	return add_table(m, table, err);
}

/* What a worker stages is its job's. */
static int
stage_for_client(struct ps_manager *m, uint64_t token, struct ps_table_entry *wanted,
                 struct ps_error *err)
{
	const struct ps_job_entry *job = &m->view.job;

	if (ps_worker_of(m, token) == PS_NOBODY)
		return ps_tables_stage(m, token, wanted, err);
	if (job->phase != PS_PHASE_SETUP)
		return ps_fail(err, "%s",
		               job->failure.kind ? job->failure.text
		                                 : "the job has been set up already");
	wanted->of_model = true;
	return ps_tables_stage(m, job->run, wanted, err);
}

/* Tables of earlier models stay until their names are needed.  The config is the newest one's. */
static bool
has_model_config(const struct ps_view *view, const struct ps_table_entry *table)
{
	for (const struct ps_table_entry *later = table + 1;
	     later < view->tables + view->table_count; later++)
		if (later->of_model && !later->is_staged && later->owner != table->owner)
			return false;
	return table->of_model && !table->is_staged;
}

static int
drop_table(struct ps_manager *m, uint32_t id, struct ps_error *err)
{
	const struct ps_table_entry *table = ps_view_table(&m->view, id);

	if (table && has_model_config(&m->view, table)) {
		if (require_no_training(&m->view, err) < 0)
			return ps_fail_at(err, "table \"%s\"", table->name);
		ps_buffer_clear(&m->model_config);
	}
	drop(m, has_id, id);
	return 1;
}

/* The answer is empty: the view that goes with it has the table. */
int
ps_handle_table(struct ps_manager *m, struct ps_query *q)
{
	uint8_t mode = ps_get_u8(&q->body);
	struct ps_table_entry wanted = { 0 };
	int result;

	ps_table_entry_get(&q->body, &wanted);
	wanted.of_model &= mode == PS_TABLE_STAGE;
	wanted.is_staged = false;
	wanted.owner = 0;
	q->body.failed |= mode > PS_TABLE_DROP;
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	/* With no table left to lose, lost ranges can start again. */
	if (m->view.table_count == 0 && (mode == PS_TABLE_DEFINE || mode == PS_TABLE_STAGE) &&
	    ps_ranges_recover(m) < 0)
		return ps_fail_memory(&q->error);
	if (!m->view.assigned && m->view.loss[0])
		return ps_fail(&q->error, "%s", m->view.loss);
	if (!m->view.assigned) {
		(void)ps_fail(&q->error, "the cluster is still waiting for its %u shards",
		              m->awaited_shards);
		return 0;
	}
	if (mode == PS_TABLE_FIND)
		return 1;
	if (mode == PS_TABLE_DROP)
		return drop_table(m, wanted.id, &q->error);
	if ((result = ps_rules_resolve(m, &wanted, &q->error)) <= 0)
		return result;
	result = mode == PS_TABLE_STAGE ? stage_for_client(m, q->token, &wanted, &q->error)
	                                : define_table(m, &wanted, &q->error);
	return result < 0 ? -1 : 1;
}

static int
check_publication(const struct ps_view *view, uint64_t owner, struct ps_error *err)
{
	uint32_t count = count_tables(view, false);

	for (const struct ps_table_entry *t = view->tables; t < view->tables + view->table_count;
	     t++) {
		if (!is_staged_by(t, owner))
			continue;
		if (check_replacement(view, t, err) < 0)
			return -1;
		if (!ps_view_table_named(view, t->name, 0) && ++count > PS_MAX_SLICES)
			return fail_as_too_many(t, err);
	}
	return 0;
}

int
ps_tables_publish(struct ps_manager *m, uint64_t owner, struct ps_bytes model_config,
                  struct ps_error *err)
{
	struct ps_view *view = &m->view;
	bool changes_model = model_config.size > 0;

	if (check_publication(view, owner, err) < 0)
		return -1;
	for (uint32_t i = 0; i < view->table_count;) {
		struct ps_table_entry *table = &view->tables[i++];
		const struct ps_table_entry *old = ps_view_table_named(view, table->name, 0);

		if (!is_staged_by(table, owner))
			continue;
		table->is_staged = false;
		changes_model |= table->of_model || (old && old->of_model);
		i -= old && old < table;
		drop(m, has_id, old ? old->id : 0);
	}
	if (changes_model)
		ps_buffer_set(&m->model_config, model_config.data, model_config.size);
	ps_manager_view_changed(m);
	return 0;
}

/* The request names the first of the tables, so that a repeat publishes nothing, and nor does a
 * loader whose tables were dropped on its way. */
int
ps_handle_publish(struct ps_manager *m, struct ps_query *q)
{
	const struct ps_table_entry *first = ps_view_table(&m->view, ps_get_u32(&q->body));
	struct ps_bytes model_config = ps_get_blob(&q->body);

	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	if (first && !first->is_staged)
		return 1;
	if (!first || first->owner != q->token)
		return ps_fail(&q->error, "the tables that were being loaded have been dropped");
	if (model_config.size > 0 && require_no_training(&m->view, &q->error) < 0)
		return -1;
	return ps_tables_publish(m, q->token, model_config, &q->error) < 0 ? -1 : 1;
}

int
ps_handle_model_config(struct ps_manager *m, struct ps_query *q)
{
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	ps_put(&q->answer, m->model_config.data, m->model_config.size);
	return 1;
}

void
ps_tables_on_heartbeat(struct ps_manager *m, uint64_t token)
{
	for (uint32_t i = 0; i < m->view.table_count; i++)
		if (is_staged_by(&m->view.tables[i], token))
			m->view.tables[i].heard_us = m->net->now_us;
}

void
ps_tables_tick(struct ps_manager *m)
{
	const struct ps_view *view = &m->view;

	for (const struct ps_table_entry *t = view->tables;
	     t && t < view->tables + view->table_count; t++) {
		bool is_abandoned =
		    t->owner == view->job.run
		        ? view->job.phase != PS_PHASE_SETUP && view->job.phase != PS_PHASE_LOADING
		        : m->net->now_us - t->heard_us > LOADER_GONE_US;

		if (t->is_staged && is_abandoned) {
			drop(m, is_staged_by, t->owner);
			return;
		}
	}
}
