#include "client/kv/tables.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "client/core.h"
#include "store/rule/custom.h"

/* The view that comes with the answer is as new as the manager's. */
static int
call_manager(struct ps_client *c, uint8_t mode, const struct ps_table_entry *entry,
             struct ps_error *err)
{
	struct ps_buffer *call = ps_session_call(&c->session, PS_REQUEST_TABLE);

	ps_put_u8(call, mode);
	ps_table_entry_put(call, entry);
	return ps_client_call(c, NULL, err);
}

static int
refresh(struct ps_client *c, struct ps_error *err)
{
	return call_manager(c, PS_TABLE_FIND, &(struct ps_table_entry){ 0 }, err);
}

static const struct ps_table_entry *
find_named(const struct ps_client *c, const char *name)
{
	const struct ps_view *view = &c->session.view;

	return ps_view_table_named(view, name, c->member.job ? view->job.run : c->session.token);
}

static int
number_of(const struct ps_client *c, const char *name, uint32_t *width, struct ps_error *err)
{
	const struct ps_table_entry *entry = find_named(c, name);

	if (!entry)
		return ps_fail(err, "no table is named \"%s\"", name);
	if (width)
		*width = entry->width;
	return (int)entry->id;
}

static struct ps_table_entry
entry_of(const struct ps_table_spec *spec)
{
	struct ps_table_entry entry = { .width = ps_spec_values(spec),
		                        .doubles = spec->rule->doubles };

	PS_SET_TEXT(entry.name, spec->name);
	ps_spec_rule_text(spec, entry.rule, sizeof entry.rule);
	return entry;
}

int
ps_table_define(struct ps_client *client, const struct ps_table_spec *spec, struct ps_error *err)
{
	struct ps_table_entry entry = entry_of(spec);

	return call_manager(client, PS_TABLE_DEFINE, &entry, err) < 0
	           ? -1
	           : number_of(client, spec->name, NULL, err);
}

int
ps_table_stage(struct ps_client *client, const struct ps_table_spec *spec, bool of_model,
               struct ps_error *err)
{
	struct ps_table_entry entry = entry_of(spec);
	const struct ps_table_entry *old = find_named(client, spec->name);
	bool is_first = !client->member.job && !client->first_staged;

	entry.id = old ? old->id : 0;
	entry.of_model = of_model;
	/* Reading a pipe may keep a loader from the manager for any time. */
	if ((is_first && ps_client_set_heartbeat(client, true, err) < 0) ||
	    call_manager(client, PS_TABLE_STAGE, &entry, err) < 0)
		return -1;
	/* A published table of that name must not get its rows. */
	if (!(old = find_named(client, spec->name)) || !old->is_staged)
		return ps_client_check(client, err) < 0
		           ? -1
		           : ps_fail(err, "table \"%s\" was dropped as it was made", spec->name);
	if (is_first)
		client->first_staged = old->id;
	return (int)old->id;
}

int
ps_tables_publish_staged(struct ps_client *client, struct ps_bytes model_config,
                         struct ps_error *err)
{
	struct ps_buffer *call;

	if (!client->first_staged)
		return 0;
	call = ps_session_call(&client->session, PS_REQUEST_PUBLISH);
	ps_put_u32(call, client->first_staged);
	ps_put_blob(call, model_config.data, model_config.size);
	if (ps_client_call(client, NULL, err) < 0)
		return client->cut_off ? ps_fail_at(err, "the tables may have been replaced") : -1;
	client->first_staged = 0;
	return ps_client_set_heartbeat(client, false, err);
}

void
ps_tables_drop_staged(struct ps_client *client)
{
	const struct ps_view *view = &client->session.view;
	struct ps_error ignored;

	for (uint32_t i = view->table_count; !client->cut_off && i-- > 0;)
		if (i < view->table_count && view->tables[i].is_staged &&
		    view->tables[i].owner == client->session.token)
			ps_table_drop(client, (int)view->tables[i].id, &ignored);
	client->first_staged = 0;
	ps_client_set_heartbeat(client, false, &ignored);
}

int
ps_table_drop(struct ps_client *client, int table, struct ps_error *err)
{
	return call_manager(client, PS_TABLE_DROP,
	                    &(struct ps_table_entry){ .id = (uint32_t)table }, err);
}

/* Only the manager knows what the name stands for. */
static int
create_by_short_name(struct ps_client *c, const char *name, uint32_t width, const char *rule,
                     struct ps_error *err)
{
	struct ps_table_entry entry = { .width = width };
	struct ps_table_spec shape;

