/* Messages, checkpoints and the manager's state.  A client does one of two pieces of work, while
 * the input corrupts what passes.  With no edits, the work must succeed. */
#include <math.h>

#include "client/admin/control.h"
#include "client/job.h"
#include "client/kv/tables.h"
#include "fake-cluster.h"

enum {
	KEYS = 24,
	WIDTH = 2,
	LANES = 2,
	STEPS = 4
};

static uint64_t keys[KEYS], positions[KEYS];
static float pushed[KEYS * WIDTH], pulled[LANES][KEYS * WIDTH];

static int
see_rows(void *context, const uint64_t *found, size_t count, const float *values)
{
	(void)context;
	for (size_t i = 0; i < count; i++)
		fprintf(sink, "%d", found[i] && values[i] != 0);
	return 0;
}

/* A client takes the manager's word for a table's width, so its arrays must be checked against it.
 */
static int
find_table(struct ps_client *c, struct ps_error *err)
{
	uint32_t width;
	int table = ps_table_open(c, "w", &width, err);

	return table < 0 || width == WIDTH ? table : ps_fail(err, "the table has changed");
}

static int
use_table(struct ps_client *c, struct ps_error *err)
{
	struct ps_norms norms;
	int w;

	if ((w = find_table(c, err)) < 0 ||
	    ps_wait(c, ps_push(c, w, keys, KEYS, pushed, err), err) < 0 ||
	    (w = find_table(c, err)) < 0 ||
	    ps_wait(c, ps_pull(c, w, keys, KEYS, pulled[0], err), err) < 0 ||
	    (w = find_table(c, err)) < 0 ||
	    ps_wait(c, ps_put_states(c, w, keys, 3, pushed, err), err) < 0 ||
	    ps_scan(c, w, 0, UINT64_MAX, see_rows, NULL, err) < 0 ||
	    ps_vector_axpy(c, 2, w, w, 0, KEYS, err) < 0)
		return -1;
	return ps_vector_norms(c, w, 0, UINT64_MAX, &norms, err);
}

static int
read_status(struct ps_client *c, struct ps_error *err)
{
	struct ps_cluster_status status;
	struct ps_bytes model_config;

	if (ps_client_get_model_config(c, &model_config, err) < 0 ||
	    ps_cluster_status(c, true, &status, err) < 0)
		return -1;
	ps_cluster_status_free(&status);
	return 0;
}

static int
store_keys(struct ps_client *c, struct ps_error *err)
{
	struct ps_table_spec spec;
	bool excused;

	if (ps_table_create(c, "w", WIDTH, "sgd rate=0.1 init=0.01", err) < 0 ||
	    use_table(c, err) < 0 || ps_spec_parse(&spec, "loaded", 1, "add", err) < 0 ||
	    ps_table_stage(c, &spec, true, err) < 0 ||
	    ps_tables_publish_staged(c, bytes_of_text("config"), err) < 0)
		return -1;
	cluster_drain_shard();
	if (cluster_idle(err) < 0 || cluster_restart_manager(err) < 0 || read_status(c, err) < 0 ||
	    ps_cluster_report_exit(c, PS_ROLE_SHARD, 1, "was killed", 0, NULL, err) < 0 ||
	    ps_cluster_report_exit(c, PS_ROLE_WORKER, 0, "exited", 0, &excused, err) < 0)
		return -1;
	return ps_cluster_close(c, err);
}

/* The first step of a lane only pulls, and its last only pushes. */
static int
take_step(struct ps_client *c, uint32_t lane, uint64_t clock, bool has_push, struct ps_error *err)
{
	int table = find_table(c, err);
	struct ps_access push = { table, positions, KEYS, pushed, .as_pulled = lane == 0 };
	struct ps_access pull = { table, positions, KEYS, .values = pulled[lane] };
	uint64_t next = clock + has_push;
	bool last = has_push && next >= STEPS;
	struct ps_step step = { .has_push = has_push,
		                .last = last,
		                .push_clock = clock,
		                .next_clock = next,
		                .cursor = { .row = next, .rows = next },
		                .push = &push,
		                .push_count = has_push,
		                .has_pull = !last,
		                .pull_clock = next,
		                .pull = &pull,
		                .pull_count = !last,
		                .repeats = true,
		                .lossy_push = true,
		                .pull_grain = 0x1p-8F };

	return table < 0 ? -1 : ps_job_step(c, lane, &step, err);
}

