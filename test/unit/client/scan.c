/* Scans of many rounds, on an embedded shard. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/thread-pool.h"
#include "client/kv/tables.h"

enum {
	KEYS = 150000,
	WIDTH = 7,
	STOPPED = 5
};

static struct ps_client *client;
static struct ps_error err;
static int table;

/* Ascending: dense at first, then in clusters far apart, and the greatest of all. */
static uint64_t
key_of(size_t i)
{
	if (i < KEYS / 2)
		return i;
	return i == KEYS - 1 ? UINT64_MAX : (uint64_t)(i / 1000) << 50 | i % 1000 * 3;
}

static int
fill_table(void **unused)
{
	static uint64_t keys[KEYS];
	static float values[KEYS][WIDTH];

	(void)unused;
	unsetenv("PS_CLUSTER");
	ps_process_pool_set_size(3);
	for (size_t i = 0; i < KEYS; i++) {
		keys[i] = key_of(i);
		values[i][WIDTH - 1] = (float)i;
	}
	if (ps_connect(&client, NULL, &err) < 0)
		return -1;
	table = ps_table_create(client, "t", WIDTH, "set", &err);
	return ps_wait(client, ps_push(client, table, keys, KEYS, values[0], &err), &err);
}

static int
disconnect_client(void **unused)
{
	(void)unused;
	ps_disconnect(client);
	return 0;
}

struct seen {
	size_t next, wrong, calls, last_call;
};

static int
see_rows(void *context, const uint64_t *keys, size_t count, const float *rows)
{
	struct seen *seen = context;

	for (size_t i = 0; i < count; i++, seen->next++)
		seen->wrong += keys[i] != key_of(seen->next) ||
		               rows[i * WIDTH + WIDTH - 1] != (float)seen->next;
	return ++seen->calls == seen->last_call ? STOPPED : 0;
}

static void
an_interval_comes_whole_and_in_order(void **unused)
{
	struct seen seen = { .next = 10 };

	(void)unused;
	assert_int_equal(ps_scan(client, table, 10, key_of(KEYS - 9), see_rows, &seen, &err), 0);
	assert_int_equal(seen.next, KEYS - 8);
	assert_int_equal(seen.wrong, 0);
}

static void
visits_in_the_background_keep_their_order_and_can_stop(void **unused)
{
	struct seen all = { 0 };

	(void)unused;
	assert_int_equal(ps_scan_in_background(client, table, see_rows, &all, &err), 0);
	assert_int_equal(all.next, KEYS);
	assert_int_equal(all.wrong, 0);
	assert_true(all.calls >= 3);
	for (size_t last_call = 1; last_call <= all.calls; last_call++) {
		struct seen seen = { .last_call = last_call };

		assert_int_equal(ps_scan_in_background(client, table, see_rows, &seen, &err),
		                 STOPPED);
		assert_int_equal(seen.calls, last_call);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interval_comes_whole_and_in_order),
		cmocka_unit_test(visits_in_the_background_keep_their_order_and_can_stop),
	};

	return cmocka_run_group_tests(tests, fill_table, disconnect_client);
}
