/* Words and line ends from a descriptor, in constant memory however long the lines. */
#ifndef PS_CLIENT_KV_WORDS_H
#define PS_CLIENT_KV_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum ps_word_kind {
	PS_WORD_INPUT_END,
	PS_WORD_LINE_END,
	PS_WORD_TEXT
};

/* Set the first four fields, and zero the rest. */
struct ps_words {
	int fd;
	const char *name;
	int (*before_waiting)(void *context, struct ps_error *err); /* no input is ready */
	void *context;

	char word[512]; /* the last one; no NUL ends it */
	size_t length;
	uint64_t lines_ended;
	size_t at, size;
	bool at_end;
	char buffer[1 << 16];
};

/* Return an enum ps_word_kind.  Spaces, tabs and carriage returns part words. */
int ps_words_next(struct ps_words *words, struct ps_error *err);

/* Fail with the place, the last word, and what was wanted in its stead. */
int ps_words_refuse(const struct ps_words *words, const char *wanted, struct ps_error *err);

#endif
