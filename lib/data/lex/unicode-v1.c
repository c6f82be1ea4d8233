#include "data/lex/unicode-v1.h"

#include <utf8proc.h>

#include "base/util.h"

enum {
	DOTTED_I = 0x130,
	LATIN_END = 0x180,
	FINAL_SIGMA = 0x3c2
};

uint32_t
ps_v1_fold(uint32_t c)
{
	if ((c < LATIN_END && c != DOTTED_I) || (c >= 0x386 && c <= 0x3ab) ||
	    (c >= 0x400 && c <= 0x42f))
		return (uint32_t)utf8proc_tolower((int32_t)c);
	return c + (c == FINAL_SIGMA);
}

uint32_t
ps_v1_compose(char letter, uint32_t accent)
{
	int32_t pair[] = { letter, (int32_t)accent };

	if (accent < 0x300 || accent > 0x328 || letter & 0x80 ||
	    utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE) != 1)
		return 0;
	return pair[0] < LATIN_END ? (uint32_t)pair[0] : 0;
}

enum ps_char_class
ps_v1_char_class(uint32_t c)
{
	static const struct {
		uint32_t first, last;
		enum ps_char_class role;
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
			return ranges[i].role;
	return PS_CHAR_LETTER;
}
