#include "completion.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"

/* The option that the word names before any "=", if it takes an argument; else NULL. */
static const struct ps_option *
find_with_argument(const struct ps_option *const options[], const char *word)
{
	size_t length = strcspn(word, "=");

	for (const struct ps_option *o; (o = *options); options++)
		if ((strncmp(word, o->name, length) == 0 && !o->name[length]) ||
		    (o->letter && length == 2 && word[1] == o->letter))
			return o->argument ? o : NULL;
	return NULL;
}

static bool
names_files(const char *argument)
{
	return ps_skip_prefix(argument, "FILE") || ps_skip_prefix(argument, "MODEL") ||
	       ps_skip_prefix(argument, "INPUT");
}

static void
complete_argument(const struct ps_option *option)
{
	const char *argument = option ? option->argument : "";

	if (names_files(argument)) {
		puts("files");
		return;
	}
	/* A state directory is an address too. */
	puts(ps_skip_prefix(argument, "DIR") || ps_skip_prefix(argument, "ADDR") ? "folders"
	                                                                         : "words");
	for (size_t i = 0; option && option->choice && option->choice(i); i++)
		printf("%s\t\n", option->choice(i));
	/* The small words of an argument such as "N|inf". */
	for (const char *at = argument; strchr(argument, '|') && *at; at += *at == '|') {
		int length = (int)strcspn(at, "|");

		if (islower((unsigned char)*at))
			printf("%.*s\t\n", length, at);
		at += length;
	}
}

static void
complete_option(const struct ps_option *const options[])
{
	char text[PS_OPTION_TEXT_SIZE];

	puts("words");
	for (const struct ps_option *o; (o = *options); options++) {
		ps_option_describe(o, text);
		printf("%s\t%s\n", o->name, text);
		if (o->letter)
			printf("-%c\t%s\n", o->letter, text);
	}
}

/* The first operand is NULL if that is the one to complete. */
static void
complete_operand(const struct program *program, const char *first)
{
	bool files = !program->subcommand;
	const struct subcommand *c;

	for (size_t i = 0; first && !files && (c = program->subcommand(i)); i++)
		files = strcmp(first, c->name) == 0 && names_files(c->operands);
	puts(files ? "files" : "words");
	for (size_t i = 0; !first && !files && (c = program->subcommand(i)); i++)
		printf("%s\t%s\n", c->name, c->help);
}

void
print_completions(const struct program *program, const struct ps_option *const options[],
                  char *words[])
{
	const struct ps_option *pending = NULL; /* the next word is its argument */
	const char *first = NULL;
	bool ended = false, is_option;
	size_t at;

	for (at = 0; words[at + 1]; at++) {
		if (pending)
			pending = NULL;
		else if (!ended && strcmp(words[at], "--") == 0)
			ended = true;
		else if (!ended && words[at][0] == '-' && words[at][1])
			pending =
			    strchr(words[at], '=') ? NULL : find_with_argument(options, words[at]);
		else if (program->runs_command)
			break;
		else if (!first)
			first = words[at];
	}
	is_option = !ended && words[at][0] == '-' && !words[at + 1];
	if (pending)
		complete_argument(pending);
	else if (is_option && strchr(words[at], '='))
		complete_argument(find_with_argument(options, words[at]));
	else if (is_option)
		complete_option(options);
	else if (program->runs_command)
		printf("command %zu\n", at + 1);
	else
		complete_operand(program, first);
}
