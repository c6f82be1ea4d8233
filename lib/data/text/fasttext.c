/* fastText's lines: words, among which __label__NAME gives the label. */
#include "base/util.h"
#include "data/feature/row-builder.h"
#include "data/text/formats.h"

static int
infer_schema(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err)
{
	(void)err;
	schema->ngrams = PS_MAX(p->options->ngrams, 1);
	return 0;
}

/* The first token that is a label, or an empty one at the end. */
static struct ps_str
find_label(struct ps_str rest)
{
	struct ps_str token;

	while (ps_next_token(&rest, &token) && !ps_starts_with(token, PS_FASTTEXT_LABEL))
		continue;
	return token;
}

/* When predicting, a blank line is an empty document. */
static int
parse_line(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_row_builder row = PS_NEW_ROW(p, rows);
	struct ps_str label, rest;

	if (ps_clean_line(&line, p->schema->is_v1, &p->clean, err) < 0)
		return -1;
	if (ps_str_size(ps_trim(line)) == 0 && !p->options->any_label)
		return 0;
	for (rest = line; ps_str_size(label = find_label(rest)) > 0; rest.text = label.end) {
		struct ps_str name = { label.text + strlen(PS_FASTTEXT_LABEL), label.end };

		if ((rest.text > line.text || ps_contains(name, PS_FASTTEXT_LABEL)) &&
		    !p->options->any_label && !p->options->ignores_labels)
			return ps_fail_token(err, "line", line, PS_SEVERAL_LABELS);
		if (ps_read_info_cell(&row, PS_LABEL, name, err) < 0 ||
		    ps_add_ngrams(&row, (struct ps_str){ rest.text, label.text }, 0, 0, err) < 0)
			return -1;
	}
	return ps_add_ngrams(&row, rest, 0, 0, err) < 0 ? -1 : ps_finish_row(&row, err);
}

const struct ps_text_format ps_fasttext_format = {
	.name = "fasttext",
	.family = PS_FAMILY_DOCUMENT,
	.options = PS_TAKES_NGRAMS,
	.infer_schema = infer_schema,
	.parse = parse_line,
};
