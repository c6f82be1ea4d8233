#include "run/ancestors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_SIZE 4096

/* The start of a file in /proc, with spaces between a command's words; empty if it is hidden. */
static void
read_about(long pid, const char *name, char text[TEXT_SIZE])
{
	FILE *file;
	size_t size = 0;

	snprintf(text, TEXT_SIZE, "/proc/%ld/%s", pid, name);
	if ((file = fopen(text, "re"))) {
		size = fread(text, 1, TEXT_SIZE - 1, file);
		fclose(file);
	}
	for (size_t i = 0; i < size; i++)
		if (!text[i])
			text[i] = ' ';
	text[size] = '\0';
}

static long
parent_of(long pid)
{
	static const char label[] = "\nPPid:";
	char text[TEXT_SIZE];
	const char *at;

	read_about(pid, "status", text);
	at = strstr(text, label);
	return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

bool
ps_ancestor_word(const char *label, char word[PS_WORD_SIZE])
{
	char text[TEXT_SIZE];

	for (long pid = getppid(); pid > 0; pid = parent_of(pid)) {
		const char *at;

		read_about(pid, "cmdline", text);
		if ((at = strstr(text, label))) {
			at += strlen(label);
			snprintf(word, PS_WORD_SIZE, "%.*s", (int)strcspn(at, " "), at);
			return true;
		}
	}
	return false;
}
