/* One run of a job, as its report tells it; formats/report.md specifies that. */
#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "base/util.h"
#include "data/lex/lines.h"
#include "data/lex/str.h"
#include "io/source.h"
#include "plan/fit.h"

#define MAX_VALUE 1e18 /* so that no product of figures overflows */

enum field {
	VERSION,
	ROWS,
	SECONDS,
	WORKERS,
	PASSES,
	LANES,
	SHARDS,
	PUSHED,
	PULLED,
	SETUP_SECONDS,
	EARLY_ROWS,
	EARLY_SECONDS,
	SAVE_SECONDS,
	SAVE_BYTES,
	KEYS,
	SHARD_MEMORY,
	WORKER_MEMORY,
	CORES,
	BATCH,
	GROWING_BATCH,
	REMOTE_SHARDS,
	COMPACTED,
	RESUMED,
	FITTED,
	FIELDS
};

static const struct {
	const char *name;
	double least;
	bool is_whole;
} fields[FIELDS] = {
	[VERSION] = { "version", 1, true },
	[ROWS] = { "rows", 1, true },
	[SECONDS] = { "seconds", 1e-6, false },
	[WORKERS] = { "workers", 1, true },
	[PASSES] = { "passes", 1, true },
	[LANES] = { "lanes", 1, true },
	[SHARDS] = { "shards", 1, true },
	[PUSHED] = { "bytes_pushed", 0, false },
	[PULLED] = { "bytes_pulled", 0, false },
	[SETUP_SECONDS] = { "setup_seconds", 0, false },
	[EARLY_ROWS] = { "early_rows", 0, false },
	[EARLY_SECONDS] = { "early_seconds", 0, false },
	[SAVE_SECONDS] = { "save_seconds", 0, false },
	[SAVE_BYTES] = { "save_bytes", 0, false },
	[KEYS] = { "keys", 0, false },
	[SHARD_MEMORY] = { "shard_memory", 0, false },
	[WORKER_MEMORY] = { "worker_memory", 0, false },
	[CORES] = { "cores", 1, true },
	[BATCH] = { "batch", 0, true },
	[GROWING_BATCH] = { "growing_batch", 0, true },
	[REMOTE_SHARDS] = { "remote_shards", 0, true },
	[COMPACTED] = { "saved_by_compact", -MAX_VALUE, false },
	[RESUMED] = { "resumed", 0, true },
	[FITTED] = { "fitted", 0, true },
};

static int
parse_value(enum field field, struct ps_str text, double *value, struct ps_error *err)
{
	const char *name = fields[field].name;

	if (!isnan(*value))
		return ps_fail(err, "a second \"%s\": expected one report in a file", name);
	if (ps_parse_double(text.text, text.end, value) != text.end ||
	    !(*value >= fields[field].least && *value <= MAX_VALUE) ||
	    (fields[field].is_whole && *value != floor(*value)))
		return ps_fail(err, "%s \"%.*s\": expected a %snumber from %g to %g", name,
		               (int)PS_MIN(ps_str_size(text), PS_SHOWN), text.text,
		               fields[field].is_whole ? "whole " : "", fields[field].least,
		               MAX_VALUE);
	if (field == VERSION && *value != 1)
		return ps_fail(err, "version %.0f: this program reads version 1", *value);
	return 0;
}

static int
parse_line(struct ps_str line, double values[FIELDS], struct ps_error *err)
{
	struct ps_str name = { line.text, line.text }, text;

	if (line.text == line.end || *line.text == '#')
		return 0;
	while (name.end < line.end && *name.end &&
	       strchr("abcdefghijklmnopqrstuvwxyz0123456789_", *name.end))
		name.end++;
	text = ps_trim((struct ps_str){ name.end, line.end });
	if (text.text == name.end)
		return ps_fail(err,
		               "expected a name, a tab and a value, as ps-worker --report writes");
	for (enum field field = 0; field < FIELDS; field++)
		if (strlen(fields[field].name) == ps_str_size(name) &&
		    memcmp(fields[field].name, name.text, ps_str_size(name)) == 0)
			return parse_value(field, text, &values[field], err);
	return 0;
}

