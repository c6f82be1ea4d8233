/*
 * A program completes its own command line, for the scripts in contrib/completions:
 *
 *	PS_COMPLETE=1 PROGRAM --help [WORD...] LAST
 *
 * The --help keeps a program that knows nothing of this from running.  The answer's first line
 * says how LAST may go on, or what follows the sign if it starts "--option=":
 *
 *	files, folders
 *	words		as on the lines that follow, each WORD<TAB>DESCRIPTION
 *	command N	the words from the Nth on, counting from 1, are a command of their own
 */
#ifndef PS_CMD_COMPLETION_H
#define PS_CMD_COMPLETION_H

#include "program.h"

/* Both lists end with NULL, and there is at least one word. */
void print_completions(const struct program *program, const struct ps_option *const options[],
                       char *words[]);

#endif
