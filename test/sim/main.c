/*
 * usage: simulate [-t] [-d DELAY_MS] [-s SHARDS -l LANES] FIRST [LAST]
 *
 * Run the scenario of each seed from FIRST to LAST, and print how often each thing happened.
 * The first check or assertion that fails ends it with the seed, which -t then traces.  With -s and
 * -l the cluster has that size, a reliable net and no faults, to show how its traffic grows.  With
 * -d there are no faults either, but every message takes that long.
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "sim.h"
#include "wire/filter/filter.h"

struct sim sim;

const char *const counter_names[COUNTERS] = {
	[SHARD_KILLED] = "shards_killed",
	[WORKER_KILLED] = "workers_killed",
	[MANAGER_KILLED] = "managers_killed",
	[SHARD_ADDED] = "shards_added",
	[SHARD_DRAINED] = "shards_drained",
	[WORKER_ADDED] = "workers_added",
	[FROZEN] = "freezes",
	[PARTITIONED] = "partitions",
	[JOB_STOPPED] = "stops",
	[ALL_KILLED] = "power_cuts",
	[RESUMED] = "resumes",
	[RANGE_LOST] = "losses_of_all_copies",
	[RANGE_RETURNED] = "returns_of_last_copies",
	[LONG_PAUSE] = "long_pauses",
	[LONG_ABSENCE] = "long_absences_of_the_manager",
	[FAULT_STARTING] = "faults_while_starting",
	[FAULT_SAVING] = "faults_while_saving",
	[FAULT_ENDING] = "faults_at_the_end",
	[TABLES_LOADED] = "loads",
	[PRIMARY_CHANGED] = "new_primaries",
	[MESSAGE_LOST] = "messages_lost",
	[MESSAGE_REPEATED] = "messages_repeated",
	[READ_CHECKED] = "reads_checked",
	[REQUEST_FILTERED] = "requests_filtered",
	[LIST_MISSED] = "key_lists_missed",
};

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): see on_abort */
static void
say(const char *format, va_list arguments)
{
	fprintf(stderr, "seed %" PRIu64 ": %.6f s: ", sim.seed, (double)sim.now_us / PS_SECOND);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
}

void
violation(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	_exit(1);
}

