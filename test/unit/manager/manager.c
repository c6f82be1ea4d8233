/* The manager's assertions hold whatever its peers send, and whatever its files hold.  Requests
 * come in any order, and some have damaged bytes; so have the files, with their checksums mended.
 */
#include "../files.h"

#include "base/hash.h"
#include "base/util.h"
#include "manager/manager.h"
#include "wire/metrics/step-stats.h"
#include "wire/proto/message.h"
#include "wire/proto/report.h"

#define STATE_FILE "state"

enum {
	SEEDS = 300,
	STEPS = 500,
	SHARDS = 4,
	WORKERS = 5, /* that may call; a job waits for RANKS */
	RANKS = 3
};

static struct ps_buffer state_file, manifest;
static struct ps_net net;
static struct ps_manager *manager;
static uint64_t random_state, serial;
static uint32_t ranges = 2;
static unsigned loaded, refused, phases_seen;

static uint32_t
draw(uint32_t bound)
{
	return (uint32_t)(ps_random(&random_state) % bound);
}

static struct ps_buffer *
file_at(const char *path)
{
	if (strcmp(path, STATE_FILE) == 0)
		return &state_file;
	return strstr(path, "manifest") ? &manifest : NULL;
}

static int
write_file(struct ps_disk *disk, const char *path, struct ps_bytes data, bool sync,
           struct ps_error *err)
{
	(void)disk, (void)sync, (void)err;
	if (file_at(path))
		ps_buffer_set(file_at(path), data.data, data.size);
	return 0;
}

static int
sync_file(struct ps_disk *disk, const char *path, struct ps_error *err)
{
	(void)disk, (void)path, (void)err;
	return 1;
}

static int
read_file(struct ps_disk *disk, const char *path, struct ps_buffer *out, struct ps_error *err)
{
	const struct ps_buffer *file = file_at(path);

	(void)disk, (void)err;
	if (!file || file->size == 0)
		return 0;
	ps_buffer_set(out, file->data, file->size);
	return 1;
}

static void
prune(struct ps_disk *disk, const char *folder, ps_keep_fn *keep, void *context)
{
	(void)disk, (void)folder, (void)keep, (void)context;
}

static void
drop_reply(struct ps_net *n, void *ticket, struct ps_buffer *message)
{
	(void)n, (void)ticket;
	if (message)
		ps_buffer_free(message);
}

static int
start_manager(void)
{
	static struct ps_disk disk = { write_file, sync_file, read_file, prune };
	const struct ps_manager_config config = {
		.shape = { .shards = 2, .workers = RANKS, .replicas = 1, .ranges = ranges },
		.cluster = 7,
		.state = "checkpoints",
		.state_file = STATE_FILE,
		.disk = &disk,
	};

	ps_manager_free(manager);
	net.reply = drop_reply;
	return ps_manager_new(&manager, &net, &config, &error);
}

static void
damage(struct ps_buffer *bytes)
{
	unsigned char *byte = &bytes->data[draw((uint32_t)bytes->size)];

	*byte = (unsigned char)(draw(2) ? draw(4) : draw(2) ? 0xff : *byte + 1U);
}

static void
damage_file(struct ps_buffer *file)
{
	file->size -= sizeof(uint64_t);
	damage(file);
	ps_envelope_end(file);
}

static void
restart_on_damaged_files(void)
{
	struct ps_buffer sound = { 0 };

	ps_buffer_set(&sound, state_file.data, state_file.size);
	damage_file(manifest.size && draw(2) ? &manifest : &state_file);
	if (start_manager() == 0) {
		loaded++;
	} else {
		refused++;
		ps_buffer_set(&state_file, sound.data, sound.size);
		assert_ok(start_manager());
	}
	ps_buffer_free(&sound);
}

static struct ps_buffer
begin_request(enum ps_message_type type, uint64_t token)
{
	struct ps_buffer out = { 0 };

	ps_header_put(&out, (struct ps_message_header){ .type = type });
	ps_put_u64(&out, token);
	return out;
}

static struct ps_buffer
begin_report(enum ps_role role, uint64_t token)
{
	struct ps_buffer out = begin_request(PS_REQUEST_SYNC, token);

	ps_put_u64(&out, ++serial);
	ps_put_u8(&out, false);
	ps_put_u8(&out, role);
	return out;
}

