#include "data/lex/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/util.h"
#include "data/lex/byte-mask.h"

enum {
	MAX_PARTS = 4, /* of a character */
	NO_BREAK_SPACE = 0xa0,
	DOTTED_I = 0x130,
	LATIN_END = 0x180,
	FIRST_ACCENT = 0x300, /* text without a character from here on is composed */
	FINAL_SIGMA = 0x3c2,
	NARROW_NO_BREAK_SPACE = 0x202f,
	REPLACEMENT = 0xfffd
};

#define COMPOSED (UTF8PROC_COMPOSE | UTF8PROC_STABLE)
#define FOLDED (COMPOSED | UTF8PROC_CASEFOLD)

uint32_t
ps_utf8_take(const char **at, const char *end)
{
	int32_t c = (unsigned char)**at;
	ssize_t size = c < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)*at, end - *at, &c);

	*at += size > 0 ? size : 1;
	return size > 0 ? (uint32_t)c : REPLACEMENT;
}

char *
ps_utf8_put(char *to, uint32_t c)
{
	return to + utf8proc_encode_char((int32_t)c, (uint8_t *)to);
}

bool
ps_is_ascii(struct ps_str text)
{
	size_t size = ps_str_size(text);
	ps_chars wrong;

	if (size < sizeof wrong) {
		while (text.text < text.end && (signed char)*text.text > 0)
			text.text++;
		return text.text == text.end;
	}
	wrong = ps_load_chars(text.end - sizeof wrong) <= 0;
#pragma GCC unroll 4
	for (size_t at = 0; at < size - sizeof wrong; at += sizeof wrong)
		wrong |= ps_load_chars(text.text + at) <= 0;
	return ps_top_bits(wrong) == 0;
}

int
ps_check_utf8(struct ps_str text, struct ps_error *err)
{
	if (ps_find(text, '\0'))
		return ps_fail(err, PS_NUL_BYTE);
	for (const char *at = text.text, *from; (from = at) < text.end;)
		if (ps_utf8_take(&at, text.end) == REPLACEMENT && at == from + 1)
			return ps_fail(err, "\"%s\": this is not UTF-8; " PS_ENCODING_ADVICE,
			               ps_show((struct ps_str){ from, text.end }).text);
	return 0;
}

/* Return the words of room that it takes, or -1.  If there are so many, *text moves there. */
static ssize_t
map(struct ps_str *text, int options, int32_t *room, size_t words)
{
	ssize_t count = utf8proc_decompose((const uint8_t *)text->text, text->end - text->text,
	                                   room, (ssize_t)words, options);

	if (count >= 0 && (size_t)count < words)
		*text = (struct ps_str){ (char *)room,
			                 (char *)room + utf8proc_reencode(room, count, options) };
	return count < 0 ? -1 : count + 1;
}

static int
map_into(struct ps_str *text, int options, struct ps_buffer *room, struct ps_error *err)
{
	for (ssize_t words = 0, wanted = text->end - text->text + 1; wanted > words;) {
		void *space;

		words = wanted;
		ps_buffer_clear(room);
		space = ps_put_space(room, (size_t)words * sizeof(int32_t) + PS_LINE_PADDING);
		if (!space)
			return ps_fail_memory(err);
		if ((wanted = map(text, options, space, (size_t)words)) < 0)
			return ps_fail(err, "\"%s\": this is not UTF-8", ps_show(*text).text);
	}
	return 0;
}

static bool
is_mark(const utf8proc_property_t *property)
{
	return property->category >= UTF8PROC_CATEGORY_MN &&
	       property->category <= UTF8PROC_CATEGORY_ME;
}

/* Whether composing leaves it as it is, and joins it to nothing before it. */
static bool
is_stable(uint32_t c)
{
	const utf8proc_property_t *property = utf8proc_get_property((int32_t)c);
	int32_t parts[MAX_PARTS];
	ssize_t count;

	if (is_mark(property) || property->boundclass == UTF8PROC_BOUNDCLASS_V ||
	    property->boundclass == UTF8PROC_BOUNDCLASS_T)
		return false;
	if (property->decomp_seqindex == UINT16_MAX)
		return true;
	count = utf8proc_decompose_char((int32_t)c, parts, MAX_PARTS, COMPOSED, &(int){ 0 });
	return count > 0 && count <= MAX_PARTS &&
	       utf8proc_normalize_utf32(parts, count, COMPOSED) == 1 && parts[0] == (int32_t)c;
}

static bool
may_need_composing(struct ps_str text)
{
	while (text.text < text.end) {
		uint32_t c = ps_utf8_take(&text.text, text.end);

		if (c >= FIRST_ACCENT && !is_stable(c))
			return true;
	}
	return false;
}

/* In version 1: the one character below U+0180 for an ASCII letter with an accent; or 0. */
static uint32_t
compose_v1(char letter, uint32_t accent)
{
	int32_t pair[] = { letter, (int32_t)accent };

	if (accent < 0x300 || accent > 0x328 || letter & 0x80 ||
	    utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE) != 1)
		return 0;
	return pair[0] < LATIN_END ? (uint32_t)pair[0] : 0;
}