static int
read_values(const char *path, double values[FIELDS], struct ps_error *err)
{
	struct ps_lines lines = { 0 };
	struct ps_stream *stream;
	struct ps_str line;
	int status;

	if (ps_stream_open(&stream, path, err) < 0)
		return -1;
	status = ps_lines_open(&lines, stream, err);
	while (status >= 0 && (status = ps_lines_next(&lines, &line, err)) > 0)
		if (parse_line(ps_trim(line), values, err) < 0)
			status =
			    ps_fail_at(err, "%s:%" PRIu64, ps_stream_name(stream), lines.number);
	ps_lines_free(&lines);
	ps_stream_close(stream);
	return status;
}

static double
or_else(double value, double fallback)
{
	return isnan(value) ? fallback : value;
}

static int
check_values(const double values[FIELDS], struct ps_error *err)
{
	for (enum field field = ROWS; field <= WORKERS; field++)
		if (isnan(values[field]))
			return ps_fail(err, "no \"%s\": expected what ps-worker --report writes",
			               fields[field].name);
	if (values[RESUMED] > 0)
		return ps_fail(err,
		               "the job was resumed, so its seconds leave out some of its rows");
	if (values[FITTED] > 0)
		return ps_fail(err, "this small input was not learned in steps, as a large one is; "
		                    "run it with --passes 1");
	if (values[SAVE_SECONDS] >= values[SECONDS] ||
	    values[SAVE_BYTES] > values[PUSHED] + values[PULLED])
		return ps_fail(err, "saving the model took more than the whole job");
	if (values[EARLY_ROWS] > values[ROWS] ||
	    fmax(values[SETUP_SECONDS], values[EARLY_SECONDS]) + or_else(values[SAVE_SECONDS], 0) >=
	        values[SECONDS])
		return ps_fail(err, "a part of the job took more than the whole");
	return 0;
}

int
ps_trial_read(struct ps_trial *trial, const char *path, struct ps_error *err)
{
	double v[FIELDS];

	for (enum field field = 0; field < FIELDS; field++)
		v[field] = NAN;
	if (read_values(path, v, err) < 0)
		return -1;
	if (check_values(v, err) < 0)
		return ps_fail_at(err, "%s", ps_path_name(path));
	v[PASSES] = or_else(v[PASSES], 1);
	v[SAVE_BYTES] = or_else(v[SAVE_BYTES], 0);
	v[SETUP_SECONDS] = or_else(v[SETUP_SECONDS], 0);
	v[SAVE_SECONDS] = or_else(v[SAVE_SECONDS], 0);
	*trial = (struct ps_trial){
		.path = path,
		.size = { .rows = v[ROWS] / v[PASSES],
		          .passes = v[PASSES],
		          .workers = v[WORKERS],
		          .lanes = or_else(v[LANES], v[WORKERS]),
		          .shards = or_else(v[SHARDS], 1) },
		.measured = { [PS_KEYS] = v[KEYS],
		              [PS_SHARD_MEMORY] = v[SHARD_MEMORY],
		              [PS_WORKER_MEMORY] = v[WORKER_MEMORY],
		              [PS_TRAINING_BYTES] = v[PUSHED] + v[PULLED] - v[SAVE_BYTES],
		              [PS_SAVING_BYTES] = v[SAVE_BYTES],
		              [PS_TRAINING_SECONDS] =
		                  v[SECONDS] - v[SETUP_SECONDS] - v[SAVE_SECONDS],
		              [PS_SAVING_SECONDS] = v[SAVE_SECONDS],
		              [PS_SETUP_SECONDS] = v[SETUP_SECONDS],
		              [PS_LATE_ROWS] = v[PASSES] == 1 ? v[ROWS] - v[EARLY_ROWS] : NAN,
		              [PS_LATE_SECONDS] = v[SECONDS] - v[SAVE_SECONDS] - v[EARLY_SECONDS] },
		.batch = or_else(v[BATCH], 0),
		.cores = or_else(v[CORES], 0),
		.growing_batch = v[GROWING_BATCH] > 0,
		.crossed_hosts = v[REMOTE_SHARDS] > 0,
		.compacted = or_else(v[COMPACTED], 0) != 0,
	};
	return 0;
}
