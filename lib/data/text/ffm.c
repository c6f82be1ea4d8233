/* libffm text: LABEL FIELD:INDEX:VALUE ... [# comment] */
#include "base/number.h"
#include "data/feature/row-builder.h"
#include "data/text/formats.h"

enum {
	USUAL_BYTES =
	    sizeof " 12345678:12345678:1 " - 1 /* the most that take_usual_feature reads */
};

static int
parse_feature(struct ps_str token, struct ps_row_builder *row, struct ps_error *err)
{
	uint64_t field, key;
	float value;
	const char *at = ps_parse_u64(token.text, token.end, &field);

	at = at && *at == ':' ? ps_parse_u64(at + 1, token.end, &key) : NULL;
	if (!at || *at != ':')
		return ps_fail_token(err, "feature", token, "expected FIELD:INDEX:VALUE");
	if (field >= PS_MAX_FIELDS)
		return ps_fail_token(err, "feature", token, "expected a field below 65536");
	if (ps_parse_float(at + 1, token.end, &value) != token.end)
		return ps_fail_token(err, "feature", token,
		                     "expected a finite number after the second colon");
	ps_add_feature(row, key, value, (uint32_t)field, 0);
	return 0;
}

/* Most features have short numbers and the value 1.  Take one such, after a space. */
static inline bool
take_usual_feature(struct ps_str *line, struct ps_row_builder *row)
{
	const char *at = line->text + 1;
	uint64_t field, key;
	unsigned digits;

	if (ps_str_size(*line) < USUAL_BYTES || line->text[0] != ' ')
		return false;
	digits = ps_read_digits(at, &field);
	if (digits == 0 || at[digits] != ':' || field >= PS_MAX_FIELDS)
		return false;
	at += digits + 1;
	digits = ps_read_digits(at, &key);
	if (digits == 0 || memcmp(at + digits, ":1 ", 3) != 0)
		return false;
	ps_add_feature(row, key, 1, (uint32_t)field, 0);
	line->text = at + digits + 2;
	return true;
}

static int
parse_line(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_row_builder row = PS_NEW_ROW(p, rows);
	struct ps_str token;

	line = ps_without_comment(line);
	if (!ps_next_token(&line, &token))
		return 0;
	if (p->options->any_label && ps_find(token, ':'))
		line.text = token.text;
	else if (!ps_read_double(token, &row.label))
		return ps_fail_token(err, "label", token, "expected a finite number");
	/* An entry takes six bytes or more. */
	if (ps_sparse_reserve(rows, 1, ps_str_size(line) / 6 + 1, err) < 0)
		return -1;
	for (;;) {
		if (take_usual_feature(&line, &row))
			continue;
		if (!ps_next_token(&line, &token))
			break;
		if (parse_feature(token, &row, err) < 0)
			return -1;
	}
	row.label += 0.0; /* -0 and 0 are one class */
	return ps_finish_row(&row, err);
}

const struct ps_text_format ps_ffm_format = { .name = "ffm", .parse = parse_line };