	if (ps_spec_parse(&shape, name, width, "add", err) < 0)
		return -1;
	if (strlen(rule) >= sizeof entry.rule)
		return ps_fail_usage(err, "table %s: the rule and its settings are too long", name);
	PS_SET_TEXT(entry.name, name);
	PS_SET_TEXT(entry.rule, rule);
	return call_manager(c, PS_TABLE_DEFINE, &entry, err) < 0 ? -1
	                                                         : number_of(c, name, NULL, err);
}

int
ps_table_create(struct ps_client *client, const char *name, uint32_t width, const char *rule,
                struct ps_error *err)
{
	struct ps_table_spec spec;

	if (ps_custom_is_short(rule))
		return create_by_short_name(client, name, width, rule, err);
	if (ps_spec_parse(&spec, name, width, rule, err) < 0)
		return -1;
	ps_spec_use_doubles(&spec);
	return ps_table_define(client, &spec, err);
}

int
ps_table_find(struct ps_client *client, const char *name, struct ps_error *err)
{
	const struct ps_table_entry *entry;
	/* A job's tables stay while it runs, and the manager need not be there to say so. */
	bool known = client->member.job && find_named(client, name);

	if (!known && refresh(client, err) < 0)
		return -1;
	entry = find_named(client, name);
	return entry ? (int)entry->id : 0;
}

int
ps_table_open(struct ps_client *client, const char *name, uint32_t *width, struct ps_error *err)
{
	return ps_table_find(client, name, err) < 0 ? -1 : number_of(client, name, width, err);
}

int
ps_table_describe(struct ps_client *client, int table, struct ps_table_spec *spec,
                  struct ps_error *err)
{
	const struct ps_table_entry *entry = ps_client_table(client, table, err);

	if (!entry || ps_spec_parse(spec, entry->name, entry->width, entry->rule, err) < 0)
		return -1;
	if (entry->doubles)
		ps_spec_use_doubles(spec);
	return 0;
}

static int
by_name(const void *a, const void *b, void *view)
{
	return strcmp(ps_view_table(view, *(const uint32_t *)a)->name,
	              ps_view_table(view, *(const uint32_t *)b)->name);
}

int
ps_table_list(struct ps_client *client, int **tables, struct ps_error *err)
{
	struct ps_view *view = &client->session.view;
	size_t count = 0;

	*tables = NULL;
	if (refresh(client, err) < 0)
		return -1;
	*tables = calloc(view->table_count + 1, sizeof **tables);
	if (!*tables)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < view->table_count; i++)
		if (!view->tables[i].is_staged)
			(*tables)[count++] = (int)view->tables[i].id;
	qsort_r(*tables, count, sizeof **tables, by_name, view);
	return (int)count;
}

static uint64_t
hash_of_answer(const struct ps_client *c)
{
	return ps_hash(c->session.answer.data, c->session.answer.size, 0);
}

int
ps_client_get_model_config(struct ps_client *client, struct ps_bytes *model_config,
                           struct ps_error *err)
{
	ps_session_call(&client->session, PS_REQUEST_MODEL_CONFIG);
	if (ps_client_call(client, model_config, err) < 0)
		return -1;
	client->model_config_hash = hash_of_answer(client);
	return 0;
}

bool
ps_client_model_config_changed(struct ps_client *client)
{
	struct ps_error ignored; /* only a manager can change it */

	ps_session_call(&client->session, PS_REQUEST_MODEL_CONFIG);
	return ps_client_call_briefly(client, &ignored) == 0 &&
	       hash_of_answer(client) != client->model_config_hash;
}

/* The last job's model stands while the next one gathers, which may itself wait for this reader. */
static bool
is_preparing(const struct ps_client *c, bool has_model_config)
{
	enum ps_phase phase = c->session.view.job.phase;

	return phase == PS_PHASE_SETUP || phase == PS_PHASE_LOADING ||
	       (phase == PS_PHASE_GATHERING && !has_model_config);
}

int
ps_client_await_model_config(struct ps_client *client, struct ps_bytes *model_config,
                             struct ps_error *err)
{
	while (ps_client_get_model_config(client, model_config, err) == 0) {
		if (!is_preparing(client, model_config->size > 0))
			return 0;
		if (ps_client_poll(client, PS_MANAGER_PARK_US, client->net->now_us, err) < 0)
			break;
	}
	return -1;
}
