#include "client/admin/task.h"

#include "client/core.h"

int
ps_cluster_task(struct ps_client *client, const struct ps_task_report *report,
                struct ps_task_reply *news, struct ps_error *err)
{
	struct ps_task_reply heard;
	struct ps_bytes answer;

	ps_task_report_put(ps_session_call(&client->session, PS_REQUEST_TASK), report);
	if (ps_client_call(client, &answer, err) < 0)
		return -1;
	ps_task_reply_get(&answer, &heard);
	if (!ps_bytes_done(&answer))
		return ps_fail(err, "malformed reply from the manager");
	*news = heard;
	return 0;
}
