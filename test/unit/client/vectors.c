/* The vector calls of <ps/client.h>, on an embedded shard. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "client/core.h"
#include "client/kv/tables.h"

#define ALL 0, UINT64_MAX
#define ok(call) assert_true((call) >= 0)

static struct ps_client *client;
static struct ps_error err;

static int
connect_client(void **unused)
{
	(void)unused;
	unsetenv("PS_CLUSTER");
	return ps_connect(&client, NULL, &err);
}

static int
disconnect_client(void **unused)
{
	(void)unused;
	ps_disconnect(client);
	return 0;
}

static int
table_with(const char *name, const char *rule, uint64_t key, float pushed)
{
	int table = ps_table_create(client, name, 1, rule, &err);

	ok(ps_push(client, table, &key, 1, &pushed, &err));
	return table;
}

static float
weight_of(int table, uint64_t key)
{
	float weight;

	ok(ps_wait(client, ps_pull(client, table, &key, 1, &weight, &err), &err));
	return weight;
}

static int
copy_pair(void *pair, const uint64_t *keys, size_t count, const float *states)
{
	(void)keys;
	memcpy(pair, states, count * 2 * sizeof *states);
	return 0;
}

static void
a_request_that_arrives_twice_counts_once(void **unused)
{
	int x = table_with("x", "add", 7, 3), y = table_with("y", "add", 7, 1);
	uint64_t sequence;

	(void)unused;
	ok(ps_finish(client, &err));
	sequence = client->pending.sequence;
	for (int i = 0; i < 2; i++) {
		client->pending.sequence = sequence;
		ok(ps_vector_axpy(client, 2, x, y, ALL, &err));
		ok(ps_vector_scale(client, 10, y, ALL, &err));
	}
	assert_true(weight_of(y, 7) == 70);
}

static void
a_rule_keeps_what_it_has_learned(void **unused)
{
	int adagrad = table_with("a", "adagrad rate=1", 7, 3);
	int ftrl = table_with("f", "ftrl rate=1 l1=1", 7, 3);
	float state[2];

	(void)unused;
	ok(ps_vector_scale(client, 5, adagrad, ALL, &err));
	ok(ps_scan_states(client, adagrad, 7, 7, copy_pair, state, &err));
	assert_true(state[0] == -5 && state[1] == 9);

	/* w = -(z - l1) / (1 + s) = -0.5, with z = s = 3.  At 8, l1 holds w at 0. */
	table_with("f", "ftrl rate=1 l1=1", 8, 0.5F);
	ok(ps_vector_scale(client, -4, ftrl, ALL, &err));
	assert_true(weight_of(ftrl, 7) == 2);
	ok(ps_scan_states(client, ftrl, 7, 7, copy_pair, state, &err));
	assert_true(state[0] == -9 && state[1] == 3);
	ok(ps_scan_states(client, ftrl, 8, 8, copy_pair, state, &err));
	assert_true(state[0] == 0.5F && state[1] == 0.5F);
}

static void
an_absent_row_is_zero_until_axpy_starts_it(void **unused)
{
	int x = table_with("x", "add", 7, 3),
	    y = ps_table_create(client, "y", 1, "add init=1", &err);
	float seven = weight_of(y, 7), eight = weight_of(y, 8);
	struct ps_norms norms;
	double dot;

	(void)unused;
	assert_true(seven != 0);
	ok(ps_vector_dot(client, x, y, ALL, &dot, &err));
	assert_true(dot == 0);
	ok(ps_vector_axpy(client, 1, x, y, ALL, &err));
	ok(ps_vector_scale(client, 2, y, ALL, &err));
	assert_true(weight_of(y, 7) == 2 * (seven + 3) && weight_of(y, 8) == eight);
	ok(ps_vector_norms(client, y, ALL, &norms, &err));
	assert_true(norms.rows == 1 && norms.l1 == 2 * (seven + 3.0));
}

static void
a_large_table_goes_in_stretches_that_miss_nothing(void **unused)
{
	enum {
		ROWS = 3000,
		WIDTH = 1000
	};
	int x = ps_table_create(client, "x", WIDTH, "add", &err);
	int y = ps_table_create(client, "y", WIDTH, "add", &err);
	float *values = calloc(ROWS, WIDTH * sizeof *values);
	uint64_t keys[ROWS], sequence;
	struct ps_norms norms;

	(void)unused;
	for (size_t i = 0; i < ROWS; i++) {
		keys[i] = i;
		values[i * WIDTH + i % WIDTH] = 1;
	}
	ok(ps_wait(client, ps_push(client, x, keys, ROWS, values, &err), &err));
	free(values);
	sequence = client->pending.sequence;
	ok(ps_vector_axpy(client, 3, x, y, ALL, &err));
	assert_true(client->pending.sequence > sequence + 2);
	ok(ps_vector_norms(client, y, ALL, &norms, &err));
	assert_true(norms.nonzeros == ROWS && norms.l1 == 3 * ROWS && norms.max == 3);
}

static void
nothing_hides_a_nan_or_spoils_a_solver(void **unused)
{
	int x = table_with("x", "add", 7, NAN);
	struct ps_norms norms;

	(void)unused;
	for (uint64_t key = 8; key < 200; key++)
		table_with("x", "add", key, 1);
	ok(ps_vector_norms(client, x, ALL, &norms, &err));
	assert_true(isnan(norms.l1) && isnan(norms.l2) && isnan(norms.max));
	assert_int_equal(ps_vector_scale(client, INFINITY, x, ALL, &err), -1);
	assert_int_equal(ps_vector_scale(client, 2, table_with("s", "set", 1, 1), ALL, &err), -1);
	assert_int_equal(err.kind, PS_ERROR_USAGE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_client, disconnect_client)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_request_that_arrives_twice_counts_once),
		TEST(a_rule_keeps_what_it_has_learned),
		TEST(an_absent_row_is_zero_until_axpy_starts_it),
		TEST(a_large_table_goes_in_stretches_that_miss_nothing),
		TEST(nothing_hides_a_nan_or_spoils_a_solver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
