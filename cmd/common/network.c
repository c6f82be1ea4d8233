#include "network.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/util.h"
#include "compute/cpu/blas.h"
#include "compute/simd.h"

enum {
	MOST_SCHEDULED_STEPS = 1 << 24 /* a float counts no further */
};

/* Read a number from 1 to most, and step past it; 0 if there is none. */
static uint32_t
read_count(char **text, uint32_t most)
{
	unsigned long count = isdigit((unsigned char)**text) ? strtoul(*text, text, 10) : 0;

	return count <= most ? (uint32_t)count : 0;
}

static void
parse_hidden(struct ps_plan *plan)
{
	char *text = optarg;

	memset(plan->hidden, 0, sizeof plan->hidden);
	plan->depth = 0;
	do {
		uint32_t units = read_count(&text, PS_MAX_UNITS);

		if (!units || plan->depth == PS_MAX_LAYERS || (*text && *text != ','))
			bad_usage(
			    "--hidden \"%s\": expected up to %d numbers from 1 to %d, with commas",
			    optarg, PS_MAX_LAYERS, PS_MAX_UNITS);
		plan->hidden[plan->depth++] = units;
	} while (*text++);
}

static struct ps_schedule
parse_schedule(void)
{
	if (strcmp(optarg, ps_schedule_name(PS_CONSTANT)) == 0)
		return (struct ps_schedule){ PS_CONSTANT, 0 };
	for (uint32_t kind = PS_CONSTANT + 1; kind < PS_SCHEDULE_KINDS; kind++) {
		size_t length = strlen(ps_schedule_name(kind));
		uint32_t steps;
		char *text;

		if (strncmp(optarg, ps_schedule_name(kind), length) != 0 || optarg[length] != ':')
			continue;
		text = optarg + length + 1;
		if ((steps = read_count(&text, MOST_SCHEDULED_STEPS)) && !*text)
			return (struct ps_schedule){ kind, (float)steps };
	}
	bad_usage(
	    "--schedule \"%s\": expected constant, linear:N or inverse:N, with N from 1 to %d",
	    optarg, MOST_SCHEDULED_STEPS);
}

static enum ps_device_choice
parse_device(void)
{
	static const char *const names[] = {
		[PS_DEVICE_CPU] = "cpu", [PS_DEVICE_CUDA] = "cuda", [PS_DEVICE_AUTO] = "auto"
	};

	for (enum ps_device_choice choice = PS_DEVICE_CPU; choice < PS_COUNT(names); choice++)
		if (strcmp(optarg, names[choice]) == 0)
			return choice;
	bad_usage("--device \"%s\": expected cpu, cuda or auto", optarg);
}

static void
model_option(struct ps_plan *plan, int code)
{
	if (code == NETWORK_HIDDEN) {
		parse_hidden(plan);
	} else if (code == NETWORK_ACTIVATION) {
		if (strcmp(optarg, "relu") != 0 && strcmp(optarg, "tanh") != 0)
			bad_usage("--activation \"%s\": expected relu or tanh", optarg);
		plan->activation = optarg;
	} else if (code == NETWORK_DROPOUT) {
		plan->dropout = (float)real_argument(0, 0.99);
		plan->has_dropout = true;
	} else if (code == NETWORK_UPDATE && !(plan->update = ps_update_rule_named(optarg))) {
		bad_usage("--update \"%s\": expected " PS_UPDATE_NAMES, optarg);
	}
}

void
network_option(struct ps_plan *plan, int code)
{
	static const struct option options[] = { NETWORK_OPTIONS };

	if (code < NETWORK_HIDDEN || code > NETWORK_DEVICE)
		return;
	if (code != NETWORK_NO_SHUFFLE) /* which suits any model */
		plan->given = options[code - NETWORK_HIDDEN].name;
	model_option(plan, code);
	if (code == NETWORK_LOCAL_STEPS)
		plan->local_steps = (uint32_t)integer_argument(1, 1000000);
	else if (code == NETWORK_SCHEDULE)
		plan->schedule = parse_schedule();
	else if (code == NETWORK_NO_SHUFFLE)
		plan->no_shuffle = true;
	else if (code == NETWORK_DEVICE)
		plan->device = parse_device();
}

void
print_kernels(void)
{
	struct ps_error ignored;

	printf("vector unit: %s\n", ps_vector_name());
	printf("OpenBLAS kernel: %s\n",
	       ps_blas_load(1, &ignored) < 0 ? "none is installed" : ps_blas_kernel());
}
