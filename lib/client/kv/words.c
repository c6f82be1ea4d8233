#include "client/kv/words.h"

#include <ctype.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
	SHOWN_LENGTH = 40
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* Return 1 if there is a byte to look at, or 0 at the end. */
static int
fill(struct ps_words *words, struct ps_error *err)
{
	struct pollfd input = { .fd = words->fd, .events = POLLIN };

	while (words->at == words->size && !words->at_end) {
		ssize_t got;

		if (poll(&input, 1, 0) == 0) {
			if (words->before_waiting(words->context, err) < 0)
				return -1;
			poll(&input, 1, -1);
		}
		got = read(words->fd, words->buffer, sizeof words->buffer);
		if (got < 0 && errno != EINTR && errno != EAGAIN)
			return ps_fail_errno(err, "%s", words->name);
		words->at = 0;
		words->size = got > 0 ? (size_t)got : 0;
		words->at_end = got == 0;
	}
	return !words->at_end;
}

int
ps_words_next(struct ps_words *words, struct ps_error *err)
{
	words->length = 0;
	for (;; words->at++) {
		int more = words->at < words->size ? 1 : fill(words, err);
		char c;

		if (more < 0)
			return -1;
		if (!more)
			return words->length ? PS_WORD_TEXT : PS_WORD_INPUT_END;
		c = words->buffer[words->at];
		if (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
			if (words->length == sizeof words->word)
				return ps_words_refuse(words, "a shorter word", err);
			words->word[words->length++] = c;
			if (words->length == 3 && memcmp(words->word, byte_order_mark, 3) == 0)
				words->length = 0;
		} else if (words->length) {
			return PS_WORD_TEXT;
		} else if (c == '\n') {
			words->at++;
			words->lines_ended++;
			return PS_WORD_LINE_END;
		}
	}
}

int
ps_words_refuse(const struct ps_words *words, const char *wanted, struct ps_error *err)
{
	char shown[SHOWN_LENGTH + 1] = "";

	for (size_t i = 0; i < words->length && i < SHOWN_LENGTH; i++)
		shown[i] = isprint((unsigned char)words->word[i]) ? words->word[i] : '?';
	return ps_fail(err, "%s:%" PRIu64 ": \"%s%s\": expected %s", words->name,
	               words->lines_ended + 1, shown, words->length > SHOWN_LENGTH ? "..." : "",
	               wanted);
}
