/* The models that --save-every writes while the job runs. */
#include "learn/step/trainer.h"

int
ps_trainer_save_interim(struct ps_trainer *t, bool is_last, struct ps_error *err)
{
	int64_t every_us = t->options->endless.save_every_us;
	const struct ps_job_info *job;

	if (!every_us)
		return 0;
	if (!t->save_due_us)
		t->save_due_us = ps_now_us() + every_us;
	if (!is_last && ps_now_us() < t->save_due_us)
		return 0;
	job = ps_job_info(t->client);
	/* Steps count once they are acknowledged, so one that a save just misses brings another. */
	if (!job->leader || job->totals[PS_FIGURE_STEPS] == (is_last ? 0 : t->saved_steps))
		return 0;
	t->saved_steps = job->totals[PS_FIGURE_STEPS];
	if (ps_trainer_write_model(t, false, err) < 0)
		return -1;
	t->save_due_us = ps_now_us() + every_us; /* a slow save must leave time to learn */
	return 0;
}
