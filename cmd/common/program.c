#include "program.h"

#include <assert.h>
#include <err.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "completion.h"
#include "io/escape.h"
#include "io/remote/url.h"

enum {
	MAX_OPTIONS = 128,
	SUBCOMMAND_WIDTH = 26,
	FIRST_LONG = 256 /* getopt's code for a long name is this plus the row's number */
};

struct escaped_output {
	int fd;
	struct ps_escaper escaper;
};

static ssize_t
write_escaped(void *cookie, const char *data, size_t size)
{
	struct escaped_output *output = cookie;

	return ps_write_escaped(&output->escaper, output->fd, data, size) < 0 ? 0 : (ssize_t)size;
}

/* Whatever stdio prints on a terminal is escaped.  Our own controls go to the descriptor. */
static void
escape_if_terminal(FILE **stream, struct escaped_output *output)
{
	FILE *escaped;

	output->fd = fileno(*stream);
	if (!isatty(output->fd))
		return;
	escaped = fopencookie(output, "w", (cookie_io_functions_t){ .write = write_escaped });
	if (!escaped)
		errx(1, "out of memory");
	setvbuf(escaped, NULL, _IOLBF, 0);
	*stream = escaped;
}

static void
prepare_process(void)
{
	static struct escaped_output outputs[2];

	/* A closed pipe or a file size limit becomes an error with a message. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
#ifdef M_MMAP_THRESHOLD
	/* Each message is a large allocation; mapping it afresh costs more than sending it. */
	mallopt(M_MMAP_THRESHOLD, 16 << 20);
	mallopt(M_TRIM_THRESHOLD, 32 << 20);
	mallopt(M_TOP_PAD, 4 << 20);
	/* What one arena holds free is of no use to another, and threads seldom allocate. */
	mallopt(M_ARENA_MAX, 4);
#endif
	/* One write a line, so that the lines of a cluster's processes do not mix. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	escape_if_terminal(&stdout, &outputs[0]);
	escape_if_terminal(&stderr, &outputs[1]);
	opterr = 0;
}

static _Noreturn void
refuse_option(int code, const char *word)
{
	char letter[] = { '-', (char)optopt, '\0' };

	if (optopt > 0 && optopt < 0x80)
		word = letter;
	if (code == ':')
		bad_usage("%s needs an argument", word);
	bad_usage("unknown option %s; see --help", word);
}

static void
refuse_abbreviation(const char *name, char *argv[])
{
	const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
	size_t length = strcspn(word, "=");

	if (length != strlen(name) + 2)
		bad_usage("unknown option %.*s; did you mean --%s?", (int)length, word, name);
}

/* An empty word is mostly a variable that was not set, and no later message could name it. */
static void
refuse_empty_operands(char *operands[])
{
	for (size_t i = 0; operands[i]; i++)
		if (!operands[i][0])
			bad_usage("operand %zu is empty", i + 1);
}

/* The rows of all the groups, and the same as getopt_long wants them. */
struct parser {
	const struct ps_option *options[MAX_OPTIONS + 1];
	struct ps_option_group *groups[MAX_OPTIONS]; /* of each */
	struct option names[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + 3];
	int count, name_count;
};

static char
letter_of(const struct ps_option *option)
{
	return (char)(option->name[1] == '-' ? option->letter : option->name[1]);
}

static void
add_groups(struct parser *p, struct ps_option_group *groups)
{
	for (struct ps_option_group *g = groups; g->rows; g++) {
		for (const struct ps_option *o = g->rows; o->name; o++) {
			assert(p->count < MAX_OPTIONS);
			if (letter_of(o))
				sprintf(strchr(p->letters, '\0'), "%c%s", letter_of(o),
				        o->argument ? ":" : "");
			if (o->name[1] == '-')
				p->names[p->name_count++] =
				    (struct option){ o->name + 2,
					             o->argument ? required_argument : no_argument,
					             NULL, FIRST_LONG + p->count };
			p->options[p->count] = o;
			p->groups[p->count++] = g;
		}
	}
}

/* Take the option for which getopt_long has returned this code. */
static void
take_option(struct parser *p, int code, char *argv[])
{
	int row = 0;
	char letter[] = { '-', (char)code, '\0' };
	struct ps_error error;

	if (code == '?' || code == ':')
		refuse_option(code, argv[optind - 1]);
	if (code >= FIRST_LONG) {
		row = code - FIRST_LONG;
		refuse_abbreviation(p->options[row]->name + 2, argv);
	} else {
		while (letter_of(p->options[row]) != code)
			row++;
	}
	/* An empty -c means no cluster, as an empty $PS_CLUSTER does. */
	if (optarg && !optarg[0] && letter_of(p->options[row]) != 'c')
		bad_usage("%s: the argument is empty",
		          code < FIRST_LONG ? letter : p->options[row]->name);
	if (ps_option_set(p->groups[row], p->options[row], optarg, &error) < 0)
		die(&error);
}

struct queries {
	bool help, version;
};

static const struct ps_option query_rows[] = {
	{ "--help", NULL, "print a summary of the options",
	  PS_OPTION(struct queries, help, switch) },
	{ "--version", NULL, "print the version", PS_OPTION(struct queries, version, switch) },
	{ 0 },
};

static void
print_help(const struct program *program, const struct ps_option_group *groups)
{
	printf("%s\n", program->usage);
	for (size_t i = 0; program->subcommand && program->subcommand(i); i++) {
		const struct subcommand *c = program->subcommand(i);

		printf("  %s %-*s %s\n%s", c->name, SUBCOMMAND_WIDTH - (int)strlen(c->name),
		       c->operands, c->help, program->subcommand(i + 1) ? "" : "\n");
	}
	ps_options_print_help(groups, stdout);
}

static void
print_version(const struct program *program)
{
	printf("%s %s\n", program_invocation_short_name, PS_VERSION);
	if (program->print_build)
		program->print_build();
}

struct operands
parse_command_line(const struct program *program, struct ps_option_group *groups, int argc,
                   char *argv[])
{
	struct parser p = { 0 };
	struct queries asked = { 0 };
	struct ps_option_group queries[] = { { .rows = query_rows, .values = &asked }, { 0 } };
	struct ps_error error;

	prepare_process();
	snprintf(p.letters, sizeof p.letters, "%s:", program->runs_command ? "+" : "");
	add_groups(&p, groups);
	add_groups(&p, queries);
	if (ps_options_init(groups, &error) < 0)
		die(&error);
	for (int code; (code = getopt_long(argc, argv, p.letters, p.names, NULL)) != -1;
	     optarg = NULL) {
		take_option(&p, code, argv);
		if (asked.version)
			print_version(program);
		else if (asked.help && argv[optind] && getenv("PS_COMPLETE"))
			print_completions(program, p.options, argv + optind);
		else if (asked.help)
			print_help(program, groups);
		if (asked.help || asked.version)
			exit(finish_output());
	}
	if (!program->runs_command)
		refuse_empty_operands(argv + optind);
	return (struct operands){ argv + optind, (size_t)(argc - optind) };
}

void
notice(const char *line)
{
	warnx("%s", line);
}

void
refuse_operands(char *operands[])
{
	if (operands[0])
		bad_usage("unexpected operand %s; see --help", operands[0]);
}

/* A URL may have been given where none belongs, and be quoted as it was. */
static _Noreturn void
exit_with(int status, const char *text)
{
	char *safe = ps_hide_secrets(text);

	warnx("%s", safe ? safe : "out of memory");
	free(safe);
	exit(status);
}

void
bad_usage(const char *format, ...)
{
	va_list arguments;
	static char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		errx(PS_ERROR_USAGE, "out of memory");
	va_end(arguments);
	exit_with(PS_ERROR_USAGE, text);
}

void
die(const struct ps_error *error)
{
	exit_with(error->kind, error->text);
}

int
finish_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return 0;
	warn("standard output");
	return 1;
}
