/*
 * A worker's part in a job, as a learner sees it: no sockets and no membership.
 *
 *	ps_job_join
 *	unless info.started: ps_job_gather as often as needed; the leader stages
 *	    and loads the tables; ps_job_start, which publishes them
 *	ps_job_wait, and act on each event, until PS_EVENT_DONE
 *	ps_job_leave
 */
#ifndef PS_CLIENT_JOB_H
#define PS_CLIENT_JOB_H

#include <ps/client.h>

#include "base/bytes.h"
#include "wire/filter/filter.h"

struct ps_job_request {
	const char *name; /* NULL: this rank's next job */
	/* One "--option value" a line; all workers, and a resume, must agree. */
	const char *settings;
	uint64_t inputs;  /* workers with the same number share their inputs */
	uint64_t outputs; /* one of the workers with the same number writes them; 0: none */
	bool is_private;  /* a pipe: one lane, which nobody else can read */
	uint32_t lanes;   /* 0: one for each worker */
	uint32_t passes;  /* all workers must agree; a resume may raise it */
	uint32_t staleness;
	uint32_t filters; /* from ps_filters_parse; 0: $PS_FILTERS, or else the default */
	bool whole_data;  /* the solver works on all rows at once, so every lossless filter helps */
	uint64_t checkpoint_steps; /* 0: none */
	bool resume;
	bool writes_model; /* among its outputs */
	bool saves_model;  /* as it goes, and so once more when the job is stopping */
	const char *state; /* the state directory, or NULL for the cluster's */
};

struct ps_job_info {
	uint32_t lanes, workers, shards, range_bits;
	uint32_t filters;     /* those in use; with PS_FILTER_DEFAULT, more to other hosts */
	bool started;         /* set-up is over: this worker came late, or the job resumed */
	bool stopping;        /* the leader is to save the model, and call ps_job_written */
	bool leader;          /* true for one worker: it prepares the tables and shows progress */
	uint32_t place;       /* among all the workers */
	uint32_t part, parts; /* during set-up, its place among the workers with the same inputs */
	uint32_t first_lane;  /* of those that read its inputs */
	struct ps_bytes model_config; /* once started, what the leader gave to ps_job_start */
	struct ps_bytes inventory;    /* and to ps_job_set_inventory */
	double totals[PS_FIGURES];    /* over all workers; the others' are up to 0.1 s old */
};

/* Wait until every worker has joined.  A client is in one job at a time. */
int ps_job_join(struct ps_client *client, const struct ps_job_request *request,
                struct ps_error *err);

/* The job as it stands now; borrowed until the next call on the client. */
const struct ps_job_info *ps_job_info(struct ps_client *client);

/* Exchange bytes with every worker.  *all is one blob (ps_get_blob) for each, in rank order,
 * borrowed until the next call on the client. */
int ps_job_gather(struct ps_client *client, struct ps_bytes mine, struct ps_bytes *all,
                  struct ps_error *err);

/* Lend ps_job_start bytes that describe the inputs, which checkpoints keep.  With them, a job
 * resumes even on workers whose inputs have another number, and each must check its own. */
void ps_job_set_inventory(struct ps_client *client, struct ps_bytes inventory);

/* End set-up, and wait until the leader has.  Only the leader's model config counts. */
int ps_job_start(struct ps_client *client, struct ps_bytes model_config, struct ps_error *err);

/* Fail if the job has.  Long work between other calls asks this now and then. */
int ps_job_check(struct ps_client *client, struct ps_error *err);

enum ps_event_kind {
	PS_EVENT_NONE,      /* the time ran out, or ps_job_wake was called */
	PS_EVENT_LANE,      /* run this lane from clock and cursor, forgetting any step under way */
	PS_EVENT_LOST,      /* the lane is another's now; its step is forgotten */
	PS_EVENT_STEP_DONE, /* the lane's push is acknowledged and its pull is filled in */
	PS_EVENT_WRITE,     /* all lanes have ended: write the results, then call ps_job_written */
	PS_EVENT_DONE,      /* the results are in place */
};

