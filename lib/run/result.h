/* How a run went, and the record of that in its state directory. */
#ifndef PS_RUN_RESULT_H
#define PS_RUN_RESULT_H

#include "client/admin/control.h"
#include "run/run-dir.h"
#include "wire/proto/task.h"

struct ps_run_result {
	struct ps_error error; /* kind 0 for a success */
	bool is_printed;       /* another process has told the user why */
	bool stopped;          /* by SIGTERM */
	bool is_written;
	uint64_t resume_step; /* of the checkpoint from which an unfinished job can go on, or 0 */
};

/* What the result is decided from. */
struct ps_run_state {
	const struct ps_cluster_status *status;
	const struct ps_task_reply *copies;
	bool terminated;
	bool saving; /* SIGTERM was answered by asking the job for a last checkpoint */
};

uint64_t ps_step_to_resume(const struct ps_cluster_status *status);
struct ps_run_result ps_run_result_of(const struct ps_run_state *state);

/* Write it to the file "result".  A success that cannot be recorded becomes a failure. */
void ps_run_result_write(struct ps_run_result *outcome, const struct ps_run_dir *dir);

#endif
