/* What the files of the manager's core share. */
#ifndef PS_MANAGER_CORE_H
#define PS_MANAGER_CORE_H

#include "manager/annals.h"
#include "manager/manager.h"
#include "store/file/checkpoint.h"
#include "wire/proto/message.h"
#include "wire/proto/report.h"

/* Silence after which a member's work goes to others, which is harmless if it lives after all;
 * and after which what only it can do is given up. */
#define PS_SILENT_US (1500 * PS_MILLISECOND)
#define PS_DEAD_US (6 * PS_SECOND)

/* A member is trusted to take over only if no silence this long has touched it for this long.
 * Else it may be the manager that was cut off, and the others have yet to be heard again. */
#define PS_STABLE_US (PS_SILENT_US / 2)

enum {
	PS_EXIT_REASON_SIZE = 96
};

struct ps_liveness {
	uint32_t pid;
	bool gone; /* known to have ended, so no late message revives it */
	int64_t heard_us;
	int64_t steady_us; /* from when it may be trusted again */
	uint64_t reports;  /* the serial of the newest */
};

struct ps_shard_record {
	struct ps_liveness member;
	uint64_t host;
	bool draining;
	struct ps_buffer offers; /* of rules from its libraries */
	bool told;               /* it has shown that it knows of the closing */
};

struct ps_range_record {
	uint32_t target[PS_MAX_COPIES], target_count; /* where its copies should be */
	uint32_t loaded[PS_MAX_COPIES],
	    loaded_count; /* the shards that have it from a checkpoint */
	uint64_t steps;
	struct ps_piece pieces[2]; /* the newest, and the one before */
};

struct ps_worker_record {
	struct ps_liveness member;
	uint64_t token; /* 0 until its place is taken */
	uint8_t state;
	bool ranked, is_private, written;
	bool may_shed; /* as it last reported; not saved */
	uint64_t inputs, outputs;
	uint32_t round; /* how many gatherings it has given to */
	struct ps_buffer gifts[2];
	double figures[PS_FIGURES], counted[PS_FIGURES];
	double step_seconds, marked_seconds,
	    marked_steps; /* its pace, and where that was measured */
	uint32_t lanes;
};

struct ps_lane_record {
	uint64_t inputs;
	bool ended;
};

struct ps_rank_record {
	uint32_t job;    /* the last that it took part in */
	uint64_t missed; /* the token that was last told of a job that had ended without it */
	bool excused;
	char how[PS_EXIT_REASON_SIZE]; /* its copy ended; empty while it runs */
};

struct ps_query {
	struct ps_query *next;
	void *ticket;
	struct ps_buffer message, answer;
	struct ps_header header;
	uint64_t token;
	struct ps_bytes body;
	int64_t arrived_us;
	bool tried;
	int result;
	struct ps_error error;
};

struct ps_manager {
	struct ps_node node;
	struct ps_net *net;
	struct ps_manager_config config;
	struct ps_view view;
	struct ps_buffer encoded_view, notes;
	struct ps_error failure;       /* of the manager itself */
	struct ps_error first_failure; /* of a job, or of the ranges */

	bool changed; /* the view */
	bool unsaved; /* anything that a restart needs */
	bool stirred; /* the upkeep, or a waiting query, may have something to do */
	bool retarget;
	bool has_met_stranger; /* a member of another cluster */
	uint64_t predecessor;  /* the cluster that it has replaced in its state, or 0 */
	int64_t upkeep_us, closing_us, asked_us;
	struct ps_query *waiting, **waiting_end, *answered;

	uint32_t awaited_shards, rank_count, next_table;
	struct ps_shard_record *shards; /* beside the view's */
	struct ps_range_record *ranges;
	struct ps_rank_record *ranks;
	struct ps_tasks *tasks; /* under srun or mpirun; one block */

