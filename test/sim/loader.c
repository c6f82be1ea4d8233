/* A client that loads two tables again and again, as ps-kv load does, and may die or be stopped on
 * its way.  The cluster must always have both from one load, and none older than was acknowledged.
 */
#include "client/kv/tables.h"
#include "sim.h"

enum {
	KEYS = 8,
	LOADS = 6
};

static const char *const names[] = { "first", "second" };
static const uint64_t keys[KEYS] = { 0, 1, 2, 3, 4, 5, 6, 7 };
static uint32_t acknowledged, issued; /* loads; each fills the rows with its number */

static int
load(struct process *p, struct ps_client *client, struct ps_error *err)
{
	float value = (float)++issued;

	for (size_t t = 0; t < PS_COUNT(names); t++) {
		struct ps_table_spec spec;
		int table = ps_spec_parse(&spec, names[t], 1, "add", err) < 0
		                ? -1
		                : ps_table_stage(client, &spec, false, err);

		for (size_t i = 0; i < KEYS; i++) {
			if (table < 0 ||
			    ps_wait(client, ps_put_states(client, table, &keys[i], 1, &value, err),
			            err) < 0)
				return -1;
			net_work(p, (int64_t)draw(50 * PS_MILLISECOND));
		}
	}
	if (chance(0.2)) { /* the file is cut short */
		ps_tables_drop_staged(client);
		return 0;
	}
	if (ps_tables_publish_staged(client, ps_bytes_of(NULL, 0), err) < 0)
		return -1;
	acknowledged = issued;
	sim.counts[TABLES_LOADED]++;
	return 0;
}

void
loader_run(void *process)
{
	struct ps_client *client = connect_client(process);
	struct ps_error error;
	int result = 0;

	for (int i = 0; i < LOADS && result == 0 && !job_over; i++)
		result = load(process, client, &error);
	if (result < 0)
		client_failed(process, &error);
	ps_disconnect(client);
}

void
loader_verify(struct ps_client *client)
{
	float values[PS_COUNT(names) * KEYS] = { 0 };
	struct ps_error error;

	for (size_t t = 0; t < PS_COUNT(names); t++) {
		int table = ps_table_open(client, names[t], NULL, &error);

		if (table >= 0 &&
		    ps_wait(client, ps_pull(client, table, keys, KEYS, values + t * KEYS, &error),
		            &error) < 0)
			violation("table %s cannot be read: %s", names[t], error.text);
	}
	for (size_t i = 0; i < PS_COUNT(values); i++)
		if (values[i] != values[0] || values[i] < (float)acknowledged)
			violation("row %zu is of load %g, and row 0 of %g; expected from %u to %u",
			          i, values[i], values[0], acknowledged, issued);
}

void
loader_prepare(void)
{
	acknowledged = issued = 0;
}
