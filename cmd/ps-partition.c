/* ps-partition: turn text into record streams, split into parts. */
#include <err.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/number.h"
#include "common/text.h"
#include "data/partition.h"
#include "data/print.h"

enum {
	OPTION_PART = 256,
	OPTION_NO_NAMES,
	MOST_FILES = 4096
};

static const struct program program = {
	.help = "usage: ps-partition [OPTION...] [-n PARTS -o DIR | --part I/N] [INPUT...]\n"
	        "Turn text into records, on standard output or in a directory of parts.\n\n"
	        "  -n PARTS             how many even parts to make in DIR (1)\n"
	        "  -o DIR               a directory that is absent or empty\n"
	        "  --part I/N           read only share I of N, counting from 0\n"
	        "  --no-names           leave out the text behind hashed keys\n" TEXT_HELP,
	.letters = "n:o:",
	.options = (const struct option[]){ { "part", required_argument, NULL, OPTION_PART },
	                                    { "no-names", no_argument, NULL, OPTION_NO_NAMES },
	                                    TEXT_OPTIONS,
	                                    { 0 } },
};

static void
parse_part(struct ps_partition_options *options)
{
	const char *end = optarg + strlen(optarg);
	uint64_t part, parts;
	const char *slash = ps_parse_u64(optarg, end, &part);

	if (!slash || *slash != '/' || ps_parse_u64(slash + 1, end, &parts) != end ||
	    part >= parts || parts > UINT32_MAX)
		bad_usage("--part \"%s\": expected I/N, with I from 0 to N - 1", optarg);
	options->part = (uint32_t)part;
	options->parts = (uint32_t)parts;
}

static void
parse_options(struct ps_partition_options *options, struct ps_text_options *text, int argc,
              char *argv[])
{
	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == 'n')
			options->files = (uint32_t)integer_argument(1, MOST_FILES);
		else if (code == 'o')
			options->folder = optarg;
		else if (code == OPTION_PART)
			parse_part(options);
		else if (code == OPTION_NO_NAMES)
			options->no_names = true;
		else
			text_option(text, code);
	}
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
	struct ps_partition_options options = { 0 };
	struct ps_partition_summary summary;
	struct ps_text_options text = { 0 };
	struct ps_inputs *inputs;
	struct ps_error error;
	int status;

	parse_options(&options, &text, argc, argv);
	raise_file_limit();
	if (ps_inputs_open(&inputs, argv + optind, (size_t)(argc - optind), &text, &error) < 0 ||
	    ps_inputs_refuse_output(inputs, options.folder ? NULL : "-", &error) < 0)
		die(&error);
	ps_inputs_limit_pause(inputs, PS_LONG_PAUSE_US);
	status = ps_partition(inputs, &options, &summary, &error);
	if (status == 0)
		summarise(inputs, &summary, options.files);
	ps_inputs_free(inputs);
	if (status < 0)
		die(&error);
	return 0;
}
