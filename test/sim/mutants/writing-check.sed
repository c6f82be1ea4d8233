# lib/manager/job.c
s/if (job->phase != PS_PHASE_WRITING || !job->writes_model) {/if (true) {/
