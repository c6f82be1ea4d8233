/* Views of text, and the tokens and numbers in them. */
#ifndef PS_DATA_LEX_STR_H
#define PS_DATA_LEX_STR_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/number.h"

#define PS_LINE_PADDING 64

/* Borrowed text.  After a whole line, *end is CR or LF, and PS_LINE_PADDING bytes may be read. */
struct ps_str {
	const char *text, *end;
};

static inline size_t
ps_str_size(struct ps_str line)
{
	return (size_t)(line.end - line.text);
}

static inline struct ps_str
ps_str_of(const char *text)
{
	return (struct ps_str){ text, text + strlen(text) };
}

static inline struct ps_str
ps_str_of_u64(uint64_t number, char room[PS_NUMBER_SIZE])
{
	return (struct ps_str){ room, room + ps_format_u64(room, number) };
}

static inline void
ps_put_line_padding(struct ps_buffer *text)
{
	void *padding = ps_put_space(text, PS_LINE_PADDING);

	if (padding)
		memset(padding, '\n', PS_LINE_PADDING);
}

#define PS_SHOWN 40 /* bytes of a token in a message */

struct ps_shown {
	char text[4 * PS_SHOWN + sizeof "..."];
};

/* The start of some text, with all but printable characters escaped. */
struct ps_shown ps_show(struct ps_str text);

static inline bool
ps_is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline bool
ps_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool
ps_is_letter(char c)
{
	return (c | ' ') >= 'a' && (c | ' ') <= 'z';
}

static inline bool
ps_is_alnum(char c)
{
	return (int)ps_is_digit(c) | (int)ps_is_letter(c);
}

static inline char
ps_ascii_lower(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c | ' ' : c);
}

static inline struct ps_str
ps_trim(struct ps_str text)
{
	while (text.text < text.end && ps_is_blank(*text.text))
		text.text++;
	while (text.text < text.end && ps_is_blank(text.end[-1]))
		text.end--;
	return text;
}

/* Take the next token from rest; return false if there is none. */
static inline bool
ps_next_token(struct ps_str *rest, struct ps_str *token)
{
	const char *at = rest->text;

	while (at < rest->end && ps_is_blank(*at))
		at++;
	token->text = at;
	while (at < rest->end && !ps_is_blank(*at))
		at++;
	rest->text = token->end = at;
	return token->text < at;
}

static inline const char *
ps_find(struct ps_str text, char c)
{
	return memchr(text.text, c, ps_str_size(text));
}

static inline bool
ps_starts_with(struct ps_str text, const char *prefix)
{
	return ps_str_size(text) >= strlen(prefix) &&
	       memcmp(text.text, prefix, strlen(prefix)) == 0;
}

static inline const char *
ps_contains(struct ps_str text, const char *part)
{
	return memmem(text.text, ps_str_size(text), part, strlen(part));
}

/* Whole numbers with commas between, as the labels of one row are written. */
static inline bool
ps_is_label_list(struct ps_str token)
{
	const char *at = token.text;

	while (at < token.end && (ps_is_digit(*at) || *at == ','))
		at++;
	return at == token.end && ps_find(token, ',') && *token.text != ',' && token.end[-1] != ',';
}

static inline struct ps_str
ps_without_comment(struct ps_str line)
{
	const char *mark = ps_find(line, '#');

	return (struct ps_str){ line.text, mark ? mark : line.end };
}

/* Whether the text is this word, in either case. */
bool ps_is_word(struct ps_str text, const char *word);

/* Whether all of the text is such a number. */
bool ps_read_double(struct ps_str text, double *value);
bool ps_read_u64(struct ps_str text, uint64_t *value);

/* The same for text that has a line's padding, which lets its digits be read eight at a time. */
static inline bool
ps_read_padded_float(struct ps_str text, float *value)
{
	return ps_parse_float(text.text, text.end + sizeof(uint64_t), value) == text.end ||
	       ps_parse_float(text.text, text.end, value) == text.end;
}

/* Fail with: WHAT "TOKEN": WHY. */
#define ps_fail_token(err, what, token, why)                                                       \
	ps_fail(err, "%s \"%s\": %s", what, ps_show(token).text, why)

#endif
