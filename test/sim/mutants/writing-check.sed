# lib/manager/job.c
s/if (job->phase != PS_PHASE_WRITING || !job->has_outputs) {/if (true) {/
