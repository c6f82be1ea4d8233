#include "data/feature/ngrams.h"

#include "base/hash.h"
#include "base/util.h"

enum {
	MOST_FEATURES = 1 << 22,
	COLUMN_FEATURES = 3 /* at most, of a column that holds neither words nor a list */
};

int
ps_reserve_features(const struct ps_parser *p, struct ps_sparse *rows, size_t count,
                    struct ps_error *err)
{
	if (count > MOST_FEATURES)
		return ps_fail(err, "a row of more than %d words, n-grams and items",
		               MOST_FEATURES);
	return ps_sparse_reserve(rows, 1, count + COLUMN_FEATURES * p->schema->fields, err);
}

/* Write the words, each with a space after it, and return how many there are.  What is not ASCII
 * has been folded, except in version 1. */
static size_t
tokenise(struct ps_str text, bool is_v1, char *to)
{
	enum ps_char_class last = PS_CHAR_SEPARATOR, class;
	size_t words = 0;

	for (; text.text < text.end; last = class) {
		uint32_t c = (unsigned char)*text.text;

		if (c < 0x80) {
			class = ps_is_alnum((char)c) ? PS_CHAR_LETTER : PS_CHAR_SEPARATOR;
			text.text++;
		} else {
			c = ps_utf8_take(&text.text, text.end);
			class = is_v1 ? ps_v1_char_class(c) : ps_char_class(c, last);
		}
		if (last != PS_CHAR_SEPARATOR &&
		    (class != PS_CHAR_LETTER || last == PS_CHAR_WORD)) {
			*to++ = ' ';
			words++;
		}
		if (class != PS_CHAR_SEPARATOR && c < 0x80)
			*to++ = (char)(c | ' ');
		else if (class != PS_CHAR_SEPARATOR)
			to = ps_utf8_put(to, is_v1 ? ps_v1_fold(c) : c);
	}
	*to = ' ';
	return words + (last != PS_CHAR_SEPARATOR);
}

int
ps_add_ngrams(struct ps_parser *p, struct ps_str text, uint64_t seed, uint32_t field,
              struct ps_sparse *rows, size_t *count, struct ps_error *err)
{
	size_t longest = PS_MAX(p->schema->ngrams, 1), words, entry = rows->entries + *count;
	const char *starts[PS_MOST_NGRAMS];
	char *at;

	if (!p->schema->is_v1 && !ps_is_ascii(text) && ps_fold_text(&text, &p->folded, err) < 0)
		return -1;
	ps_buffer_clear(&p->words);
	at = ps_put_space(&p->words, 2 * ps_str_size(text) + 1);
	if (!at)
		return ps_fail_memory(err);
	words = tokenise(text, p->schema->is_v1, at);
	if (ps_reserve_features(p, rows, *count + words * longest, err) < 0)
		return -1;
	for (size_t word = 0; word < words; word++, at++) {
		starts[word % PS_MOST_NGRAMS] = at;
		while (*at != ' ')
			at++;
		for (size_t back = 0; back < longest && back <= word; back++, entry++) {
			const char *gram = starts[(word - back) % PS_MOST_NGRAMS];
			size_t size = (size_t)(at - gram);

			rows->keys[entry] = ps_hash(gram, size, seed);
			rows->values[entry] = 1;
			rows->meta[entry] =
			    (struct ps_entry_meta){ field,
				                    rows->wants & PS_WANT_NAMES
				                        ? ps_sparse_add_string(rows, gram, size)
				                        : 0 };
		}
	}
	*count = entry - rows->entries;
	return 0;
}