static struct ps_buffer
shard_report(const struct ps_view *view)
{
	uint32_t id = draw(SHARDS);
	struct ps_buffer out = begin_report(PS_ROLE_SHARD, 100 + id);
	struct ps_shard_report report = { .address = { (char)('a' + id) },
		                          .host = draw(2),
		                          .pid = id,
		                          .wanted_id = id,
		                          .draining = !draw(200),
		                          .job = view->job.number };

	ps_shard_report_put(&out, &report);
	for (uint32_t i = 0; i < ps_view_ranges(view); i++) {
		struct ps_range_report range = {
			.range = i,
			.epoch = view->ranges[i].epoch,
			.ready = draw(2),
			.loaded = true,
			.unreachable = draw(10) ? PS_NOBODY : draw(SHARDS),
			.piece.serial =
			    view->job.phase > PS_PHASE_RUNNING ? PS_FINAL_CHECKPOINT : serial / 32,
		};

		ps_range_report_put(&out, &range);
	}
	return out;
}

static struct ps_buffer
worker_report(const struct ps_view *view, uint64_t token)
{
	struct ps_buffer out = begin_report(PS_ROLE_WORKER, token);
	struct ps_worker_report report = {
		view->job.number, view->job.phase > PS_PHASE_RUNNING, true, { 0 }
	};

	for (int i = 0; i < PS_FIGURES; i++)
		report.figures[i] = (double)(serial * draw(3));
	ps_worker_report_put(&out, &report);
	ps_step_stats_put(&out, &(struct ps_step_stats){ 0 });
	if (!draw(4))
		ps_put_u32(&out, draw(RANKS + 1));
	return out;
}

static struct ps_buffer
join_request(uint64_t token, uint32_t rank, uint64_t inputs, uint32_t lanes)
{
	struct ps_buffer out = begin_request(PS_REQUEST_JOIN, token);
	struct ps_join_request request = {
		rank,
		rank,
		"job",
		inputs,
		.outputs = 1,
		.is_private = inputs == 0,
		true,
		false,
		60 * PS_SECOND,
		{ .lanes = lanes, .passes = 1, .checkpoint_steps = 1, .resume = true }
	};

	ps_join_request_put(&out, &request);
	return out;
}

static struct ps_buffer
table_request(const struct ps_view *view, uint64_t token)
{
	struct ps_buffer out = begin_request(PS_REQUEST_TABLE, token);
	struct ps_table_entry table = {
		.id = view->table_count ? view->tables[draw(view->table_count)].id : 0,
		.width = 1,
		.name = { (char)('t' + draw(3)) },
		.rule = "add",
	};

	ps_put_u8(&out, (uint8_t)draw(PS_TABLE_DROP + 1));
	ps_table_entry_put(&out, &table);
	return out;
}

static struct ps_buffer
exit_report(void)
{
	struct ps_buffer out = begin_request(PS_REQUEST_EXITED, 1);
	uint32_t number = draw(SHARDS);

	ps_put_u8(&out, draw(2) ? PS_ROLE_SHARD : PS_ROLE_WORKER);
	ps_put_u32(&out, number);
	ps_put_text(&out, "exited");
	ps_put_u32(&out, number);
	return out;
}

/* Start, Publish and Leave can all be made of zeros. */
static struct ps_buffer
zeros_request(enum ps_message_type type, uint64_t token, size_t size)
{
	struct ps_buffer out = begin_request(type, token);

	while (size-- > 0)
		ps_put_u8(&out, 0);
	return out;
}

static struct ps_buffer
random_request(uint32_t lanes)
{
	const struct ps_view *view = ps_manager_view(manager);
	uint32_t worker = draw(WORKERS), kind = draw(300);
	/* Each job has new workers. */
	uint64_t token =
	    1000 + WORKERS * (view->job.number + !ps_phase_active(view->job.phase)) + worker;

	if (kind < 90)
		return shard_report(view);
	if (kind < 180)
		return worker_report(view, token);
	if (kind < 235)
		return join_request(token, worker < RANKS ? worker : PS_NOBODY,
		                    draw(30) ? 1 : draw(3), lanes);
	if (kind < 260)
		return zeros_request(PS_REQUEST_START, token, 8);
	if (kind < 290)
		return table_request(view, token);
	if (kind < 294)
		return zeros_request(PS_REQUEST_PUBLISH, token, 8);
	if (kind < 296)
		return zeros_request(PS_REQUEST_LEAVE, token, 11);
	return kind < 299 ? begin_request(PS_REQUEST_STOP, token) : exit_report();
}

