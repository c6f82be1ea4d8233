/* An early push: one table that goes before the rest of its step, with the shard embedded. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/core.h"
#include "client/embedded.h"
#include "client/kv/tables.h"

enum {
	KEYS = 256,
	WIDTH = 64,
	FLOATS = KEYS * WIDTH,
	TABLE_BYTES = FLOATS * sizeof(float),
	TABLES = 3,
	EARLY = 1 /* between the others, so that the shard must put it in its place */
};

static struct {
	struct ps_client *client;
	uint64_t clock, positions[KEYS];
	float pushed[TABLES][FLOATS], pulled[TABLES][FLOATS], sums[TABLES][FLOATS];
	struct ps_access push[TABLES], pull[TABLES];
	struct ps_error error;
} t;

static void
await(enum ps_event_kind kind)
{
	struct ps_event event;

	do
		assert_int_equal(ps_job_wait(t.client, 100, &event, &t.error), 0);
	while (event.kind != kind);
}

/* How many tables' worth of bytes have been sent since the last call. */
static uint64_t
tables_sent(void)
{
	static uint64_t before;
	uint64_t bytes = t.client->net->bytes_sent - before;

	before += bytes;
	return bytes / TABLE_BYTES;
}

static void
step(bool pushes)
{
	struct ps_step step = { .has_push = pushes,
		                .push_clock = t.clock,
		                .next_clock = t.clock + 1,
		                .push = t.push,
		                .push_count = TABLES,
		                .has_pull = true,
		                .pull_clock = t.clock + pushes,
		                .pull = t.pull,
		                .pull_count = TABLES };

	t.clock += pushes;
	for (size_t table = 0; pushes && table < TABLES; table++)
		for (size_t i = 0; i < FLOATS; i++)
			t.sums[table][i] += t.pushed[table][i];
	assert_int_equal(ps_job_step(t.client, 0, &step, &t.error), 0);
	await(PS_EVENT_STEP_DONE);
	assert_memory_equal(t.pulled, t.sums, sizeof t.sums);
}

static void
start(uint32_t filters)
{
	static const char *const names[TABLES] = { "a", "b", "c" };
	struct ps_job_request request = { .settings = "", .passes = 1, .filters = filters };

	memset(&t, 0, sizeof t);
	for (uint64_t i = 0; i < KEYS; i++)
		t.positions[i] = i * (UINT64_MAX / KEYS + 1) + 1;
	assert_int_equal(ps_embedded_open(&t.client, &t.error), 0);
	assert_int_equal(ps_job_join(t.client, &request, &t.error), 0);
	for (size_t i = 0; i < TABLES; i++) {
		struct ps_table_spec spec;
		int table;

		assert_int_equal(ps_spec_parse(&spec, names[i], WIDTH, "add", &t.error), 0);
		table = ps_table_define(t.client, &spec, &t.error);
		t.push[i] = (struct ps_access){ table, t.positions, KEYS, t.pushed[i], true };
		t.pull[i] = (struct ps_access){ table, t.positions, KEYS, t.pulled[i], false };
	}
	assert_int_equal(ps_job_start(t.client, ps_bytes_of(NULL, 0), &t.error), 0);
	await(PS_EVENT_LANE);
	step(false);
	tables_sent();
}

/* Make up a push, of whole numbers, and send one table early. */
static void
push_early(size_t least)
{
	for (size_t table = 0; table < TABLES; table++)
		for (size_t i = 0; i < FLOATS; i++)
			t.pushed[table][i] = (float)(least + table * FLOATS + i);
	assert_int_equal(ps_job_push_early(t.client, 0, t.clock, &t.push[EARLY], &t.error), 0);
}

static void
an_early_push_travels_once_and_counts_only_with_its_step(void **state)
{
	(void)state;
	start(PS_FILTER_DEFAULT);
	for (size_t round = 1; round <= 3; round++) {
		push_early(round);
		assert_int_equal(tables_sent(), 1);
		step(false);
		step(true);
		assert_int_equal(tables_sent(), TABLES - 1);
	}
	step(true);
	assert_int_equal(tables_sent(), TABLES);
	ps_disconnect(t.client);
}

static void
lose(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	(void)net;
	(void)link;
	ps_buffer_free(message);
}

static void
a_lost_early_push_is_resent_and_no_older_one_replaces_it(void **state)
{
	(void)state;
	for (int has_older = 0; has_older < 2; has_older++) {
		struct ps_net whole;

		start(PS_FILTER_DEFAULT);
		if (has_older) {
			push_early(1);
			step(false);
		}
		whole = *t.client->net;
		t.client->net->send = lose;
		push_early(2);
		t.client->net->send = whole.send;
		tables_sent();
		step(true);
		assert_int_equal(tables_sent(), TABLES - 1 + TABLES);
		ps_disconnect(t.client);
	}
}

static void
no_filtered_push_goes_early(void **state)
{
	(void)state;
	start(PS_FILTER_ZEROS);
	push_early(1);
	assert_int_equal(tables_sent(), 0);
	step(true);
	assert_int_equal(tables_sent(), TABLES);
	ps_disconnect(t.client);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_early_push_travels_once_and_counts_only_with_its_step),
		cmocka_unit_test(a_lost_early_push_is_resent_and_no_older_one_replaces_it),
		cmocka_unit_test(no_filtered_push_goes_early),
	};

	unsetenv("PS_FILTERS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
