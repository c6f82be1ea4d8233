#include "client/kv/fetch.h"

#include "client/core.h"
#include "client/kv/tables.h"

/* The last job's model stands while the next one gathers, which may itself wait for this reader. */
static bool
is_preparing(const struct ps_client *c, bool has_notes)
{
	enum ps_phase phase = c->session.view.job.phase;

	return phase == PS_PHASE_SETUP || phase == PS_PHASE_LOADING ||
	       (phase == PS_PHASE_GATHERING && !has_notes);
}

int
ps_client_await_model_config(struct ps_client *client, struct ps_bytes *notes, struct ps_error *err)
{
	while (ps_client_get_model_config(client, notes, err) == 0) {
		if (!is_preparing(client, notes->size > 0))
			return 0;
		if (ps_client_poll(client, PS_MANAGER_PARK_US, client->net->now_us, err) < 0)
			break;
	}
	return -1;
}

static int
add_pulls(struct ps_client *c, struct ps_op *op, const struct ps_access *accesses, size_t count,
          struct ps_error *err)
{
	for (const struct ps_access *a = accesses; a < accesses + count; a++) {
		const struct ps_table_entry *table = ps_client_table(c, a->table, err);

		if (!table)
			return -1;
		if (ps_op_add_operand(op,
		                      &(struct ps_operand){ table->id, table->width, a->positions,
		                                            a->count, a->values, false },
		                      false) < 0)
			return ps_fail_memory(err);
	}
	return 0;
}

int
ps_fetch(struct ps_client *client, const struct ps_access *accesses, size_t count,
         struct ps_error *err)
{
	struct ps_op op = { 0 };
	int result = ps_wait(client, client->errands.issued, err);

	ps_op_begin(&op, &(struct ps_request_args){ .type = PS_REQUEST_PULL, .stored_only = true });
	if (result == 0)
		result = add_pulls(client, &op, accesses, count, err);
	if (result == 0)
		result = ps_client_run_op(client, &op, false, err);
	ps_op_free(&op);
	return result;
}