static void
deliver(struct ps_buffer request)
{
	net.node->on_request(net.node, NULL, &request);
	net.node->on_tick(net.node);
	assert_ok(ps_manager_health(manager, &error));
	phases_seen |= 1U << ps_manager_view(manager)->job.phase;
}

static void
stop_manager(void)
{
	ps_manager_free(manager);
	manager = NULL;
	ps_buffer_free(&state_file);
	ps_buffer_free(&manifest);
}

static void
no_request_and_no_file_fails_an_assertion(void **state)
{
	const char *more = getenv("SEEDS");

	(void)state;
	for (uint64_t seed = 1; seed <= (more ? strtoull(more, NULL, 10) : SEEDS); seed++) {
		random_state = seed;
		assert_ok(start_manager());
		for (int step = 0; step < STEPS; step++) {
			struct ps_buffer request = random_request(seed % (RANKS + 2));

			if (!draw(20))
				damage(&request);
			net.now_us += draw(draw(50) ? 20 * PS_MILLISECOND : PS_SECOND);
			deliver(request);
			if (!draw(25))
				restart_on_damaged_files();
		}
		stop_manager();
	}
	assert_true(loaded > SEEDS && refused > SEEDS);
	assert_int_equal(phases_seen, (2U << PS_PHASE_STOPPED) - 1);
}

static void
hear_shards(void)
{
	for (int i = 0; i < 2 * SHARDS; i++)
		deliver(shard_report(ps_manager_view(manager)));
}

/* The manager makes up the number of a pipe's inputs, and a peer can claim the same. */
static void
a_pipe_has_one_lane_whoever_claims_its_inputs(void **state)
{
	(void)state;
	random_state = 1;
	assert_ok(start_manager());
	hear_shards();
	for (uint32_t rank = 0; rank < RANKS; rank++)
		deliver(join_request(1 + rank, rank, rank ? ps_position(1) : 0, 1));
	assert_int_equal(ps_manager_view(manager)->job.phase, PS_PHASE_SETUP);
	assert_int_equal(ps_manager_view(manager)->job.lane_count, 1);
	stop_manager();
}

static void
join_all(void)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		deliver(join_request(1 + rank, rank, 1, 0));
}

/* Take a checkpoint, and start a new cluster that has twice its ranges. */
static const struct ps_view *
start_with_other_ranges(void)
{
	random_state = 1;
	assert_ok(start_manager());
	hear_shards();
	join_all();
	deliver(zeros_request(PS_REQUEST_START, 1, 8));
	for (int i = 0; i < 20 && manifest.size == 0; i++)
		hear_shards();
	assert_true(manifest.size > 0);
	ps_buffer_clear(&state_file);
	ranges *= 2;
	assert_ok(start_manager());
	ranges /= 2;
	hear_shards();
	return ps_manager_view(manager);
}

static void
a_resume_changes_the_ranges_only_if_a_shard_can_take_them(void **state)
{
	const struct ps_view *view = start_with_other_ranges();

	(void)state;
	join_all();
	assert_int_equal(view->job.phase, PS_PHASE_LOADING);
	assert_int_equal(ps_view_ranges(view), ranges);
	stop_manager();

	view = start_with_other_ranges();
	while (view->shards[0].state != PS_MEMBER_SILENT) {
		net.now_us += 100 * PS_MILLISECOND;
		deliver(begin_request(PS_REQUEST_PING, 99));
	}
	join_all();
	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		assert_true(view->ranges[i].count > 0);
	assert_int_equal(view->job.phase, PS_PHASE_FAILED);
	assert_non_null(strstr(view->job.failure.text, "no shard is up"));
	stop_manager();
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_request_and_no_file_fails_an_assertion),
		cmocka_unit_test(a_pipe_has_one_lane_whoever_claims_its_inputs),
		cmocka_unit_test(a_resume_changes_the_ranges_only_if_a_shard_can_take_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
