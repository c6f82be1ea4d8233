/* A forecast for people, and for programs. */
#include <jansson.h>
#include <math.h>

#include "plan/forecast.h"

#define MIB 1048576.0

/* Three digits or more, and never an exponent. */
static void
print_cell(double value, int width, FILE *out)
{
	int decimals = value >= 100 || value == 0 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3;

	if (isnan(value))
		fprintf(out, " %*s", width, "-");
	else
		fprintf(out, " %*.*f", width, decimals, value);
}

static void
print_heading(const struct ps_forecast *f, FILE *out)
{
	const struct ps_forecast_options *opt = &f->options;

	fprintf(out, "%.0f rows, %.0f pass%s", opt->rows, opt->passes,
	        opt->passes == 1 ? "" : "es");
	if (!isnan(f->sizes->keys))
		fprintf(out, ", about %.0f keys", f->sizes->keys);
	if (opt->link > 0)
		fprintf(out, ", links of %g Mbit/s", opt->link / 1e6);
	fprintf(out,
	        "\ncross-validated error over %zu settings: %.1f%% on average, %.1f%% at worst\n",
	        f->distinct_sizes, 100 * f->mean_error, 100 * f->worst_error);
}

static void
print_size(const struct ps_size_forecast *row, FILE *out)
{
	fprintf(out, "%7.0f %6.0f", row->size.workers, row->size.shards);
	print_cell(row->seconds, 8, out);
	print_cell(row->link_seconds, 8, out);
	print_cell(row->bytes / MIB, 11, out);
	print_cell(row->shard_memory / MIB, 9, out);
	print_cell(row->worker_memory / MIB, 10, out);
	fputs(row->is_extrapolated ? "  extrapolated\n" : "\n", out);
}

void
ps_forecast_print(const struct ps_forecast *f, FILE *out)
{
	print_heading(f, out);
	fputs("\nworkers shards  seconds on-links traffic-MiB shard-MiB worker-MiB\n", out);
	for (size_t i = 0; i < f->options.size_count; i++)
		print_size(&f->sizes[i], out);
	if (f->cheapest || f->warning_count)
		fputc('\n', out);
	if (f->cheapest)
		fprintf(out, "cheapest within %g s: ps-run -s %.0f -w %.0f%s\n",
		        f->options.deadline, f->cheapest->size.shards, f->cheapest->size.workers,
		        f->cheapest->is_extrapolated ? " (extrapolated)" : "");
	for (size_t i = 0; i < f->warning_count; i++)
		fprintf(out, "note: %s\n", f->warnings[i]);
}

static json_t *
whole(double value)
{
	return value < 0x1p63 ? json_integer(llround(value)) : json_null();
}

static json_t *
size_object(const struct ps_size_forecast *row)
{
	return json_pack("{so so sf sf so so so sb}", "workers", whole(row->size.workers), "shards",
	                 whole(row->size.shards), "seconds", row->seconds, "link_seconds",
	                 row->link_seconds, "bytes", whole(row->bytes), "shard_memory",
	                 whole(row->shard_memory), "worker_memory", whole(row->worker_memory),
	                 "extrapolated", row->is_extrapolated);
}

/* It takes over the two arrays. */
static json_t *
forecast_object(const struct ps_forecast *f, json_t *sizes, json_t *warnings)
{
	const double *x = f->fit.curves[PS_TRAINING_SECONDS].x;

	return json_pack("{si so so so s{sf sf sf sf sf sf sf} sf sf so so so}", "version", 1,
	                 "rows", whole(f->options.rows), "passes", whole(f->options.passes), "keys",
	                 whole(f->sizes->keys), "coefficients", "a", x[PS_TERM_FIXED], "b",
	                 x[PS_TERM_SHARED], "c", x[PS_TERM_TREE], "d", x[PS_TERM_EACH], "e",
	                 x[PS_TERM_SERIAL], "f", x[PS_TERM_STEPS], "g", x[PS_TERM_ALL_STEPS],
	                 "mean_error", f->mean_error, "worst_error", f->worst_error, "sizes", sizes,
	                 "cheapest", f->cheapest ? size_object(f->cheapest) : json_null(), "notes",
	                 warnings);
}

int
ps_forecast_print_json(const struct ps_forecast *f, FILE *out, struct ps_error *err)
{
	json_t *sizes = json_array(), *warnings = json_array(), *all;
	int status = 0;

	for (size_t i = 0; i < f->options.size_count; i++)
		status |= json_array_append_new(sizes, size_object(&f->sizes[i]));
	for (size_t i = 0; i < f->warning_count; i++)
		status |= json_array_append_new(warnings, json_string(f->warnings[i]));
	all = forecast_object(f, sizes, warnings);
	if (!all || status != 0)
		status = ps_fail_memory(err);
	else if (json_dumpf(all, out, JSON_COMPACT | JSON_REAL_PRECISION(9)) < 0 ||
	         fputc('\n', out) == EOF)
		status = ps_fail_errno(err, "writing the plan");
	json_decref(all);
	return status;
}
