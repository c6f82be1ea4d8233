/* Vowpal Wabbit text: [LABEL [IMPORTANCE]] [TAG]|NAMESPACE[:SCALE] FEATURE[:VALUE] ... |... */
#include "base/hash.h"
#include "base/number.h"
#include "base/util.h"
#include "data/feature/row-builder.h"
#include "data/text/formats.h"

struct feature_group {
	struct ps_str name; /* of its namespace */
	uint64_t seed;
	float scale;
	uint64_t unnamed; /* features so far, which VW numbers from 0 */
};

static bool
starts_like_a_word(struct ps_str text)
{
	return text.text < text.end && !ps_is_digit(*text.text) && !strchr("+-.", *text.text) &&
	       !ps_is_word(text, "nan") && !ps_is_word(text, "inf") &&
	       !ps_is_word(text, "infinity");
}

static int
parse_label(struct ps_str token, struct ps_row_builder *row, struct ps_error *err)
{
	if (ps_read_double(token, &row->label)) {
		row->label += 0.0;
		return 0;
	}
	if (ps_find(token, ':'))
		return ps_fail_token(err, "label", token,
		                     "costs, and several labels on a row, are not supported");
	if (ps_find(token, ','))
		return ps_fail_token(err, "label", token, PS_SEVERAL_LABELS);
	if (!starts_like_a_word(token))
		return ps_fail_token(err, "label", token, "expected a finite number or a word");
	row->label = NAN;
	row->meta.word = ps_sparse_add_string(row->rows, token.text, ps_str_size(token));
	return 0;
}

/* A tag starts with an apostrophe, or touches the bar. */
static int
parse_info(struct ps_str text, struct ps_row_builder *row, struct ps_error *err)
{
	struct ps_str token;
	float *weight = &row->meta.weight;
	double base;

	for (int place = 0; ps_next_token(&text, &token); place++) {
		if (*token.text == '\'' || token.end == text.end) {
			token.text += *token.text == '\'';
			row->meta.id =
			    ps_sparse_add_string(row->rows, token.text, ps_str_size(token));
			if (ps_next_token(&text, &token))
				return ps_fail_token(err, "token", token,
				                     "expected | after the tag");
		} else if (place == 0) {
			if (parse_label(token, row, err) < 0)
				return -1;
		} else if (place == 1) {
			if (ps_parse_float(token.text, token.end, weight) != token.end ||
			    *weight < 0)
				return ps_fail_token(err, "importance", token,
				                     "expected a finite number, 0 or more");
		} else if (place > 2 || !ps_read_double(token, &base) || base != 0) {
			return ps_fail_token(
			    err, "token", token,
			    "expected a tag or |; an initial prediction is not supported");
		}
	}
	return 0;
}

/* Cut ":NUMBER" off a token.  After a colon, a word is part of the name. */
static int
take_value(struct ps_str *token, const char *what, float *value, struct ps_error *err)
{
	const char *colon = ps_find(*token, ':');

	*value = 1;
	if (!colon || starts_like_a_word((struct ps_str){ colon + 1, token->end }))
		return 0;
	if (!ps_read_padded_float((struct ps_str){ colon + 1, token->end }, value))
		return ps_fail_token(err, what, *token, "expected a finite number after the colon");
	token->end = colon;
	return 0;
}

/* NAMESPACE^FEATURE, as VW's audit prints it. */
static inline uint32_t
keep_name(struct ps_row_builder *row, struct ps_str space, struct ps_str feature)
{
	uint32_t name = ps_keep_name(row, space), rest = ps_keep_name(row, feature);

	if (name && rest)
		row->rows->strings.data[rest - 1] = '^';
	return name ? name : rest;
}

static inline int
add_feature(struct feature_group *space, struct ps_str token, bool has_colon,
            struct ps_row_builder *row, struct ps_error *err)
{
	struct ps_str name = token;
	char number[PS_NUMBER_SIZE];
	float value = 1;

	if (has_colon && take_value(&name, "feature", &value, err) < 0)
		return -1;
	if (name.text == name.end)
		name = ps_str_of_u64(space->unnamed++, number);
	if (!isfinite(value * space->scale))
		return ps_fail_token(err, "feature", token,
		                     "too large, with its namespace's scale");
	ps_add_feature(row, ps_hash_text(name, space->seed), value * space->scale,
	               space->name.text < space->name.end ? (unsigned char)*space->name.text : 0,
	               keep_name(row, space->name, name));
	return 0;
}

/* As ps_next_token, without a branch for each byte. */
static inline bool
next_feature(struct ps_str *rest, struct ps_str *token, bool *has_colon)
{
	const char *at = rest->text;
	unsigned colons = 0, size;

	while (at < rest->end && ps_is_blank(*at))
		at++;
	token->text = at;
	do {
		ps_chars chars = ps_load_chars(at);

		size =
		    (unsigned)__builtin_ctz(ps_top_bits((chars == ' ') | (chars == '\t')) |
		                            1U << PS_MIN((size_t)(rest->end - at), sizeof chars));
		colons |= ps_top_bits(chars == ':') & ((1U << size) - 1);
		at += size;
	} while (size == sizeof(ps_chars));
	rest->text = token->end = at;
	*has_colon = colons;
	return token->text < at;
}

/* text lies between two bars. */
static int
parse_namespace(struct ps_str text, struct ps_row_builder *row, struct ps_error *err)
{
	struct feature_group space = { .name = { text.text, text.text }, .scale = 1 };
	struct ps_str token;

	if (!ps_is_blank(*text.text) && ps_next_token(&text, &space.name) &&
	    take_value(&space.name, "namespace", &space.scale, err) < 0)
		return -1;
	space.seed = ps_hash_text(space.name, 0);
	for (bool has_colon; next_feature(&text, &token, &has_colon);)
		if (add_feature(&space, token, has_colon, row, err) < 0)
			return -1;
	return 0;
}

static int
parse_line(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_row_builder row = PS_NEW_ROW(p, rows);
	const char *bar;

	/* Its keys have only one version. */
	if (ps_clean_line(&line, true, &p->clean, err) < 0)
		return -1;
	line = ps_trim(line);
	if (line.text == line.end || *line.text == '#')
		return 0;
	bar = ps_find(line, '|');
	if (!bar)
		return ps_fail_token(err, "line", line, "expected | before the features");
	if (ps_sparse_reserve(rows, 1, ps_str_size(line) / 2 + 1, err) < 0 ||
	    parse_info((struct ps_str){ line.text, bar }, &row, err) < 0)
		return -1;
	while (bar) {
		line.text = bar + 1;
		bar = ps_find(line, '|');
		if (parse_namespace((struct ps_str){ line.text, bar ? bar : line.end }, &row, err) <
		    0)
			return -1;
	}
	return ps_finish_row(&row, err);
}

const struct ps_text_format ps_vw_format = {
	.name = "vw", .family = PS_FAMILY_VW, .group = "tag", .parse = parse_line
};
