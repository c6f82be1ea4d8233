#include "run/result.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/util.h"
#include "run/process.h"

bool
ps_has_failed(const struct ps_cluster_status *status)
{
	return status->failure[0];
}

/* The manager's account of a failure says whether resuming can help. */
uint64_t
ps_step_to_resume(const struct ps_cluster_status *status)
{
	bool resumable = status->job_active || strstr(status->failure, "--resume");

	return resumable ? status->checkpoint_clock : 0;
}

static void
explain(const struct ps_run_state *evidence, struct ps_run_result *verdict)
{
	const struct ps_cluster_status *status = evidence->status;
	const struct ps_failed_copy *culprit = &evidence->copies->culprit;
	int ending = (int)culprit->wait_status;
	bool explained = culprit->found && ps_exit_is_explained(ending);
	struct ps_error *err = &verdict->error;

	if (status->failure[0]) {
		(void)ps_fail(err, "%s", status->failure);
		/* Workers of a failed job print its failure as they exit. */
		verdict->known = explained && strcmp(status->phase, "failed") == 0;
	} else if (culprit->lost) {
		(void)ps_fail(err, "worker %" PRIu32 " was lost with its task", culprit->rank);
	} else if (culprit->found) {
		(void)ps_fail(err, "worker %" PRIu32 " %s", culprit->rank,
		              ps_exit_text_of(ending).text);
		verdict->known = !explained;
	} else {
		(void)ps_fail(err, "the run was ended before its work was done");
	}
	if (explained)
		err->kind = WEXITSTATUS(ending);
}

struct ps_run_result
ps_run_result_of(const struct ps_run_state *evidence)
{
	const struct ps_task_reply *copies = evidence->copies;
	struct ps_run_result verdict = { .resume_step = ps_step_to_resume(evidence->status) };
	bool finished = !copies->culprit.found && !copies->copies_running &&
	                !ps_has_failed(evidence->status) && !evidence->status->job_active;

	/* A copy that exits 0 on our SIGTERM has not done its work. */
	verdict.stopped = evidence->terminated && !(finished && evidence->saving);
	if (verdict.stopped)
		(void)ps_fail(&verdict.error, "stopped by SIGTERM");
	else if (copies->failure.kind)
		verdict.error = copies->failure;
	else if (!finished)
		explain(evidence, &verdict);
	return verdict;
}

void
ps_run_result_write(struct ps_run_result *verdict, const struct ps_run_dir *dir)
{
	const char *failed = verdict->stopped ? "stopped" : "failed";
	struct ps_error error, reason = verdict->error;
	char text[sizeof reason.text + 128];

	verdict->recorded = true;
	if (dir->temporary)
		return;
	for (char *at = reason.text; (at = strpbrk(at, "\t\r\n"));)
		*at = ' ';
	snprintf(text, sizeof text,
	         "version\t1\noutcome\t%s\nstatus\t%d\ncheckpoint\t%" PRIu64 "\nreason\t%s\n",
	         reason.kind ? failed : "finished", reason.kind, verdict->resume_step, reason.text);
	if (ps_run_dir_write(dir, PS_RESULT_FILE, text, &error) < 0 && !reason.kind)
		verdict->error = error;
}
