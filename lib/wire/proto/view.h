/* The view: the cluster's configuration, which only the manager changes and all members cache. */
#ifndef PS_WIRE_PROTO_VIEW_H
#define PS_WIRE_PROTO_VIEW_H

#include <limits.h>

#include "wire/proto/message.h"

#define PS_NOBODY UINT32_MAX

/* In a shard's report, in place of a range's number: the rest of it is offers of rules. */
#define PS_OFFERS_MARK UINT32_MAX

/* The serial of the checkpoint that ends a job; the others' is their step count. */
#define PS_FINAL_CHECKPOINT UINT64_MAX

enum {
	PS_LARGE_CLUSTER = 128, /* shards and workers */
	PS_MAX_REPLICAS = 6,
	PS_MAX_COPIES = PS_MAX_REPLICAS + 2, /* one more while a range moves */
	PS_MAX_RANGE_BITS = 16,
	PS_MAX_MEMBERS = PS_MAX_LIST, /* shards ever seen; a job's workers; a job's lanes */
	PS_LABEL_SIZE = 64,
	PS_RULE_SIZE = 192,
	PS_REASON_SIZE = 800,
};

enum ps_member_state {
	PS_MEMBER_ABSENT,
	PS_MEMBER_UP,
	PS_MEMBER_DRAINING,
	PS_MEMBER_SILENT, /* it may come back */
	PS_MEMBER_DEAD,
	PS_MEMBER_LEFT,
};

enum ps_phase {
	PS_PHASE_NONE,
	PS_PHASE_GATHERING,
	PS_PHASE_SETUP,
	PS_PHASE_LOADING,
	PS_PHASE_RUNNING,
	PS_PHASE_WRITING,
	PS_PHASE_STOPPING,
	PS_PHASE_DONE,
	PS_PHASE_FAILED,
	PS_PHASE_STOPPED,
};

/* Who holds a range.  An update reaches the copies in order, so none is ahead of an earlier one,
 * and dropping any of them is always safe. */
struct ps_placement {
	uint32_t epoch;                 /* rises with every change here */
	uint32_t count;                 /* 0: not yet assigned, or lost */
	uint32_t copies[PS_MAX_COPIES]; /* shard ids; the first is the primary */
	uint32_t joiner;                /* a shard that is being given a copy, or PS_NOBODY */
	bool sealed; /* takes no request, so that its copies catch up and may change order */
};

struct ps_shard_entry {
	uint64_t token;
	uint8_t state;
	char address[PS_ADDRESS_SIZE];
};

struct ps_table_entry {
	uint32_t id; /* never reused; the list ascends by it */
	uint32_t width;
	bool doubles; /* its values are, and so each takes two floats in a slice */
	char name[PS_LABEL_SIZE];
	char rule[PS_RULE_SIZE];
	bool of_model;    /* a job made it, and a later job may replace it */
	bool is_staged;   /* only its owner knows it by its name */
	uint64_t owner;   /* its job's run, or its loader's token; 0 if it was never staged */
	int64_t heard_us; /* of that loader; the manager's own */
};

struct ps_lane_entry {
	uint32_t worker; /* or PS_NOBODY */
	uint32_t part, parts;
};

struct ps_job_entry {
	uint32_t number; /* from 1 */
	uint8_t phase;
	char name[PS_LABEL_SIZE];
	uint64_t run; /* tells this job's checkpoint files from those of earlier runs */
	uint32_t staleness, leader;
	uint64_t checkpoint_steps;
	bool writes_model;     /* it ends by writing its model */
	bool saves_model;      /* it writes its model as it goes, and once more if it is stopped */
	bool final_checkpoint; /* every range is to write PS_FINAL_CHECKPOINT now */
	bool reopens; /* it resumes with more passes or a pipe to check, so ended lanes go on */
	uint32_t lane_count, worker_count;
	struct ps_lane_entry *lanes;
	uint8_t *writers; /* for each worker: whether it is to write the results */
	struct ps_error failure;
	char checkpoint_failure[PS_REASON_SIZE]; /* why it lacks its last checkpoint, or "" */
};

struct ps_view {
	uint64_t cluster, version;
	uint32_t generation; /* rises when every range starts again, empty or from a checkpoint */
	uint32_t range_bits, replicas;
	bool assigned, closing;
	char state[PATH_MAX]; /* the state directory, if it lasts */
	char loss[PS_REASON_SIZE];
	struct ps_placement *ranges;
	uint32_t shard_count, table_count;
	struct ps_shard_entry *shards; /* by id */
	struct ps_table_entry *tables;
	struct ps_job_entry job;
	struct ps_error previous_failure; /* of the job before; kind 0 if it finished */
};

static inline uint32_t
ps_view_ranges(const struct ps_view *view)
{
	return view->ranges ? UINT32_C(1) << view->range_bits : 0;
}

/* Each member long-polls the manager, which with so many must answer less often. */
static inline bool
ps_view_is_large(const struct ps_view *view)
{
	return view->shard_count + view->job.worker_count > PS_LARGE_CLUSTER;
}

static inline bool
ps_phase_active(enum ps_phase phase)
{
	return phase > PS_PHASE_NONE && phase < PS_PHASE_DONE;
}

static inline bool
ps_table_is_users(const struct ps_table_entry *table)
{
	return !table->of_model && !table->is_staged;
}

static inline bool
ps_job_saves_on_stop(const struct ps_job_entry *job)
{
	return job->checkpoint_steps || job->saves_model ||
	       (job->phase == PS_PHASE_WRITING && job->writes_model);
}

const char *ps_phase_name(enum ps_phase phase);
const char *ps_member_state_name(enum ps_member_state state);

/* A shard's place among the copies, or -1. */
int ps_placement_find(const struct ps_placement *placement, uint32_t shard);

/* Whether the range has no copy on a shard that lives.  One that is only silent may return. */
bool ps_view_has_lost(const struct ps_view *view, const struct ps_placement *range);

const struct ps_table_entry *ps_view_table(const struct ps_view *view, uint32_t id);

/* The one that this owner has staged, if there is one, or else the published one. */
const struct ps_table_entry *ps_view_table_named(const struct ps_view *view, const char *name,
                                                 uint64_t owner);

typedef bool ps_table_filter(const struct ps_table_entry *table, uint64_t argument);
ps_table_filter ps_table_is_staged;

/* Remove the tables that pass the filter, and return whether there were any. */
bool ps_view_drop_tables(struct ps_view *view, ps_table_filter *filter, uint64_t argument);

PS_CODED(ps_table_entry)

/* ps_view_get fills a view that the caller frees, or sets in->failed and leaves it empty. */
PS_CODED(ps_view)
void ps_view_free(struct ps_view *view);

#endif
