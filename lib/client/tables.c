#include "client/tables.h"

#include <stdlib.h>

#include "base/util.h"
#include "client/core.h"
#include "store/custom.h"

const struct ps_table_entry *
ps_client_table(const struct ps_client *c, int table, struct ps_error *err)
{
	const struct ps_view *view = &c->session.view;
	const struct ps_table_entry *entry =
	    table > 0 ? ps_view_table(view, (uint32_t)table) : NULL;

	if (!entry)
		(void)ps_fail(err, "table number %d: there is none; it may have been replaced",
		              table);
	return entry;
}

/* The view that comes with the answer is as new as the manager's. */
static int
ask_for(struct ps_client *c, uint8_t mode, const struct ps_table_entry *entry, struct ps_error *err)
{
	struct ps_buffer *call = ps_session_call(&c->session, PS_ASK_TABLE);

	ps_put_u8(call, mode);
	ps_table_entry_put(call, entry);
	return ps_client_call(c, NULL, err);
}

static int
refresh(struct ps_client *c, struct ps_error *err)
{
	return ask_for(c, PS_TABLE_FIND, &(struct ps_table_entry){ 0 }, err);
}

static int
number_of(const struct ps_client *c, const char *name, uint32_t *width, struct ps_error *err)
{
	const struct ps_table_entry *entry = ps_view_table_named(&c->session.view, name);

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
ps_table_check(struct ps_client *client, const struct ps_table_spec *spec, struct ps_error *err)
{
	struct ps_table_entry entry = entry_of(spec);

	return spec->rule->custom ? ask_for(client, PS_TABLE_CHECK, &entry, err) : 0;
}

int
ps_table_define(struct ps_client *client, const struct ps_table_spec *spec, bool replace,
                struct ps_error *err)
{
	struct ps_table_entry entry = entry_of(spec);
	const struct ps_table_entry *old;

	if (replace && refresh(client, err) < 0)
		return -1;
	old = ps_view_table_named(&client->session.view, spec->name);
	entry.id = old ? old->id : 0;
	if (ask_for(client, replace ? PS_TABLE_REPLACE : PS_TABLE_DEFINE, &entry, err) < 0)
		return -1;
	return number_of(client, spec->name, NULL, err);
}

int
ps_table_drop(struct ps_client *client, int table, struct ps_error *err)
{
	return ask_for(client, PS_TABLE_DROP, &(struct ps_table_entry){ .id = (uint32_t)table },
	               err);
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
	return ask_for(c, PS_TABLE_DEFINE, &entry, err) < 0 ? -1 : number_of(c, name, NULL, err);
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
	return ps_table_define(client, &spec, false, err);
}

int
ps_table_open(struct ps_client *client, const char *name, uint32_t *width, struct ps_error *err)
{
	/* A job's tables stay while it runs, and the manager need not be there to say so. */
	bool known = client->member.job && ps_view_table_named(&client->session.view, name);

	if (!known && refresh(client, err) < 0)
		return -1;
	return number_of(client, name, width, err);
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

	*tables = NULL;
	if (refresh(client, err) < 0)
		return -1;
	*tables = calloc(view->table_count + 1, sizeof **tables);
	if (!*tables)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < view->table_count; i++)
		(*tables)[i] = (int)view->tables[i].id;
	qsort_r(*tables, view->table_count, sizeof **tables, by_name, view);
	return (int)view->table_count;
}

static int
ask_notes(struct ps_client *c, bool setting, struct ps_bytes *notes, struct ps_error *err)
{
	struct ps_buffer *call = ps_session_call(&c->session, PS_ASK_NOTES);

	ps_put_u8(call, setting);
	ps_put_blob(call, notes->data, notes->size);
	return ps_client_call(c, notes, err);
}

int
ps_notes_get(struct ps_client *client, struct ps_bytes *notes, struct ps_error *err)
{
	*notes = ps_bytes_of(NULL, 0);
	return ask_notes(client, false, notes, err);
}

int
ps_notes_set(struct ps_client *client, struct ps_bytes notes, struct ps_error *err)
{
	return ask_notes(client, true, &notes, err);
}
