#include "run/ancestors.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "run/process.h"

#define TEXT_SIZE 4096

/* The start of a process's command, with spaces between its words; empty if it is hidden. */
static void
read_command(pid_t pid, char text[TEXT_SIZE])
{
	FILE *file;
	size_t size = 0;

	snprintf(text, TEXT_SIZE, "/proc/%d/cmdline", (int)pid);
	if ((file = fopen(text, "re"))) {
		size = fread(text, 1, TEXT_SIZE - 1, file);
		fclose(file);
	}
	for (size_t i = 0; i < size; i++)
		if (!text[i])
			text[i] = ' ';
	text[size] = '\0';
}

bool
ps_ancestor_word(const char *label, char word[PS_WORD_SIZE])
{
	char text[TEXT_SIZE];

	for (pid_t pid = getppid(); pid > 0; pid = ps_process_state(pid).parent) {
		const char *at;

		read_command(pid, text);
		if ((at = strstr(text, label))) {
			at += strlen(label);
			snprintf(word, PS_WORD_SIZE, "%.*s", (int)strcspn(at, " "), at);
			return true;
		}
	}
	return false;
}
