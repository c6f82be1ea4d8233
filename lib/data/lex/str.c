#include "data/lex/str.h"

#include <stdio.h>
#include <utf8proc.h>

struct ps_shown
ps_show(struct ps_str text)
{
	struct ps_shown shown;
	const char *at = text.text;
	char *to = shown.text;

	while (at < text.end && at < text.text + PS_SHOWN) {
		int32_t c;
		ssize_t size = utf8proc_iterate((const uint8_t *)at, text.end - at, &c);

		if (size > 0 && ((c >= ' ' && c <= '~') || c > 0xa0)) {
			to = mempcpy(to, at, (size_t)size);
			at += size;
		} else {
			to += sprintf(to, "\\x%02x", (unsigned char)*at++);
		}
	}
	snprintf(to, sizeof "...", "%s", at < text.end ? "..." : "");
	return shown;
}

bool
ps_is_word(struct ps_str text, const char *word)
{
	for (; text.text < text.end && *word; text.text++, word++)
		if (ps_ascii_lower(*text.text) != ps_ascii_lower(*word))
			return false;
	return text.text == text.end && !*word;
}

bool
ps_read_double(struct ps_str text, double *value)
{
	return ps_parse_double(text.text, text.end, value) == text.end;
}

bool
ps_read_u64(struct ps_str text, uint64_t *value)
{
	return ps_parse_u64(text.text, text.end, value) == text.end;
}
