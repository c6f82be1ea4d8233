/* What the manager remembers for whoever watches.  None of it is saved, and it decides nothing. */
#ifndef PS_MANAGER_ANNALS_H
#define PS_MANAGER_ANNALS_H

#include "wire/metrics/history.h"
#include "wire/proto/message.h"

enum {
	PS_MAX_LOGGED_EVENTS = 64
};

struct ps_manager;
struct ps_worker_history;

/* Zero it to start.  When memory runs out it only remembers less. */
struct ps_manager_history {
	struct ps_history_event incidents[PS_MAX_LOGGED_EVENTS];
	uint32_t incident_count;
	int64_t watched_until_us; /* a closing manager stays so long, for a watcher to hear of it */

	/* The last job that ran.  It is kept while the next gathers, for its leader to write down.
	 */
	uint32_t job, lane_count;
	char name[PS_LABEL_SIZE];
	struct ps_worker_history *workers; /* by place */
	size_t worker_capacity;
	struct ps_history_point *points;
	uint32_t point_count;
	int64_t spacing_us, next_point_us;
	struct ps_buffer intervals;
	bool timeline_is_cut;
};

/* incidents.c */
uint64_t ps_manager_date_us(const struct ps_manager *m);
void ps_history_log(struct ps_manager *m, bool is_failure, const char *format, ...) PS_PRINTF(3);
void ps_history_log_member(struct ps_manager *m, enum ps_role role, uint32_t number,
                           enum ps_member_state from, enum ps_member_state to);

/* Say how a member died, just after it did. */
void ps_history_log_death(struct ps_manager *m, enum ps_role role, uint32_t number,
                          const char *how);

/* history.c.  Call the first before the job enters a phase. */
void ps_history_on_phase(struct ps_manager *m, enum ps_phase phase);
void ps_history_on_step_stats(struct ps_manager *m, uint32_t place,
                              const struct ps_step_stats *sheet);

/* How many of its intervals a worker need not send again. */
uint64_t ps_history_intervals_received(const struct ps_manager *m, uint32_t place);
void ps_manager_history_free(struct ps_manager_history *annals);

#endif
