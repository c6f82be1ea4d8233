#include "learn/train/train.h"

#include "learn/train/stages.h"

int
ps_train(struct ps_client *client, const struct ps_train_options *options,
         const struct ps_train_hooks *hooks, struct ps_error *err)
{
	struct ps_trainer t = { .client = client, .options = options, .hooks = hooks };
	int status = ps_trainer_prepare(&t, err);

	if (status == 0 && t.may_run_trials)
		status = ps_trainer_run_trials(&t, err);
	return ps_trainer_run(&t, status, err);
}
