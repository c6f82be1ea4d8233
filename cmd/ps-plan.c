/* ps-plan: predict a job's time, traffic and memory on other clusters, from short runs. */
#include <err.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "common/program.h"
#include "plan/forecast.h"
#include "wire/proto/view.h"

enum {
	ROWS = 256,
	SCALE,
	PASSES,
	LINK,
	SAMPLE_LINK,
	DEADLINE,
	JSON,
	COMMANDS
};

static const struct program program = {
	.help =
	    "usage: ps-plan [OPTION...] REPORT...\n"
	    "       ps-plan --commands [OPTION...] INPUT...\n"
	    "Predict a job's time, traffic and memory from the reports of short runs.\n"
	    "\n"
	    "  --rows N            in the whole input (as in the largest sample)\n"
	    "  --scale X           or the whole as a multiple of that sample (1; 10 for "
	    "--commands)\n"
	    "  --passes N          over the whole (the most that a run made)\n"
	    "  -w N,N...           the numbers of workers to consider (1 to 64)\n"
	    "  -s SHARDS           the number of shards (as in the runs)\n"
	    "  --link RATE         each host's link in bits a second, such as 100M or 10G\n"
	    "  --sample-link RATE  the runs' own link (the same if they crossed hosts, else none)\n"
	    "  --deadline TIME     find the cheapest size that takes at most this: 90, 15m, 2h\n"
	    "  --json              print the plan as one JSON object\n"
	    "  --commands          print a script that makes the reports, with -w workers "
	    "(1,2,4)\n",
	.letters = "s:w:",
	.options = (const struct option[]){ { "rows", required_argument, NULL, ROWS },
	                                    { "scale", required_argument, NULL, SCALE },
	                                    { "passes", required_argument, NULL, PASSES },
	                                    { "link", required_argument, NULL, LINK },
	                                    { "sample-link", required_argument, NULL, SAMPLE_LINK },
	                                    { "deadline", required_argument, NULL, DEADLINE },
	                                    { "json", no_argument, NULL, JSON },
	                                    { "commands", no_argument, NULL, COMMANDS },
	                                    { 0 } },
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

/* The argument as a number with one of the units; 0 if it is not, or is below least. */
static double
quantity(const struct unit *units, double least)
{
	double number;
	const char *end = ps_parse_double(optarg, optarg + strlen(optarg), &number);

	for (; end && units->name; units++)
		if (strcasecmp(end, units->name) == 0 && number * units->size >= least &&
		    number < 1e15)
			return number * units->size;
	return 0;
}

static double
rate_argument(const char *option)
{
	double rate = quantity(rate_units, 1e4);

	if (rate == 0)
		bad_usage("%s \"%s\": expected bits a second, 10k or more, such as 100M or 10G",
		          option, optarg);
	return rate;
}

static void
sizes_argument(struct ps_forecast_options *q)
{
	const char *at = optarg, *end = at + strlen(at);
	uint64_t workers;

	for (q->size_count = 0; at <= end; at++) {
		at = ps_parse_u64(at, end, &workers);
		if (!at || (*at && *at != ',') || workers < 1 || workers > PS_MAX_MEMBERS ||
		    q->size_count == PS_MAX_CLUSTER_SIZES)
			bad_usage("-w \"%s\": expected up to %d numbers from 1 to %d, with commas",
			          optarg, PS_MAX_CLUSTER_SIZES, PS_MAX_MEMBERS);
		q->workers[q->size_count++] = (uint32_t)workers;
	}
}

static void
question_option(struct ps_forecast_options *q, int code)
{
	if (code == ROWS)
		q->rows = (double)integer_argument(1, 1000000000000000);
	else if (code == SCALE)
		q->scale = real_argument(1e-6, 1e9);
	else if (code == PASSES)
		q->passes = (double)integer_argument(1, 1000000);
	else if (code == 'w')
		sizes_argument(q);
	else if (code == 's')
		q->shards = (double)integer_argument(1, PS_MAX_MEMBERS);
	else if (code == LINK)
		q->link = rate_argument("--link");
	else if (code == SAMPLE_LINK)
		q->sample_link = rate_argument("--sample-link");
	else if (code == DEADLINE && (q->deadline = quantity(time_units, 1e-3)) == 0)
		bad_usage("--deadline \"%s\": expected a time, such as 90, 15m or 2h", optarg);
}

static int
print_plan(const struct ps_forecast_options *question, char *reports[], size_t count, bool json)
{
	static struct ps_forecast forecast;
	struct ps_error error;

	if (ps_forecast_make(&forecast, question, reports, count, &error) < 0 ||
	    (json && ps_forecast_print_json(&forecast, stdout, &error) < 0))
		die(&error);
	if (!json)
		ps_forecast_print(&forecast, stdout);
	if (finish_output() != 0)
		return 1;
	if (question->deadline > 0 && !forecast.cheapest)
		errx(1, "none of these sizes meets the deadline of %g s", question->deadline);
	return 0;
}

int
main(int argc, char *argv[])
{
	struct ps_forecast_options question = { 0 };
	bool json = false, commands = false;

	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		question_option(&question, code);
		json |= code == JSON;
		commands |= code == COMMANDS;
	}
	if (question.rows > 0 && question.scale > 0 && !commands)
		bad_usage("--rows and --scale say the same thing; give one");
	if (commands && json)
		bad_usage("--json does not apply to --commands");
	if (optind == argc)
		bad_usage("no %s; see --help", commands ? "input to take samples of" : "reports");
	if (!commands)
		return print_plan(&question, argv + optind, (size_t)(argc - optind), json);
	ps_forecast_print_script(&question, argv + optind, (size_t)(argc - optind), stdout);
	return finish_output();
}
