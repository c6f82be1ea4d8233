/* Errors about one row of a batch. */
#include "learn/step/trainer.h"

int
ps_trainer_fail_at_row(const struct ps_trainer *t, const struct ps_batch *batch, uint32_t row,
                       const char *advice, struct ps_error *err)
{
	struct ps_error cause = *err;

	if (advice)
		ps_fail(err, "%s; %s", cause.text, advice);
	return ps_inputs_fail_at(t->inputs, &batch->origins[row], err);
}

int
ps_trainer_fail_at_label(const struct ps_trainer *t, const struct ps_batch *batch, uint32_t row,
                         struct ps_error *err)
{
	const char *advice = t->options->init ? "train afresh, and list them all with --classes"
	                                      : "list them all with --classes";
	struct ps_error ignored;

	if (!t->blueprint.notes.classes.count ||
	    ps_require_label(ps_block_label(&batch->block, row), &ignored) < 0)
		advice = NULL;
	return ps_trainer_fail_at_row(t, batch, row, advice, err);
}
