/* What shards and workers tell the manager. */
#ifndef PS_WIRE_PROTO_REPORT_H
#define PS_WIRE_PROTO_REPORT_H

#include "wire/proto/lane.h"
#include "wire/proto/view.h"

/* One range's file in a checkpoint. */
struct ps_checkpoint_piece {
	uint64_t serial; /* 0: none */
	uint32_t epoch;
	uint64_t steps, size, hash;
};

/* A shard's report is this, then a ps_range_report for each range that it is the primary of. */
struct ps_shard_report {
	char address[PS_ADDRESS_SIZE];
	uint64_t host;
	uint32_t pid, wanted_id;
	bool draining;
	uint32_t job;            /* the job that the rest speaks of */
	struct ps_error failure; /* what it could not do for that job */
};

struct ps_range_report {
	uint32_t range, epoch;
	bool ready;  /* its joiner has caught up or, if it is sealed, all its copies have */
	bool loaded; /* from the checkpoint */
	uint32_t unreachable; /* a copy that does not answer, or PS_NOBODY */
	uint64_t steps;
	struct ps_checkpoint_piece piece; /* the last that is safely written */
};

/* A worker's report is this, its step stats, and the number of each lane that it has seen end. */
struct ps_worker_report {
	uint32_t job;
	bool written;
	bool may_rebalance; /* a lane may be taken from it to even out the work */
	double figures[PS_FIGURES];
};

/* What all the workers of a job, and a resume, must agree on. */
struct ps_job_params {
	uint32_t lanes, passes, staleness;
	uint64_t checkpoint_steps;
	bool resume;
	struct ps_bytes settings;
};

struct ps_join_request {
	uint32_t rank, pid; /* rank may be PS_NOBODY */
	char name[PS_LABEL_SIZE];
	uint64_t inputs, outputs;
	bool is_private;
	bool writes_model;  /* at the end */
	bool saves_model;   /* as it goes, and so when the job is stopped */
	int64_t timeout_us; /* for the others to come */
	struct ps_job_params params;
};

PS_CODED(ps_checkpoint_piece)
PS_CODED(ps_shard_report)
PS_CODED(ps_range_report)
PS_CODED(ps_worker_report)
PS_CODED(ps_job_params)
PS_CODED(ps_join_request)

void ps_figures_put(struct ps_buffer *out, const double figures[PS_FIGURES]);
void ps_figures_get(struct ps_bytes *in, double figures[PS_FIGURES]);

/* Add one worker's figures to a total. */
void ps_figures_add(double totals[PS_FIGURES], const double figures[PS_FIGURES]);

#endif
