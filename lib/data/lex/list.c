#include "data/lex/list.h"

/* The quote that ends an item which starts with one, or NULL. */
static const char *
closing_quote(struct ps_str rest)
{
	char quote = *rest.text;
	struct ps_str after = { rest.text + 1, rest.end };
	const char *found = quote == '"' || quote == '\'' ? ps_find(after, quote) : NULL;

	if (!found)
		return NULL;
	after = ps_trim((struct ps_str){ found + 1, rest.end });
	return after.text == after.end || ps_is_list_separator(*after.text) ? found : NULL;
}

bool
ps_list_next(struct ps_str *rest, struct ps_str *item)
{
	const char *closing, *at;

	*rest = ps_trim(*rest);
	if (rest->text == rest->end)
		return false;
	closing = closing_quote(*rest);
	for (at = closing ? closing : rest->text; at < rest->end && !ps_is_list_separator(*at);)
		at++;
	*item = ps_trim(closing ? (struct ps_str){ rest->text + 1, closing }
	                        : (struct ps_str){ rest->text, at });
	rest->text = at + (at < rest->end);
	return true;
}
