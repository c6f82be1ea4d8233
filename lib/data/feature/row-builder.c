#include "data/feature/row-builder.h"

#include "base/hash.h"
#include "base/util.h"

enum {
	MAX_FEATURES = 1 << 22,
	COLUMN_FEATURES = 3 /* at most, of a column that holds neither words nor a list */
};

int
ps_reserve_features(struct ps_row_builder *row, size_t more, struct ps_error *err)
{
	size_t count = row->count + more;

	if (count > MAX_FEATURES)
		return ps_fail(err, "a row of more than %d words, n-grams and items", MAX_FEATURES);
	return ps_sparse_reserve(row->rows, 1,
	                         count + COLUMN_FEATURES * row->parser->schema->fields, err);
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
ps_add_ngrams(struct ps_row_builder *row, struct ps_str text, uint64_t seed, uint32_t field,
              struct ps_error *err)
{
	struct ps_parser *p = row->parser;
	size_t longest = PS_MAX(p->schema->ngrams, 1), words;
	const char *starts[PS_MAX_NGRAMS];
	char *at;

	if (!p->schema->is_v1 && !ps_is_ascii(text) && ps_fold_text(&text, &p->folded, err) < 0)
		return -1;
	ps_buffer_clear(&p->words);
	if (!(at = ps_put_space(&p->words, 2 * ps_str_size(text) + 1)))
		return ps_fail_memory(err);
	words = tokenise(text, p->schema->is_v1, at);
	if (ps_reserve_features(row, words * longest, err) < 0)
		return -1;
	for (size_t word = 0; word < words; word++, at++) {
		starts[word % PS_MAX_NGRAMS] = at;
		while (*at != ' ')
			at++;
		for (size_t back = 0; back < longest && back <= word; back++) {
			struct ps_str gram = { starts[(word - back) % PS_MAX_NGRAMS], at };

			ps_add_feature(row, ps_hash_text(gram, seed), 1, field,
			               ps_keep_name(row, gram));
		}
	}
	return 0;
}

int
ps_read_info_cell(struct ps_row_builder *row, enum ps_kind kind, struct ps_str cell,
                  struct ps_error *err)
{
	const struct ps_parser *p = row->parser;
	int is_word = kind == PS_LABEL ? ps_cell_label(p, cell, &row->label, err) : 0;

	if (is_word > 0)
		row->meta.word = ps_sparse_add_string(row->rows, cell.text, ps_str_size(cell));
	if (kind == PS_ID)
		row->meta.id = ps_sparse_add_string(row->rows, cell.text, ps_str_size(cell));
	if (kind == PS_WEIGHT && !p->options->any_label &&
	    (ps_cell_float(p, cell, 0, &row->meta.weight, err) <= 0 || row->meta.weight < 0))
		return ps_fail(err, "\"%s\": expected a weight: a finite number, 0 or more",
		               ps_show(cell).text);
	return PS_MIN(is_word, 0);
}

int
ps_finish_row(struct ps_row_builder *row, struct ps_error *err)
{
	struct ps_sparse *rows = row->rows;

	ps_sparse_end_row(rows, row->label, row->count);
	rows->row_meta[rows->rows - 1] = row->meta;
	ps_sparse_end_meta(rows);
	return ps_sparse_check(rows, err) < 0 ? -1 : ps_sparse_sort_row(rows, err);
}
