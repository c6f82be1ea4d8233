/* libffm text: LABEL FIELD:INDEX:VALUE ... [# comment] */
#include <math.h>

#include "base/number.h"
#include "data/text/formats.h"

static int
parse_feature(struct ps_str token, struct ps_sparse *rows, size_t entry, struct ps_error *err)
{
	uint64_t field;
	const char *at = ps_parse_u64(token.text, token.end, &field);

	at = at && *at == ':' ? ps_parse_u64(at + 1, token.end, &rows->keys[entry]) : NULL;
	if (!at || *at != ':')
		return ps_fail_token(err, "feature", token, "expected FIELD:INDEX:VALUE");
	if (field >= PS_MOST_FIELDS)
		return ps_fail_token(err, "feature", token, "expected a field below 65536");
	if (ps_parse_float(at + 1, token.end, &rows->values[entry]) != token.end)
		return ps_fail_token(err, "feature", token,
		                     "expected a finite number after the second colon");
	rows->meta[entry] = (struct ps_entry_meta){ .field = (uint32_t)field };
	return 0;
}

static int
parse_line(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_str token;
	size_t count = 0;
	double label = NAN;

	line = ps_without_comment(line);
	if (!ps_next_token(&line, &token))
		return 0;
	if (p->options->any_label && ps_find(token, ':'))
		line.text = token.text;
	else if (!ps_read_double(token, &label))
		return ps_fail_token(err, "label", token, "expected a finite number");
	/* An entry takes six bytes or more. */
	if (ps_sparse_reserve(rows, 1, ps_str_size(line) / 6 + 1, err) < 0)
		return -1;
	for (; ps_next_token(&line, &token); count++)
		if (parse_feature(token, rows, rows->entries + count, err) < 0)
			return -1;
	ps_sparse_end_row(rows, label + 0.0, count);
	ps_sparse_end_meta(rows);
	return ps_sparse_sort_row(rows, err);
}

const struct ps_text_format ps_ffm_format = { .name = "ffm", .parse = parse_line };