/* Return at the job's end, or once a lane has reached the clock `until`. */
static int
run_lanes(struct ps_client *c, uint64_t until, struct ps_error *err)
{
	uint64_t clocks[LANES] = { 0 };
	struct ps_event e = { 0 };
	int status = 0;

	while (status == 0 && e.kind != PS_EVENT_DONE && ps_job_wait(c, 100, &e, err) == 0) {
		if (e.lane >= LANES)
			return ps_fail(err, "a lane that was not asked for");
		if (e.kind == PS_EVENT_LANE)
			status = take_step(c, e.lane, clocks[e.lane] = e.clock, false, err);
		else if (e.kind == PS_EVENT_STEP_DONE && clocks[e.lane] >= until)
			return 0;
		else if (e.kind == PS_EVENT_STEP_DONE && clocks[e.lane] < STEPS)
			status = take_step(c, e.lane, clocks[e.lane]++, true, err);
		else if (e.kind == PS_EVENT_WRITE)
			status = ps_job_written(c, err);
	}
	return e.kind == PS_EVENT_DONE ? 0 : -1;
}

static int
start_job(struct ps_client *c, const struct ps_job_request *request, struct ps_error *err)
{
	struct ps_table_spec spec;
	struct ps_bytes all;

	if (ps_job_join(c, request, err) < 0)
		return -1;
	if (ps_job_info(c)->started)
		return 0;
	if (ps_job_gather(c, bytes_of_text("gift"), &all, err) < 0 ||
	    ps_spec_parse(&spec, "w", WIDTH, "adagrad rate=0.1", err) < 0 ||
	    ps_table_stage(c, &spec, true, err) < 0)
		return -1;
	return ps_job_start(c, bytes_of_text("config"), err);
}

/* The job outlives a manager, stops half-way, and is resumed from its checkpoint. */
static int
train(struct ps_client *c, uint32_t staleness, struct ps_error *err)
{
	struct ps_job_request request = { .name = "j",
		                          .settings = "--rate 0.1\n",
		                          .inputs = 1,
		                          .outputs = 1,
		                          .lanes = LANES,
		                          .passes = 1,
		                          .staleness = staleness,
		                          .checkpoint_steps = 2 };
	struct ps_event event;

	if (start_job(c, &request, err) < 0 || run_lanes(c, STEPS / 2, err) < 0 ||
	    cluster_restart_manager(err) < 0 || ps_job_stop(c, err) < 0)
		return -1;
	while (ps_job_wait(c, 100, &event, err) == 0 && event.kind != PS_EVENT_DONE)
		continue;
	ps_job_leave(c, NULL);
	corrupt_files(CHECKPOINT, STATE_FOLDER "/checkpoint-j");
	request.resume = true;
	if (start_job(c, &request, err) < 0 || run_lanes(c, UINT64_MAX, err) < 0)
		return -1;
	ps_job_leave(c, NULL);
	return read_status(c, err);
}

static uint32_t
choose_filters(unsigned choice)
{
	static const char *const lists[] = { "none", "keys,compact,zeros",
		                             "keys,compact,zeros,changes,lz4", "q8,changes,topk" };
	struct ps_error error;
	uint32_t filters;

	if (ps_filters_parse(lists[choice % PS_COUNT(lists)], &filters, &error) < 0)
		violation("%s", error.text);
	return filters;
}

static enum target
target_named(const char *name)
{
	static const char *const names[] = { [TO_SHARD] = "shard",
		                             [TO_MANAGER] = "manager",
		                             [TO_CLIENT] = "client",
		                             [CHECKPOINT] = "checkpoint" };

	for (enum target target = 0; target < PS_COUNT(names); target++)
		if (strcmp(name, names[target]) == 0)
			return target;
	return MANAGER_STATE;
}

/* The first byte chooses the work and the filters; the edits follow. */
void
fuzz_cluster(const char *name, struct ps_bytes input)
{
	unsigned choice = ps_get_u8(&input), work = choice % 4;
	enum target target = target_named(name);
	struct ps_error error = { 0 };
	struct ps_client *client;
	int status;

	for (size_t i = 0; i < KEYS; i++) {
		keys[i] = i;
		positions[i] = i * (UINT64_MAX / KEYS);
		pushed[i * WIDTH] = i % 3 ? 0 : sinf((float)i);
	}
	corrupt_begin(target, rest_of(input));
	client = cluster_open(choose_filters(choice / 4));
	status = work == 0 && target != CHECKPOINT
	             ? store_keys(client, &error)
	             : train(client, work == 3 ? PS_ASYNCHRONOUS : work / 2, &error);
	cluster_close();
	if (status < 0 && input.size <= 1)
		violation("the work fails though nothing was corrupted: %s", error.text);
}
