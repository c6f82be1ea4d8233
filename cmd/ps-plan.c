/* ps-plan: predict a job's time, traffic and memory on other clusters, from short runs. */
#include <err.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "common/program.h"
#include "plan/forecast.h"
#include "wire/proto/view.h"

struct arguments {
	struct ps_forecast_options forecast;
	uint64_t rows, passes, shards; /* which a forecast takes as doubles */
	bool json, commands;
};

static const struct program program = {
	.usage = "usage: ps-plan [OPTION...] REPORT...\n"
	         "       ps-plan --commands [OPTION...] INPUT...\n"
	         "Predict a job's time, traffic and memory from the reports of short runs.\n",
};

struct unit {
	const char *name;
	double size;
};

static const struct unit rate_units[] = { { "", 1 },       { "k", 1e3 },
	                                  { "M", 1e6 },    { "G", 1e9 },
	                                  { "kbit", 1e3 }, { "Mbit", 1e6 },
	                                  { "Gbit", 1e9 }, { 0 } };
static const struct unit time_units[] = { { "", 1 },     { "s", 1 },     { "m", 60 },
	                                  { "h", 3600 }, { "d", 86400 }, { 0 } };

/* A number with one of the units; 0 if the text is not that, or is below least. */
static double
quantity(const char *text, const struct unit *units, double least)
{
	double number;
	const char *end = ps_parse_double(text, text + strlen(text), &number);

	for (; end && units->name; units++)
		if (strcasecmp(end, units->name) == 0 && number * units->size >= least &&
		    number < 1e15)
			return number * units->size;
	return 0;
}

static int
parse_rate(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	if ((*(double *)field = quantity(text, rate_units, 1e4)) == 0)
		return ps_option_refuse(option, text, err,
		                        "bits a second, 10k or more, such as 100M or 10G");
	return 0;
}

static int
parse_time(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	if ((*(double *)field = quantity(text, time_units, 1e-3)) == 0)
		return ps_option_refuse(option, text, err, "a time, such as 90, 15m or 2h");
	return 0;
}

static int
parse_sizes(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	struct ps_forecast_options *o = field;
	const char *at = text, *end = at + strlen(at);
	uint64_t workers;

	for (o->size_count = 0; at <= end; at++) {
		at = ps_parse_u64(at, end, &workers);
		if (!at || (*at && *at != ',') || workers < 1 || workers > PS_MAX_MEMBERS ||
		    o->size_count == PS_MAX_CLUSTER_SIZES)
			return ps_option_refuse(option, text, err,
			                        "up to %d numbers from 1 to %d, with commas",
			                        PS_MAX_CLUSTER_SIZES, PS_MAX_MEMBERS);
		o->workers[o->size_count++] = (uint32_t)workers;
	}
	return 0;
}

static const struct ps_option_type ps_option_rate = { .parse = parse_rate };
static const struct ps_option_type ps_option_time = { .parse = parse_time };
static const struct ps_option_type ps_option_sizes = { .parse = parse_sizes };

#define FIELD(field, type) PS_OPTION(struct arguments, field, type)

static const struct ps_option rows[] = {
	{ "--rows", "N", "in the whole input (as in the largest sample)", FIELD(rows, u64),
	  .least = 1, .most = 1e15 },
	{ "--scale", "X", "or the whole as a multiple of that sample (1; 10 for --commands)",
	  FIELD(forecast.scale, double), .least = 1e-6, .most = 1e9 },
	{ "--passes", "N", "over the whole (the most that a run made)", FIELD(passes, u64),
	  .least = 1, .most = 1000000 },
	{ "-w", "N,N...", "the numbers of workers to consider (1 to 64)", FIELD(forecast, sizes) },
	{ "-s", "SHARDS", "the number of shards (as in the runs)", FIELD(shards, u64), .least = 1,
	  .most = PS_MAX_MEMBERS },
	{ "--link", "RATE", "each host's link in bits a second, such as 100M or 10G",
	  FIELD(forecast.link, rate) },
	{ "--sample-link", "RATE", "the runs' own link (the same if they crossed hosts, else none)",
	  FIELD(forecast.sample_link, rate) },
	{ "--deadline", "TIME", "find the cheapest size that takes at most this: 90, 15m, 2h",
	  FIELD(forecast.deadline, time) },
	{ "--json", NULL, "print the plan as one JSON object", FIELD(json, switch) },
	{ "--commands", NULL, "print a script that makes the reports, with -w workers (1,2,4)",
	  FIELD(commands, switch) },
	{ 0 },
};

static int
print_plan(const struct ps_forecast_options *options, char *reports[], size_t count, bool json)
{
	static struct ps_forecast forecast;
	struct ps_error error;

	if (ps_forecast_make(&forecast, options, reports, count, &error) < 0 ||
	    (json && ps_forecast_print_json(&forecast, stdout, &error) < 0))
		die(&error);
	if (!json)
		ps_forecast_print(&forecast, stdout);
	if (finish_output() != 0)
		return 1;
	if (options->deadline > 0 && !forecast.cheapest)
		errx(1, "none of these sizes meets the deadline of %g s", options->deadline);
	return 0;
}

int
main(int argc, char *argv[])
{
	struct arguments a = { 0 };
	struct ps_option_group groups[] = { { .rows = rows, .values = &a }, { 0 } };
	struct operands files = parse_command_line(&program, groups, argc, argv);

	a.forecast.rows = (double)a.rows;
	a.forecast.passes = (double)a.passes;
	a.forecast.shards = (double)a.shards;
	if (a.rows > 0 && a.forecast.scale > 0 && !a.commands)
		bad_usage("--rows and --scale say the same thing; give one");
	if (a.commands && a.json)
		bad_usage("--json does not apply to --commands");
	if (files.count == 0)
		bad_usage("no %s; see --help", a.commands ? "input to take samples of" : "reports");
	if (!a.commands)
		return print_plan(&a.forecast, files.words, files.count, a.json);
	ps_forecast_print_script(&a.forecast, files.words, files.count, stdout);
	return finish_output();
}
