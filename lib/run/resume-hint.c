/* Telling the user how to go on with a job that did not finish. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "io/remote/url.h"
#include "io/source.h"
#include "run/run.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:@_"

static void
put_word(struct ps_buffer *out, const char *word)
{
	const char *quote = word[0] && !word[strspn(word, PLAIN)] ? "" : "'";

	ps_put_printf(out, " %s", quote);
	for (; *word; word++)
		ps_put_printf(out, *word == '\'' ? "'\\'%c" : "%c", *word);
	ps_put_printf(out, "%s", quote);
}

/* Return whether a secret was left out. */
static bool
put_safe_word(struct ps_buffer *out, const char *word)
{
	char *safe = ps_hide_secrets(ps_is_url(word) ? ps_path_name(word) : word);
	bool differs = safe && strcmp(safe, word) != 0;

	out->failed |= !safe;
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
	bool resumes = has_option(command, "--resume"), hidden = false;
	struct ps_buffer out = { 0 };

	/* Only the user knows where the option goes in a script. */
	ps_put_printf(&out, "to go on from step %" PRIu64, step);
	if (launcher)
		ps_put_printf(&out, " under %s", launcher);
	ps_put_printf(&out,
	              ", %s:", worker || resumes ? "run" : "add --resume to the ps-worker in");
	for (; *argv; argv++) {
		hidden |= put_safe_word(&out, *argv);
		if (argv == worker && !resumes)
			ps_put_printf(&out, " --resume");
	}
	if (hidden)
		ps_put_printf(&out, " # with the secrets in place of ***");
	if (!out.failed)
		return (char *)out.data;
	ps_buffer_free(&out);
	return NULL;
}
