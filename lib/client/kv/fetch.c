#include "client/kv/fetch.h"

#include "client/core.h"

int
ps_fetch(struct ps_client *client, const struct ps_access *accesses, size_t count,
         struct ps_error *err)
{
	struct ps_op op = { 0 };
	int result = ps_wait(client, client->pending.issued, err);

	ps_op_begin(&op, &(struct ps_request_args){ .type = PS_REQUEST_PULL, .stored_only = true });
	if (result == 0)
		result = ps_client_add_accesses(client, &op, accesses, count, false, err);
	if (result == 0)
		result = ps_client_run_op(client, &op, false, err);
	ps_op_free(&op);
	return result;
}