struct ps_event {
	enum ps_event_kind kind;
	uint32_t lane;
	uint32_t part, parts;    /* LANE: which share of this worker's inputs it is */
	uint64_t clock;          /* LANE */
	struct ps_cursor cursor; /* LANE; for WRITE, rows, loss and weight over all lanes */
	/* LANE: the lane states of ranges that are further on, ascending, one for each clock. Steps
	 * that are taken again must end where those did.  Borrowed until the next call. */
	const struct ps_lane_state *ahead;
	size_t ahead_count;
};

/* Move messages, and wait up to timeout_ms for an event.  Fails when the job does. */
int ps_job_wait(struct ps_client *client, int timeout_ms, struct ps_event *event,
                struct ps_error *err);

/* After that, take an event that has come already, or return false. */
bool ps_job_take_event(struct ps_client *client, struct ps_event *event);

/* Make ps_job_wait return.  Any thread may call this. */
void ps_job_wake(struct ps_client *client);

/* Rows of one table; positions are strictly ascending. */
struct ps_access {
	int table;
	const uint64_t *positions;
	size_t count;
	float *values;
	bool as_pulled; /* in a push: the positions of the lane's pull at push_clock */
};

/* A push, then a pull; either may be left out.  At staleness 0 the pull is at next_clock.
 * Above 0 it may be one further, so that it travels while the batch between is computed. */
struct ps_step {
	bool has_push;
	bool last; /* the lane ends with this push, and there is no pull */
	uint64_t push_clock, next_clock;
	struct ps_cursor cursor; /* as it is after the push */
	const struct ps_access *push;
	size_t push_count;

	bool has_pull;
	uint64_t pull_clock;
	const struct ps_access *pull;
	size_t pull_count;
	/* A table of the rule `sparse` is pulled without values, into a buffer for each range. */
	struct ps_buffer *sparse;

	/* What the filters may do. */
	bool repeats;     /* these key lists are likely to come again */
	bool lossy_push;  /* the pushed values are gradients, and may be rounded or held back */
	float pull_grain; /* pulled values may be rounded to multiples of this power of two; or 0 */
};

/* Send a lane's step; a lane has one under way.  *step and its accesses are copied, but their
 * positions and values are borrowed until the lane's next event. */
int ps_job_step(struct ps_client *client, uint32_t lane, const struct ps_step *step,
                struct ps_error *err);

/* Send one table of the lane's push at this clock before the rest is known, unless a step is under
 * way or filters would apply.  The step must still have that table, with the same values.
 * Nothing is borrowed.  This moves messages, so other pulls may be filled in, but never waits. */
int ps_job_push_early(struct ps_client *client, uint32_t lane, uint64_t clock,
                      const struct ps_access *access, struct ps_error *err);

/* Set one of the learner's figures. */
void ps_job_figure(struct ps_client *client, enum ps_figure figure, double value);

/* Say, before the first step, that the learner's lanes hold state which no shard has. */
void ps_job_hold_state(struct ps_client *client);

/* The bytes that this worker has sent and received since it joined. */
double ps_job_own_bytes(struct ps_client *client);

/* Report often enough for the manager to keep the job's log, and perhaps its timeline. */
void ps_job_record(struct ps_client *client, bool timeline);

/* Whether the job is known to have ended with its results in place. */
bool ps_job_is_done(const struct ps_client *client);

/* Why a job that is done has no last checkpoint, though it takes them; or NULL. */
const char *ps_job_checkpoint_failure(const struct ps_client *client);

/* Ask the manager whether others may have written the model since this worker began to, as happens
 * if it was stopped meanwhile.  Only the leader writes one that is not the last. */
bool ps_job_is_superseded(struct ps_client *client, bool is_last);

int ps_job_written(struct ps_client *client, struct ps_error *err);

/* Ask the job to save its work and stop; ps_job_wait then fails, saying how to resume. */
int ps_job_stop(struct ps_client *client, struct ps_error *err);

/* Leave.  Unless failure is NULL the whole job fails with it; then it may be called without
 * having joined, so that the other workers do not wait for this one. */
void ps_job_leave(struct ps_client *client, const struct ps_error *failure);

#endif