/* The text never grows, so to may be where it starts. */
static char *
copy_clean(struct ps_str text, bool is_v1, char *to)
{
	for (const char *first = to; text.text < text.end;) {
		uint32_t c = ps_utf8_take(&text.text, text.end);
		uint32_t composed = is_v1 && to > first ? compose_v1(to[-1], c) : 0;

		if (c == NO_BREAK_SPACE || c == NARROW_NO_BREAK_SPACE)
			c = ' ';
		to = composed ? ps_utf8_put(to - 1, composed) : ps_utf8_put(to, c);
	}
	return to;
}

int
ps_clean_line(struct ps_str *line, bool is_v1, struct ps_buffer *room, struct ps_error *err)
{
	char *end;

	if (ps_is_ascii(*line))
		return 0;
	if (ps_check_utf8(*line, err) < 0)
		return -1;
	ps_buffer_clear(room);
	if (!is_v1 && may_need_composing(*line)) {
		if (map_into(line, COMPOSED, room, err) < 0)
			return -1;
	} else if (!ps_put_space(room, ps_str_size(*line) + PS_LINE_PADDING)) {
		return ps_fail_memory(err);
	}
	end = copy_clean(*line, is_v1, (char *)room->data);
	memset(end, '\n', PS_LINE_PADDING);
	*line = (struct ps_str){ (char *)room->data, end };
	return 0;
}

/* A small letter may compose with a mark where its capital does not. */
static bool
folds_as_ascii(struct ps_str text)
{
	while (text.text < text.end) {
		uint32_t c = ps_utf8_take(&text.text, text.end);
		const utf8proc_property_t *property =
		    c < 0x80 ? NULL : utf8proc_get_property((int32_t)c);

		if (property && (property->casefold_seqindex != UINT16_MAX || is_mark(property)))
			return false;
	}
	return true;
}

int
ps_fold_text(struct ps_str *text, struct ps_buffer *room, struct ps_error *err)
{
	size_t size = ps_str_size(*text);
	char *to;

	if (!ps_is_ascii(*text) && !folds_as_ascii(*text))
		return map_into(text, FOLDED, room, err);
	ps_buffer_clear(room);
	if (!(to = ps_put_space(room, size + 1)))
		return ps_fail_memory(err);
	for (size_t i = 0; i < size; i++)
		to[i] = ps_ascii_lower(text->text[i]);
	*text = (struct ps_str){ to, to + size };
	return 0;
}

struct ps_str
ps_fold_short(struct ps_str text, int32_t *room, size_t words)
{
	map(&text, FOLDED, room, words);
	return text;
}

bool
ps_same_word(const char *a, const char *b)
{
	uint8_t *x = NULL, *y = NULL;
	bool same = strcmp(a, b) == 0 ||
	            (utf8proc_map((const uint8_t *)a, 0, &x, FOLDED | UTF8PROC_NULLTERM) >= 0 &&
	             utf8proc_map((const uint8_t *)b, 0, &y, FOLDED | UTF8PROC_NULLTERM) >= 0 &&
	             strcmp((char *)x, (char *)y) == 0);

	free(x);
	free(y);
	return same;
}

/* Of the scripts with wide letters, only Hangul has spaces between its words. */
enum ps_char_class
ps_char_class(uint32_t c, enum ps_char_class before)
{
	const utf8proc_property_t *property = utf8proc_get_property((int32_t)c);
	int category = property->category;

	if (category == UTF8PROC_CATEGORY_SO ||
	    (category == UTF8PROC_CATEGORY_LO && property->charwidth == 2 &&
	     property->boundclass == UTF8PROC_BOUNDCLASS_OTHER))
		return PS_CHAR_WORD;
	if (is_mark(property))
		return before == PS_CHAR_LETTER ? PS_CHAR_LETTER : PS_CHAR_SEPARATOR;
	return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO
	           ? PS_CHAR_LETTER
	           : PS_CHAR_SEPARATOR;
}

uint32_t
ps_v1_fold(uint32_t c)
{
	if ((c < LATIN_END && c != DOTTED_I) || (c >= 0x386 && c <= 0x3ab) ||
	    (c >= 0x400 && c <= 0x42f))
		return (uint32_t)utf8proc_tolower((int32_t)c);
	return c + (c == FINAL_SIGMA);
}

enum ps_char_class
ps_v1_char_class(uint32_t c)
{
	static const struct {
		uint32_t first, last;
		enum ps_char_class class;
	} ranges[] = {
		{ 0x80, 0xbf, PS_CHAR_SEPARATOR },     { 0xd7, 0xd7, PS_CHAR_SEPARATOR },
		{ 0xf7, 0xf7, PS_CHAR_SEPARATOR },     { 0x2000, 0x25ff, PS_CHAR_SEPARATOR },
		{ 0x2600, 0x27bf, PS_CHAR_WORD },      { 0x3000, 0x303f, PS_CHAR_SEPARATOR },
		{ 0x3040, 0x30ff, PS_CHAR_WORD },      { 0x3400, 0x9fff, PS_CHAR_WORD },
		{ 0xfe00, 0xfe6f, PS_CHAR_SEPARATOR }, { 0xfeff, 0xff0f, PS_CHAR_SEPARATOR },
		{ 0xff1a, 0xff20, PS_CHAR_SEPARATOR }, { 0xfff0, 0xffff, PS_CHAR_SEPARATOR },
		{ 0x1f000, 0x3ffff, PS_CHAR_WORD },
	};

	for (size_t i = 0; i < PS_COUNT(ranges) && c >= ranges[i].first; i++)
		if (c <= ranges[i].last)
			return ranges[i].class;
	return PS_CHAR_LETTER;
}
