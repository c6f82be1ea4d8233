/* ps-partition: turn text into record streams, split into parts. */
#include <err.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread-pool.h"
#include "base/thread.h"
#include "common/input-summary.h"
#include "common/program.h"
#include "data/partition.h"
#include "data/print.h"

enum {
	MAX_FILES = 4096
};

struct arguments {
	struct ps_partition_options partition;
	struct ps_text_options text;
	struct operands inputs;
	uint32_t threads;
};

static const struct program program = {
	.usage = "usage: ps-partition [OPTION...] [-n PARTS -o DIR | --part I/N] [INPUT...]\n"
	         "Turn text into records, on standard output or in a directory of parts.\n",
};

static int
parse_part(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	struct ps_partition_options *options = field;
	const char *end = text + strlen(text);
	uint64_t part, parts;
	const char *slash = ps_parse_u64(text, end, &part);

	if (!slash || *slash != '/' || ps_parse_u64(slash + 1, end, &parts) != end ||
	    part >= parts || parts > UINT32_MAX)
		return ps_option_refuse(option, text, err, "I/N, with I from 0 to N - 1");
	options->part = (uint32_t)part;
	options->parts = (uint32_t)parts;
	return 0;
}

static const struct ps_option_type ps_option_part = { .parse = parse_part };

#define FIELD(field, type) PS_OPTION(struct arguments, field, type)

static const struct ps_option rows[] = {
	{ "-n", "PARTS", "how many even parts to make in DIR (1)", FIELD(partition.files, u32),
	  .least = 1, .most = MAX_FILES },
	{ "-o", "DIR", "a directory that is absent or empty", FIELD(partition.folder, text) },
	{ "--part", "I/N", "read only share I of N, counting from 0", FIELD(partition, part) },
	{ "--no-names", NULL, "leave out the text behind hashed keys",
	  FIELD(partition.no_names, switch) },
	{ "--threads", "N", "cores to use (all)", FIELD(threads, u32), .least = 1,
	  .most = PS_MAX_THREADS },
	{ 0 },
};

static void
parse_arguments(struct arguments *a, int argc, char *argv[])
{
	struct ps_option_group groups[] = { { .rows = rows, .values = a },
		                            PS_TEXT_OPTIONS(&a->text),
		                            { 0 } };
	struct ps_partition_options *options = &a->partition;

	a->inputs = parse_command_line(&program, groups, argc, argv);
	if (options->parts && (options->files || options->folder))
		bad_usage("--part writes to standard output, and does not go with -n or -o");
	if (options->files && !options->folder)
		bad_usage("-n needs -o DIR");
	if (options->folder && strcmp(options->folder, "-") == 0)
		bad_usage("-o names a directory; leave it out to write to standard output");
	if (!options->folder && isatty(STDOUT_FILENO))
		bad_usage("records are binary; redirect standard output, or give -o DIR");
	options->parts += options->parts == 0;
	options->files += options->files == 0;
}

/* Every part is open at once. */
static void
raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void
show_labels(const struct ps_partition_summary *s)
{
	char least[PS_NUMBER_SIZE], most[PS_NUMBER_SIZE];

	if (s->label_count > PS_COUNTED_LABELS && s->worded == 0) {
		ps_format_double(least, s->least_label);
		ps_format_double(most, s->most_label);
		fprintf(stderr, ", labels from %s to %s", least, most);
	} else {
		for (size_t i = 0; i < s->label_count && i < PS_COUNTED_LABELS; i++) {
			fputs(i ? ", " : ", labels ", stderr);
			ps_print_label((struct ps_label){ s->labels[i].number, s->labels[i].word },
			               stderr);
			if (s->label_count <= PS_COUNTED_LABELS)
				fprintf(stderr, " (%" PRIu64 ")", s->labels[i].rows);
		}
		fputs(s->label_count > PS_COUNTED_LABELS ? " and more" : "", stderr);
	}
	if (s->unlabelled == s->rows)
		fputs(", no labels", stderr);
	else if (s->unlabelled > 0)
		fprintf(stderr, ", %" PRIu64 " without a label", s->unlabelled);
}

static void
summarise(struct ps_inputs *inputs, const struct ps_partition_summary *s, uint32_t files)
{
	struct ps_skipped_rows skipped;

	show_schema(ps_inputs_schema(inputs));
	ps_inputs_skipped(inputs, &skipped);
	show_skipped(&skipped);
	if (s->rows == 0) {
		warnx("0 rows fall to this part");
		return;
	}
	fprintf(stderr, "%s: %" PRIu64 " row%s, %" PRIu64 " entr%s", program_invocation_short_name,
	        s->rows, s->rows == 1 ? "" : "s", s->entries, s->entries == 1 ? "y" : "ies");
	show_labels(s);
	fprintf(stderr, "; %.1f MB in %u part%s\n", (double)s->bytes / 1e6, files,
	        files == 1 ? "" : "s");
}

int
main(int argc, char *argv[])
{
	struct arguments a = { 0 };
	struct ps_partition_summary summary;
	struct ps_inputs *inputs;
	struct ps_error error;
	int status;

	parse_arguments(&a, argc, argv);
	ps_process_pool_set_size(a.threads);
	raise_file_limit();
	if (ps_inputs_open(&inputs, a.inputs.words, a.inputs.count, &a.text, &error) < 0 ||
	    ps_inputs_refuse_output(inputs, a.partition.folder ? NULL : "-", &error) < 0)
		die(&error);
	ps_inputs_limit_pause(inputs, PS_LONG_PAUSE_US);
	status = ps_partition(inputs, &a.partition, &summary, &error);
	if (status == 0)
		summarise(inputs, &summary, a.partition.files);
	ps_inputs_free(inputs);
	if (status < 0)
		die(&error);
	return 0;
}