	/* The job, beside its entry in the view. */
	struct ps_job_params terms; /* its settings are borrowed from the next */
	struct ps_buffer settings;
	struct ps_buffer inventory;       /* of its inputs, which only workers read; or empty */
	struct ps_worker_record *workers; /* the ranks', then newcomers' */
	struct ps_lane_record *lanes;
	int64_t gather_until_us, unmanned_us, balance_us;
	uint64_t cut_serial, cut_steps; /* of the last whole checkpoint */
	double totals[PS_FIGURES];

	struct ps_manager_history annals;
};

/* A handler returns 1 with its answer in q->answer, -1 with q->error, or 0 to be tried again;
 * then q->error may say what it waits for.  Any query may arrive twice, or late. */
typedef int ps_handler(struct ps_manager *m, struct ps_query *q);

static inline void
ps_manager_mark_dirty(struct ps_manager *m)
{
	m->unsaved = m->stirred = true;
}

static inline int64_t
ps_manager_park_us(const struct ps_manager *m)
{
	return ps_view_is_large(&m->view) ? PS_LARGE_CLUSTER_PARK_US : PS_MANAGER_PARK_US;
}

static inline void
ps_manager_view_changed(struct ps_manager *m)
{
	m->changed = true;
	ps_manager_mark_dirty(m);
}

/* A manager that hears nobody at all may be the one that is cut off, so that time does not count.
 */
static inline int64_t
ps_member_silence_us(const struct ps_manager *m, const struct ps_liveness *member)
{
	int64_t deaf_us = m->net->now_us - m->asked_us - PS_STABLE_US;

	return m->net->now_us - member->heard_us - (deaf_us > 0 ? deaf_us : 0);
}

static inline bool
ps_member_is_stable(const struct ps_manager *m, const struct ps_liveness *member)
{
	return m->net->now_us - member->heard_us < PS_STABLE_US &&
	       m->net->now_us >= member->steady_us;
}

/* Resize an array from count items to wanted, zeroing the new; on failure the manager fails. */
int ps_manager_resize(struct ps_manager *m, void *array_address, size_t count, size_t wanted,
                      size_t item_size);

/* queries.c */
ps_handler ps_handle_ping, ps_handle_view, ps_handle_sync, ps_handle_exited, ps_handle_status,
    ps_handle_close;

/* Answer a worker with the job's figures less its own, which it knows better itself. */
void ps_put_others_figures(const struct ps_manager *m, struct ps_query *q);

/* Written as the reply leaves, so that it tells of the same moment as the reply's view. */
void ps_put_status(const struct ps_manager *m, struct ps_buffer *out);

/* tasks.c */
ps_handler ps_handle_task;

/* history.c */
ps_handler ps_handle_history;

/* tables.c */
ps_handler ps_handle_table, ps_handle_publish, ps_handle_model_config;
void ps_tables_on_heartbeat(struct ps_manager *m, uint64_t token);
void ps_tables_tick(struct ps_manager *m);
int ps_tables_stage_for_job(struct ps_manager *m, struct ps_table_entry *table,
                            struct ps_error *err);

/* Put the owner's staged tables in the places of their namesakes.  If that changes the model, or
 * there are notes, they become the cluster's. */
int ps_tables_publish(struct ps_manager *m, uint64_t owner, struct ps_bytes notes,
                      struct ps_error *err);

/* Some table that is no model's, and so that no job may drop; or NULL. */
const struct ps_table_entry *ps_find_user_table(const struct ps_view *view);

/* rules.c.  Give a new table's rule its full name and check it; return as a handler does. */
int ps_rules_resolve(const struct ps_manager *m, struct ps_table_entry *table,
                     struct ps_error *err);

/* Fail if some shard lacks this table's rule; or if a shard with these offers lacks some table's.
 */
int ps_rules_require(const struct ps_manager *m, const struct ps_table_entry *table,
                     struct ps_error *err);
int ps_rules_check_shard(const struct ps_manager *m, struct ps_bytes offers, struct ps_error *err);