/* assert() has printed the condition.  It aborts from outside stdio, so printing is safe. */
static void
on_abort(int number)
{
	(void)number;
	violation("an assertion fails");
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

void
trace(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (sim.tracing)
		say(format, arguments);
	va_end(arguments);
}

void *
must(void *memory)
{
	if (!memory)
		errx(2, "out of memory");
	return memory;
}

void *
allocate(size_t count, size_t size)
{
	return must(calloc(count, size));
}

uint64_t
draw(uint64_t bound)
{
	return ps_scale(ps_random(&sim.random), bound);
}

bool
chance(double probability)
{
	return probability > 0 && (double)draw(1 << 30) < probability * (1 << 30);
}

static uint32_t
between(uint32_t least, uint32_t most)
{
	return least + (uint32_t)draw(most - least + 1);
}

static void
draw_params(struct params *params)
{
	static const uint32_t stalenesses[] = { 0, 0, 0, 1, 2, 4, PS_ASYNCHRONOUS };
	static const uint32_t replicas[] = { 0, 1, 1, 1, 2, 2 };
	static const enum ps_phase phases[] = { PS_PHASE_NONE,      PS_PHASE_NONE,
		                                PS_PHASE_GATHERING, PS_PHASE_SETUP,
		                                PS_PHASE_LOADING,   PS_PHASE_WRITING,
		                                PS_PHASE_WRITING,   PS_PHASE_STOPPING,
		                                PS_PHASE_DONE };
	static const double rates[] = { 0, 0, 0.002, 0.01, 0.03 };

	params->shape.replicas = replicas[draw(PS_COUNT(replicas))];
	params->shape.shards = params->shape.replicas + between(1, 3);
	params->shape.workers = between(1, 3);
	params->shape.ranges = UINT32_C(1) << between(1, 3);
	params->lanes = between(1, 6);
	params->passes = between(1, 2);
	params->max_steps = between(4, 20);
	params->staleness = stalenesses[draw(PS_COUNT(stalenesses))];
	params->adders = between(0, 2);
	params->checkpoint_steps = chance(0.4) ? between(1, 8) : 0;
	params->loss = rates[draw(PS_COUNT(rates))];
	params->repeats = 3 * rates[draw(PS_COUNT(rates))];
	params->delays = 2 * rates[draw(PS_COUNT(rates))];
	params->faults = between(1, 6);
	params->has_loader = chance(0.3);
	params->fault_phase = phases[draw(PS_COUNT(phases))];
	params->overlapping_faults = chance(0.4);
	params->step_us = 6 * PS_SECOND / params->max_steps / params->passes / params->lanes;
	params->filters =
	    chance(0.3) ? 0 : PS_FILTER_NONE | ((uint32_t)draw(UINT32_MAX) & PS_FILTERS_LOSSLESS);
	params->cache_bytes = chance(0.6) ? between(1, 1000) : 0;
}

/* Slowness alone excuses no failure. */
static void
set_slow_net(struct params *params, uint32_t delay_ms)
{
	params->delay_us = delay_ms * PS_MILLISECOND;
	params->loss = params->delays = 0;
	params->faults = 0;
	params->fault_phase = PS_PHASE_NONE;
	params->overlapping_faults = false;
}

static void
set_size(struct params *params, uint32_t shards, uint32_t lanes)
{
	*params =
	    (struct params){ .shape = { .shards = shards, .workers = lanes / 4, .replicas = 1 },
		             .lanes = lanes,
		             .passes = 1,
		             .max_steps = 2,
		             .step_us = PS_MILLISECOND };
}

static void
print_traffic(uint32_t shards, uint32_t lanes)
{
	double steps = (double)workers_total_steps() * shards;
	double member_seconds = (shards + lanes / 4.0) * (double)sim.now_us / PS_SECOND;

	printf("requests_a_step_a_shard\t%.3f\n", (double)sim.to_shards.messages / steps);
	printf("bytes_a_step_a_shard\t%.1f\n", (double)sim.to_shards.bytes / steps);
	printf("manager_requests_a_second_a_member\t%.1f\n",
	       (double)sim.to_manager.messages / member_seconds);
}

int
main(int argc, char *argv[])
{
	uint64_t first, last, totals[COUNTERS] = { 0 }, digest = 0;
	uint32_t shards = 0, lanes = 0, delay_ms = 0;
	bool tracing = false;

	for (int code; (code = getopt(argc, argv, "td:s:l:")) != -1;) {
		tracing |= code == 't';
		if (code == 'd')
			delay_ms = (uint32_t)strtoul(optarg, NULL, 10);
		if (code == 's' || code == 'l')
			*(code == 's' ? &shards : &lanes) = (uint32_t)strtoul(optarg, NULL, 10);
		if (code == '?')
			optind = argc;
	}
	if (optind == argc || (shards && (shards < 2 || lanes < 4)))
		errx(2, "usage: simulate [-t] [-d DELAY_MS] [-s SHARDS -l LANES] FIRST [LAST]");
	signal(SIGABRT, on_abort);
	first = strtoull(argv[optind], NULL, 10);
	last = strtoull(argv[argc - 1], NULL, 10);
	for (uint64_t seed = first; seed <= last; seed++) {
		sim = (struct sim){ .seed = seed, .random = ps_position(seed), .tracing = tracing };
		if (shards)
			set_size(&sim.params, shards, lanes);
		else
			draw_params(&sim.params);
		if (delay_ms)
			set_slow_net(&sim.params, delay_ms);
		trace("%u shards, %u replicas, %u workers, %u lanes, staleness %u; loss %g, "
		      "delays %g; filters %#x%s",
		      sim.params.shape.shards, sim.params.shape.replicas, sim.params.shape.workers,
		      sim.params.lanes, sim.params.staleness, sim.params.loss, sim.params.delays,
		      sim.params.filters,
		      sim.params.overlapping_faults ? "; overlapping faults" : "");
		run_scenario();
		for (int i = 0; i < COUNTERS; i++)
			totals[i] += sim.counts[i];
		digest = ps_position(digest + sim.digest);
	}
	printf("seeds\t%" PRIu64 "\ndigest\t%016" PRIx64 "\n", last - first + 1, digest);
	for (int i = 0; i < COUNTERS; i++)
		printf("%s\t%" PRIu64 "\n", counter_names[i], totals[i]);
	if (shards)
		print_traffic(shards, lanes);
	return 0;
}
