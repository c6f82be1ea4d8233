#include "run/resume-hint.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/remote/secrets.h"
#include "io/remote/url.h"
#include "io/source.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:@_"

static void
put_word(FILE *out, const char *word)
{
	if (word[0] && !word[strspn(word, PLAIN)]) {
		fprintf(out, " %s", word);
		return;
	}
	fputs(" '", out);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\''", out);
		else
			fputc(*word, out);
	}
	fputc('\'', out);
}

/* Return 1 if a secret was left out, else 0; -1 if memory runs out. */
static int
put_safe_word(FILE *out, const char *word)
{
	char *safe = ps_hide_secrets(ps_is_url(word) ? ps_path_name(word) : word);
	int differs = safe ? strcmp(safe, word) != 0 : -1;

	if (safe)
		put_word(out, safe);
	free(safe);
	return differs;
}

/* The first of the words that is name, or a path to a program of that name; or NULL. */
static char *const *
find_word(char *const words[], const char *name)
{
	for (; *words; words++) {
		const char *slash = strrchr(*words, '/');

		if (strcmp(slash && access(*words, X_OK) == 0 ? slash + 1 : *words, name) == 0)
			return words;
	}
	return NULL;
}

static bool
is_plain(char c)
{
	return c && strchr(PLAIN, c);
}

/* Whether the option is one of the words, or stands by itself in one that is a script. */
static bool
has_option(char *const words[], const char *option)
{
	for (; *words; words++)
		for (const char *at = *words; (at = strstr(at, option)); at++)
			if ((at == *words || !is_plain(at[-1])) && !is_plain(at[strlen(option)]))
				return true;
	return false;
}

char *
ps_resume_hint(char *const argv[], char *const command[], const char *launcher, uint64_t step)
{
	char *const *worker = find_word(command, "ps-worker");
	bool resumes = has_option(command, "--resume"), failed;
	char *text = NULL;
	int hidden = 0;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	/* Only the user knows where the option goes in a script. */
	fprintf(out, "to go on from step %" PRIu64, step);
	if (launcher)
		fprintf(out, " under %s", launcher);
	fprintf(out, ", %s:", worker || resumes ? "run" : "add --resume to the ps-worker in");
	for (; *argv; argv++) {
		hidden |= put_safe_word(out, *argv);
		if (argv == worker && !resumes)
			put_word(out, "--resume");
	}
	if (hidden)
		fputs(" # with the secrets in place of ***", out);
	failed = ferror(out) || hidden < 0;
	if (fclose(out) == 0 && !failed)
		return text;
	free(text);
	return NULL;
}