/* shards.c */
uint32_t ps_shard_of(const struct ps_manager *m, uint64_t token);
int ps_shard_reported(struct ps_manager *m, struct ps_query *q, uint64_t serial);
void ps_shard_ended(struct ps_manager *m, uint32_t id, const char *how);
void ps_shards_tick(struct ps_manager *m);

/* balancer.c: deal the ranges' targets to the shards that are up, moving as few as it can. */
void ps_ranges_choose_targets(struct ps_manager *m);

/* placement.c */
int ps_ranges_restart(struct ps_manager *m, uint32_t range_bits);
void ps_ranges_assign(struct ps_manager *m);

/* After a loss, start again with empty ranges on the shards that are left, unless that would drop a
 * table that is not a model's. */
int ps_ranges_recover(struct ps_manager *m);

/* Every copy loads its range from a checkpoint by itself, and no range moves meanwhile. */
void ps_ranges_await_loading(struct ps_manager *m);
void ps_range_loaded(struct ps_manager *m, uint32_t range, uint32_t shard);
bool ps_ranges_are_loaded(const struct ps_manager *m);

void ps_ranges_tick(struct ps_manager *m);
void ps_range_ready(struct ps_manager *m, uint32_t range);
void ps_range_drop(struct ps_manager *m, uint32_t range, uint32_t shard);
uint32_t ps_ranges_moving(const struct ps_manager *m);

/* join.c */
ps_handler ps_handle_join, ps_handle_leave;
int ps_terms_compare(const struct ps_job_params *ours, const struct ps_job_params *theirs,
                     struct ps_error *err);

/* workers.c */
uint32_t ps_worker_of(const struct ps_manager *m, uint64_t token);
int ps_worker_reported(struct ps_manager *m, struct ps_query *q, uint64_t serial);
void ps_worker_ended(struct ps_manager *m, uint32_t worker, const char *how);
void ps_workers_tick(struct ps_manager *m);
void ps_workers_free(struct ps_manager *m);

/* job.c */
ps_handler ps_handle_gather, ps_handle_start, ps_handle_stop;
void ps_job_end(struct ps_manager *m, enum ps_phase phase, const struct ps_error *why);
void ps_job_fail(struct ps_manager *m, const char *format, ...) PS_PRINTF(2);
void ps_job_tick(struct ps_manager *m);

/* Fail the job for the cluster's fault, unless it is writing files: then only its last checkpoint
 * is given up, and its writers say whether they have succeeded. */
void ps_job_on_cluster_fault(struct ps_manager *m, const char *why);

/* lanes.c */
int ps_lanes_plan(struct ps_manager *m, struct ps_error *err);
int ps_lanes_restore(struct ps_manager *m, const struct ps_manifest *manifest,
                     struct ps_error *err);

/* Give every lane that has not ended to a worker; return one that nobody can run, or PS_NOBODY. */
uint32_t ps_lanes_assign(struct ps_manager *m);

/* checkpoints.c.  Return 1 if the job now resumes from its checkpoint, 0 if it starts afresh. */
int ps_checkpoints_resume(struct ps_manager *m, struct ps_error *err);

/* Once every copy has loaded it, make the checkpoint the cluster's model. */
int ps_checkpoints_publish(struct ps_manager *m, struct ps_error *err);
void ps_checkpoints_on_piece(struct ps_manager *m, uint32_t range, const struct ps_piece *piece);

/* Write the manifest of the newest checkpoint that is whole; the last one only with `last`. */
int ps_checkpoints_commit(struct ps_manager *m, bool last, struct ps_error *err);

/* If the job wrote no last checkpoint, let the next one replace that which is there. */
void ps_checkpoints_mark_finished(struct ps_manager *m);

/* state.c.  Loading returns 1, or 0 if there is no file. */
int ps_manager_save(struct ps_manager *m, struct ps_error *err);
int ps_manager_load(struct ps_manager *m, struct ps_error *err);
bool ps_manager_state_is_closed(const struct ps_buffer *file);

#endif
