/* The short runs that a forecast needs, as a shell script. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "plan/forecast.h"

enum {
	DEFAULT_SCALE = 10
};

static const char head[] =
    "#!/bin/sh\n"
    "# Short runs on samples, and the plan that follows from them.  The arguments are the job's\n"
    "# options to ps-worker.  The samples are records, so the plan is for the whole as records.\n"
    "set -e\n"
    "mkdir plan\n"
    "# A small sample would be learned to convergence, where the whole gets one pass.\n"
    "case $* in\n"
    "*--solver* | *--validate* | *--model[\\ =]lda* | *--model[\\ =]mf*) ;;\n"
    "*) set -- --passes 1 \"$@\" ;;\n"
    "esac\n";

static void
print_quoted(const char *word, FILE *out)
{
	fputs(" '", out);
	for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
		fprintf(out, "%.*s'\\''", (int)(quote - word), word);
	fprintf(out, "%s'", word);
}

static void
print_option(const char *name, double value, FILE *out)
{
	if (value > 0)
		fprintf(out, " %s %.15g", name, value);
}

static void
print_run(const struct ps_forecast_options *opt, const char *last_words, FILE *out)
{
	fputs("\t\t\tps-run", out);
	print_option("-s", opt->shards, out);
	fprintf(out, " -w $workers ps-worker --quiet -o plan/model.psm \"$@\" \\\n\t\t\t\t%s\n",
	        last_words);
}

static void
print_runs(const struct ps_forecast_options *opt, FILE *out)
{
	fprintf(out,
	        "ps-partition -n 8 -o plan/parts plan/sample.psr\n"
	        "for parts in 1 2 4 8; do\n"
	        "\tcat plan/parts/part-0000[0-$((parts - 1))].psr >plan/$parts.psr\n"
	        "done\n"
	        "largest_batch=%" PRIu32 "\n"
	        "for turn in 1 2 3; do\n"
	        "\tfor workers in",
	        PS_LARGEST_BATCH);
	for (size_t i = 0; i < opt->size_count; i++)
		fprintf(out, " %" PRIu32, opt->workers[i]);
	fprintf(out, "%s; do\n\t\tfor parts in 1 2 4 8; do\n", opt->size_count ? "" : " 1 2 4");
	print_run(opt, "--report plan/$parts-$workers-$turn.report plan/$parts.psr", out);
	fputs("\t\tdone\n"
	      "\t\t# If the batch was still growing, measure the size that it would reach.\n"
	      "\t\tgrep -qx 'growing_batch.1' plan/8-$workers-$turn.report || continue\n"
	      "\t\t! grep -qx batch.$largest_batch plan/8-$workers-$turn.report || continue\n"
	      "\t\tfor repeat in a b c; do\n",
	      out);
	print_run(opt,
	          "--batch $largest_batch --report plan/8-$workers-$turn$repeat.report plan/8.psr",
	          out);
	fputs("\t\tdone\n\tdone\ndone\n", out);
}

void
ps_forecast_print_script(const struct ps_forecast_options *opt, char *const inputs[], size_t count,
                         FILE *out)
{
	double scale = opt->scale > 0 ? ceil(opt->scale) : DEFAULT_SCALE;

	fputs(head, out);
	if (opt->link > 0)
		fputs("export PS_FILTERS=\"${PS_FILTERS:-" PS_FILTERS_BETWEEN_HOSTS "}\"\n", out);
	fprintf(out, "ps-partition --part 0/%.0f --", scale);
	for (size_t i = 0; i < count; i++)
		print_quoted(inputs[i], out);
	fputs(" >plan/sample.psr\n", out);
	print_runs(opt, out);
	fputs("rm -rf plan/parts plan/*.psr plan/model.psm\nps-plan", out);
	print_option("--rows", opt->rows, out);
	print_option("--scale", opt->rows > 0 ? 0 : scale, out);
	print_option("--passes", opt->passes, out);
	print_option("--link", opt->link, out);
	print_option("--sample-link", opt->sample_link, out);
	print_option("--deadline", opt->deadline, out);
	fputs(" plan/*.report\n", out);
}
