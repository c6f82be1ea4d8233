/* From the reports of short runs to what a whole job would take on clusters of other sizes. */
#ifndef PS_PLAN_FORECAST_H
#define PS_PLAN_FORECAST_H

#include <stdint.h>
#include <stdio.h>

#include "plan/fit.h"

/* What the default filters come to when the shards are on other hosts. */
#define PS_FILTERS_BETWEEN_HOSTS "default,keys,compact,zeros"

enum {
	PS_MAX_CLUSTER_SIZES = 256,
	PS_MAX_WARNINGS = 8,
	PS_WARNING_SIZE = 240
};

/* What is 0 is left to the reports. */
struct ps_forecast_options {
	double rows, scale; /* the whole input: its rows, or its multiple of the largest sample */
	double passes, shards;
	double link, sample_link; /* bits a second */
	double deadline;
	uint32_t workers[PS_MAX_CLUSTER_SIZES];
	size_t size_count;
};

struct ps_size_forecast {
	struct ps_job_size size;
	double seconds, link_seconds; /* the first includes the second */
	double bytes, keys;
	double shard_memory, worker_memory; /* of each; what the reports lack is NaN */
	bool is_extrapolated;
};

struct ps_forecast {
	struct ps_forecast_options options; /* with nothing left open */
	struct ps_fit fit;
	size_t reports, distinct_sizes;
	double mean_error, worst_error; /* of the time of each size, when fitted without it */
	struct ps_size_forecast sizes[PS_MAX_CLUSTER_SIZES];
	const struct ps_size_forecast *cheapest; /* of those that meet the deadline; or NULL */
	char warnings[PS_MAX_WARNINGS][PS_WARNING_SIZE];
	size_t warning_count;
};

int ps_forecast_make(struct ps_forecast *forecast, const struct ps_forecast_options *options,
                     char *const reports[], size_t count, struct ps_error *err);

/* warnings.c: mark the sizes that the trials cannot vouch for, and say why. */
void ps_forecast_add_warnings(struct ps_forecast *forecast, const struct ps_trial *trials,
                              size_t count);

/* print.c */
void ps_forecast_print(const struct ps_forecast *forecast, FILE *out);
int ps_forecast_print_json(const struct ps_forecast *forecast, FILE *out, struct ps_error *err);

/* script.c: a shell script that makes the reports, and runs ps-plan on them. */
void ps_forecast_print_script(const struct ps_forecast_options *options, char *const inputs[],
                              size_t count, FILE *out);

#endif
