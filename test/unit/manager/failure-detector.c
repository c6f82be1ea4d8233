/* How soon the manager gives up on a silent shard, by a clock that the test moves. */
#include "../files.h"

#include "manager/manager.h"
#include "wire/proto/message.h"
#include "wire/proto/report.h"

enum {
	SHARDS = 3,
	NEVER = 0, /* as a period */
	STEP_MS = 10,
	TICK_MS = 50,
	FAST_MS = 350,
	SLOW_MS = 1500
};

static struct ps_net net;
static struct ps_manager *manager;
static uint32_t asked_interval_us;

static void
take_reply(struct ps_net *n, void *ticket, struct ps_buffer *message)
{
	struct ps_message_header header;
	struct ps_bytes in;

	(void)n;
	if (!ticket || !message)
		return;
	in = ps_buffer_bytes(message);
	assert_ok(ps_header_get(&in, 0, &header, &error));
	ps_get_blob(&in);
	asked_interval_us = ps_get_u32(&in);
}

static struct ps_buffer
begin_request(enum ps_message_type type, uint32_t id)
{
	struct ps_buffer out = { 0 };

	ps_header_put(&out, (struct ps_message_header){ .type = type });
	ps_put_u64(&out, 100 + id);
	return out;
}

static void
ping(uint32_t id)
{
	struct ps_buffer request = begin_request(PS_REQUEST_PING, id);

	net.node->on_request(net.node, &net, &request);
}

static void
register_shard(uint32_t id)
{
	struct ps_buffer request = begin_request(PS_REQUEST_SYNC, id);

	ps_put_u64(&request, 1);
	ps_put_u8(&request, false);
	ps_put_u8(&request, PS_ROLE_SHARD);
	ps_shard_report_put(&request, &(struct ps_shard_report){ .address = { (char)('a' + id) },
	                                                         .wanted_id = id });
	net.node->on_request(net.node, NULL, &request);
}

static void
start(uint32_t replicas)
{
	const struct ps_manager_config config = {
		.shape = { .shards = SHARDS, .workers = 1, .replicas = replicas }, .cluster = 7
	};

	ps_manager_free(manager);
	net = (struct ps_net){ .reply = take_reply };
	assert_ok(ps_manager_new(&manager, &net, &config, &error));
	for (uint32_t id = 0; id < SHARDS; id++)
		register_shard(id);
	net.node->on_tick(net.node);
	assert_true(ps_manager_view(manager)->assigned);
}

static int
stop(void **state)
{
	(void)state;
	ps_manager_free(manager);
	manager = NULL;
	return 0;
}

static bool
is_silent(uint32_t id)
{
	return ps_manager_view(manager)->shards[id].state == PS_MEMBER_SILENT;
}

/* Let the shards ping at these periods for a time.  Return after how long shard 0 was first taken
 * for silent, or 0. */
static int
run(int length_ms, int first_ms, int second_ms, int third_ms)
{
	const int periods_ms[SHARDS] = { first_ms, second_ms, third_ms };
	int silent_ms = 0;

	for (int ms = STEP_MS; ms <= length_ms; ms += STEP_MS) {
		net.now_us += STEP_MS * PS_MILLISECOND;
		for (uint32_t id = 0; id < SHARDS; id++)
			if (periods_ms[id] != NEVER && ms % periods_ms[id] == 0)
				ping(id);
		net.node->on_tick(net.node);
		if (!silent_ms && is_silent(0))
			silent_ms = ms;
	}
	return silent_ms;
}

static void
run_calmly(int length_ms)
{
	assert_int_equal(run(length_ms, 50, 50, 50), 0);
}

static void
assert_frozen_shard_is_silent_after(int ms)
{
	assert_in_range(run(2000, NEVER, 50, 50), ms, ms + TICK_MS);
	assert_true(is_silent(0));
}

static void
replicas_take_over_soon_and_as_soon_the_next_time(void **state)
{
	const struct ps_view *view;

	(void)state;
	start(2);
	run_calmly(1000);
	assert_int_equal(asked_interval_us, 50 * PS_MILLISECOND);
	assert_in_range(run(FAST_MS + TICK_MS, NEVER, 50, 50), FAST_MS, FAST_MS + TICK_MS);
	view = ps_manager_view(manager);
	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		assert_true(ps_placement_find(&view->ranges[i], 0) < 0 &&
		            view->ranges[i].count == 2);
	assert_int_equal(run(2000, NEVER, 50, 50), STEP_MS);
	assert_true(is_silent(0));
	run(1000, 50, 50, 50);
	assert_false(is_silent(0));
	assert_frozen_shard_is_silent_after(FAST_MS);
}

static void
a_shard_without_a_living_replica_gets_the_whole_time(void **state)
{
	(void)state;
	start(0);
	run_calmly(1000);
	assert_int_equal(asked_interval_us, 200 * PS_MILLISECOND);
	assert_frozen_shard_is_silent_after(SLOW_MS);
	start(1);
	run_calmly(1000);
	assert_in_range(run(2000, NEVER, NEVER, 50), SLOW_MS, SLOW_MS + TICK_MS);
}

static void
a_pause_of_all_shards_replaces_none_though_one_wakes_late(void **state)
{
	(void)state;
	for (int pause_ms = 200; pause_ms <= 700; pause_ms += 100) {
		start(1);
		run_calmly(1000);
		assert_int_equal(run(pause_ms, NEVER, NEVER, NEVER), 0);
		assert_int_equal(run(400, NEVER, 50, 50), 0);
		run_calmly(1000);
	}
}

static void
delays_lengthen_the_time_until_they_are_forgotten(void **state)
{
	(void)state;
	start(1);
	run_calmly(1000);
	assert_int_equal(run(900, 300, 50, 50), 0);
	assert_frozen_shard_is_silent_after(3 * 300);
	run(30000, 50, 50, 50);
	assert_frozen_shard_is_silent_after(FAST_MS);
}

static void
a_shard_on_a_slow_link_is_never_replaced(void **state)
{
	(void)state;
	start(1);
	assert_int_equal(run(30000, 1000, 50, 50), 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(replicas_take_over_soon_and_as_soon_the_next_time),
		cmocka_unit_test(a_shard_without_a_living_replica_gets_the_whole_time),
		cmocka_unit_test(a_pause_of_all_shards_replaces_none_though_one_wakes_late),
		cmocka_unit_test(delays_lengthen_the_time_until_they_are_forgotten),
		cmocka_unit_test(a_shard_on_a_slow_link_is_never_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, stop);
}
