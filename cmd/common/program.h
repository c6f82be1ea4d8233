/* What every program does alike: options, errors and exit. */
#ifndef PS_CMD_PROGRAM_H
#define PS_CMD_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

#include "base/option.h"

struct subcommand {
	const char *name, *operands, *help;
};

struct program {
	const char *usage; /* the lines of --help above the options */
	bool runs_command; /* the options end at the first operand */
	const struct subcommand *(*subcommand)(size_t i); /* NULL after the last; may be NULL */
	void (*print_build)(void);                        /* further lines for --version, or NULL */
};

struct operands {
	char **words; /* with NULL after the last */
	size_t count;
};

/* Fill the groups from their initial values and the command line.  Handles --help, --version and
 * bad usage itself, and refuses empty words, and abbreviations, which a later option could make
 * ambiguous. */
struct operands parse_command_line(const struct program *program, struct ps_option_group *groups,
                                   int argc, char *argv[]);

/* Bad usage unless this rest of argv is empty. */
void refuse_operands(char *operands[]);

/* One line on standard error, after the program's name. */
void notice(const char *line);

/* One line on standard error, and exit 2. */
_Noreturn void bad_usage(const char *format, ...) PS_PRINTF(1);

/* One line on standard error, and exit with the error's kind. */
_Noreturn void die(const struct ps_error *error);

/* The status for main to return: 0, or 1 with a message if standard output failed. */
int finish_output(void);

#endif
