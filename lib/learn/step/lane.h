/*
 * What every lane has and does, whatever its algorithm: it reads its share of the input, keeps a
 * clock and a cursor, and sends one step at a time.  learn/train/driver.c runs the lanes.
 */
#ifndef PS_LEARN_STEP_LANE_H
#define PS_LEARN_STEP_LANE_H

#include <stdatomic.h>

#include "learn/step/trainer.h"

/* An algorithm's own struct starts with this. */
struct ps_train_lane {
	struct ps_train_lane *next; /* among those that this worker holds */
	struct ps_trainer *trainer;
	uint32_t number;
	struct ps_cursor cursor; /* the driver sets these two before each seek */
	uint64_t clock;

	struct ps_prefetcher *prefetcher; /* or NULL */
	struct ps_buffer step_ends;
	atomic_bool is_waiting; /* for the prefetcher, which must then wake this worker */
	bool needs_help;        /* it is among the trainer's lanes_to_help */
	struct ps_train_lane *next_to_help;
	uint64_t hash; /* of the rows that have been loaded */
};

/* A way of stepping.  No function waits, but for the first three and `conclude`. */
struct ps_algorithm {
	/* The leader makes work tables, before the model's and after them; then each worker starts.
	 * Each may be NULL. */
	int (*before_tables)(struct ps_trainer *t, struct ps_error *err);
	int (*after_tables)(struct ps_trainer *t, struct ps_error *err);
	int (*start)(struct ps_trainer *t, struct ps_error *err);
	void (*stop)(struct ps_trainer *t); /* even if it never started */

	/* A lane starts as zeros, and `start` may make it larger; `close` frees what it holds. */
	size_t lane_size;
	void (*close)(struct ps_train_lane *lane);

	/* Go to the lane's clock and cursor, forgetting any step under way. */
	int (*seek)(struct ps_train_lane *lane, const struct ps_event *grant, struct ps_error *err);

	/* Take what has been read, and send a step if one is ready; and take its answer. */
	int (*advance)(struct ps_train_lane *lane, struct ps_error *err);
	void (*answered)(struct ps_train_lane *lane);

	/* Whether there is something to compute, and for which clock; and do a little of it. */
	bool (*ready)(const struct ps_train_lane *lane, uint64_t *clock);
	int (*compute)(struct ps_train_lane *lane, struct ps_error *err);

	/* How much of its work is done, from 0 to 1. */
	double (*fraction)(const struct ps_train_lane *lane);

	/* Once all lanes have ended, before the model is written. */
	int (*conclude)(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err);
	struct ps_progress_format format;
};

/* Read the lane's share: from its start, or else from its cursor in place of what it was reading.
 * The options need only say what is particular to the algorithm; batch_rows gets the lane. */
int ps_lane_read(struct ps_train_lane *lane, const struct ps_event *grant,
                 struct ps_prefetch_options options, struct ps_error *err);
int ps_lane_stream(struct ps_train_lane *lane, const struct ps_event *grant,
                   struct ps_prefetch_options options, struct ps_error *err);

/* ps_prefetch_take; the worker is woken when what has not come yet does. */
enum ps_prefetch_status ps_lane_take(struct ps_train_lane *lane, const struct ps_batch **batch,
                                     struct ps_error *err);

/* Read a little for a lane that is waiting for a batch, in place of sleeping.  Return false if
 * there was nothing to do, and no lane has been woken since the last call. */
bool ps_lanes_read_ahead(struct ps_trainer *t);

/* Or load all of one pass, a few batches at a call.  Return 1 after the last. */
typedef int ps_batch_loader(struct ps_train_lane *lane, const struct ps_batch *batch,
                            struct ps_error *err);
int ps_lane_load(struct ps_train_lane *lane, ps_batch_loader *add, struct ps_error *err);
int ps_lane_fail_other_rows(const struct ps_train_lane *lane, struct ps_error *err);

void ps_lane_stop_reading(struct ps_train_lane *lane);

/* Zero it to start. */
struct ps_step_builder {
	struct ps_step step;
	struct ps_access push[PS_MAX_TABLES], pull[PS_MAX_TABLES];
};

typedef void ps_step_adder(struct ps_step_builder *next, int table, const uint64_t *positions,
                           size_t count, void *values);
ps_step_adder ps_step_add_push, ps_step_add_pull;

/* Send the step of a lane that has loaded its rows, and has moved its clock and cursor past any
 * push. */
int ps_lane_send(struct ps_train_lane *lane, struct ps_step_builder *next, struct ps_error *err);

#endif
