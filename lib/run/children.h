/* The processes of a run: starting them, and finding those that have ended. */
#ifndef PS_RUN_CHILDREN_H
#define PS_RUN_CHILDREN_H

#include "run/interface.h"
#include "run/run-dir.h"
#include "run/run.h"

enum ps_child_role {
	PS_CHILD_MANAGER,
	PS_CHILD_SHARD,
	PS_CHILD_WORKER
};

struct ps_child {
	enum ps_child_role role;
	uint32_t number; /* a shard's id, a worker's rank, or the rank of a manager's task */
	pid_t pid;       /* 0 unless it is running */
	pid_t last_pid;  /* even once it has ended */
	int wait_status;
	int64_t stopped_us; /* for how long it has been seen stopped */
	bool reported;      /* the manager knows that it has ended */
	bool excused;       /* the job went on without it */
	bool is_printed;    /* to the user */
};

struct ps_children {
	const struct ps_run_options *options;
	struct ps_run_dir *dir;
	char folder[PATH_MAX]; /* of this program; empty if unknown */
	struct ps_hosts hosts; /* to listen on; none for the daemons' own choice */
	char listen[PATH_MAX]; /* for the manager; empty for its own choice */
	struct ps_child manager;
	struct ps_child *all; /* the shards, then the workers */
	struct ps_child *workers;
	size_t count;
};

/* The caller frees children->all, even after a failure. */
int ps_children_init(struct ps_children *children, const struct ps_run_options *options,
                     struct ps_run_dir *dir, struct ps_error *err);

/* Choose where those that are started here will listen. */
int ps_children_choose_address(struct ps_children *children, struct ps_error *err);

/* Start a manager: afresh the first time, then from its state and at the directory's address. */
int ps_children_start_manager(struct ps_children *children, struct ps_error *err);
void ps_children_stop_manager(struct ps_children *children);

/* Start the shards and copies of the directory's assignment.  This changes the environment, so no
 * other thread may run. */
int ps_children_start(struct ps_children *children, struct ps_error *err);

/* Return a child that has just ended, or NULL.  It does not wait. */
struct ps_child *ps_children_reap(struct ps_children *children);

/* Signal the running children of one role. */
void ps_children_signal(const struct ps_children *children, enum ps_child_role role, int number);
size_t ps_children_running(const struct ps_children *children, enum ps_child_role role);

const char *ps_child_role_name(enum ps_child_role role);

#endif
