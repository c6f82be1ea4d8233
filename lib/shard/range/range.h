/* The replicated state of one range: rows, lane clocks, and what makes a push count once. */
#ifndef PS_SHARD_RANGE_RANGE_H
#define PS_SHARD_RANGE_RANGE_H

#include "store/table/rows.h"
#include "store/table/vector.h"
#include "wire/proto/request.h"
#include "wire/proto/view.h"

enum ps_update_kind {
	PS_UPDATE_CONFIRM, /* changes nothing, but a deposed primary cannot replicate it */
	PS_UPDATE_PUSH,
	PS_UPDATE_PUT,
	PS_UPDATE_STEP
};

struct ps_lane_advance {
	uint32_t lane;
	struct ps_lane_state after;
};

/* The only way a range changes.  Every copy applies the same ones in the same order. */
struct ps_update {
	uint8_t kind;
	uint64_t token, sequence; /* PUSH, PUT */
	bool counts;              /* PUSH: this is the first of its ranges */
	uint32_t job;             /* STEP */
	uint32_t advance_count;
	const struct ps_lane_advance *advances;
	const struct ps_slices *slices;
};

/* What a decoded update borrows from, beside its bytes.  Zero it to start; free advances. */
struct ps_update_space {
	struct ps_lane_advance *advances;
	size_t advance_capacity;
	struct ps_slices slices;
};

/* The tables and the job of the present view, as ranges need them. */
struct ps_range_env {
	struct ps_arena *arena;
	const struct ps_view *view;
	struct ps_table_spec *specs; /* one for each of the view's tables */
	bool embedded;
};

struct ps_range_table {
	uint32_t id, width, state_width;
	struct ps_rows *rows;
};

struct ps_pusher {
	uint64_t token, sequence;
};

struct ps_range {
	uint32_t number, bits;
	uint64_t updates; /* how many it has applied */
	uint64_t pushes;  /* those that it was the first range of; no checkpoint keeps this */
	struct ps_range_table *tables;
	uint32_t table_count;
	bool evicts; /* some table forgets old rows */

	uint32_t job, lane_count;
	bool synchronous;
	struct ps_lane_state *lanes;
	uint64_t min_clock;    /* the lowest clock of a lane that has not ended, or UINT64_MAX */
	uint32_t at_min_clock; /* how many lanes are at that clock */
	uint64_t steps;        /* that the slowest lane has taken */

	/* The weights that the last synchronous step replaced, as slices of states or of their
	 * starts: a lane's successor must read what the dead worker read, though some ranges have
	 * moved on. */
	bool keeps_undo;
	struct ps_buffer undo;
	uint64_t undo_clock;

	struct ps_pusher *pushers; /* unclocked clients, by token */
	size_t pusher_count, pusher_capacity;
};

static inline struct ps_range_table *
ps_range_table(const struct ps_range *range, uint32_t id)
{
	for (uint32_t i = 0; i < range->table_count; i++)
		if (range->tables[i].id == id)
			return &range->tables[i];
	return NULL;
}

/* Calls that return -1 ran out of memory. */

/* Follow a new view: drop and add tables, and start a new job's lanes. */
int ps_range_follow_view(struct ps_range *range, const struct ps_range_env *env);

/* Leave it empty, with its number. */
void ps_range_clear(struct ps_range *range);

/* Whether the slices fit their tables and, if the shard is full, have no new key. */
enum ps_outcome ps_range_admit(const struct ps_range *range, const struct ps_slices *slices,
                               bool states, bool is_full);
bool ps_range_has_push(const struct ps_range *range, uint64_t token, uint64_t sequence);
void ps_range_find_min_clock(struct ps_range *range);
int ps_range_apply(struct ps_range *range, const struct ps_update *update);

/* update.c */
void ps_update_put(struct ps_buffer *out, const struct ps_update *update);
void ps_update_get(struct ps_bytes *in, struct ps_update_space *space, struct ps_update *update);

/* snapshot.c: the whole state as bytes, for a new copy or a checkpoint. */
void ps_range_save(const struct ps_range *range, bool as_checkpoint, struct ps_buffer *out);

/* Replace the state.  Bad bytes set in->failed and give -1. */
int ps_range_load(struct ps_range *range, const struct ps_range_env *env, struct ps_bytes *in);

/* Likewise from a checkpoint, but take only the lanes and the tables that the job has staged, which
 * are empty so far. table_shift is added to each stored table's id. */
int ps_range_resume(struct ps_range *range, const struct ps_view *view, struct ps_bytes *in,
                    uint32_t table_shift);

/* vector.c: PS_REQUEST_VECTOR. */

/* Set *slices to the states that the request would store, which are borrowed from *rows. */
enum ps_outcome ps_range_combine(const struct ps_range *range, const struct ps_vector_args *args,
                                 struct ps_new_rows *rows, struct ps_slices *slices);

/* Append the payload of a request that only reads. */
enum ps_outcome ps_range_measure(const struct ps_range *range, const struct ps_vector_args *args,
                                 struct ps_buffer *reply);

/* topics.c */

/* Count these pages instead of the stored ones that they replace; with sign -1, the reverse. */
int ps_topics_recount(const struct ps_range *range, const struct ps_slice *pages, int sign);

/* Append the sparse rows of a pull's words; with undone, as they were before the last step. */
void ps_topics_read(const struct ps_range *range, const struct ps_slice *pull, bool undone,
                    struct ps_buffer *out);

#endif
