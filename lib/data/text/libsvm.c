/* LIBSVM text: LABEL[:WEIGHT] [qid:N] INDEX:VALUE ... [# comment] */
#include <inttypes.h>
#include <math.h>

#include "base/number.h"
#include "data/text/formats.h"
#include "data/text/libsvm-vector.h"

enum {
	MAX_LINES = 1024, /* that are looked at for LABEL:WEIGHT */
	MANY_LINES = 32
};

static bool
ends_token(const char *at, const char *end)
{
	return at == end || ps_is_blank(*at) || *at == '#';
}

static const char *
skip_blanks(const char *at)
{
	while (ps_is_blank(*at))
		at++;
	return at;
}

static const char *
token_end(const char *at, const char *end)
{
	while (!ends_token(at, end))
		at++;
	return at;
}

static int
refuse(const char *what, const char *token, const char *end, const char *why, struct ps_error *err)
{
	struct ps_str whole = { token, token_end(token, end) };

	return ps_fail_token(err, what, whole, why);
}

static int
refuse_label(const char *token, const char *end, struct ps_error *err)
{
	size_t size = (size_t)(token_end(token, end) - token), rest = (size_t)(end - token);
	const char *why = "expected a finite number";

	if (memchr(token, '\0', rest))
		why =
		    "this is binary data, not text or records; if it is text, " PS_ENCODING_ADVICE;
	else if (ps_is_label_list((struct ps_str){ token, token + size }) &&
	         memchr(token, ':', rest))
		why = PS_SEVERAL_LABELS;
	else if ((memchr(token, ',', size) || memchr(token, ';', size)) &&
	         !memchr(token, ':', rest))
		why = "expected a number; this looks like CSV, not LIBSVM text: try --format csv";
	else if (memchr(token, ':', size))
		why = "expected a number before the first feature; if this is LABEL:WEIGHT, write "
		      "the first line's so too, and with a sign, as in +1:2";
	else if (memchr(token, '|', rest))
		why = "expected a finite number; for Vowpal Wabbit text, give --format vw";
	else if (size < rest && !memchr(token, ':', rest))
		why = "expected a finite number; for documents, give --format text";
	return refuse("label", token, end, why, err);
}

static int
refuse_feature(const char *token, const char *end, struct ps_error *err)
{
	const char *colon = memchr(token, ':', (size_t)(token_end(token, end) - token));
	const char *why = "expected a finite number after the colon";
	uint64_t key;
	double value;

	if (!colon)
		why = "expected INDEX:VALUE; for a table with spaces between its cells, give "
		      "--delimiter ' '";
	else if (ps_parse_u64(token, end, &key) != colon)
		why = "expected a whole number from 0 to 2^64 - 1 before the colon";
	else if (ps_parse_double(colon + 1, end, &value) == token_end(token, end))
		why = "the value is too large for a 32-bit float";
	return refuse("feature", token, end, why, err);
}

static inline bool
is_value_one(const char *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof word);
	return (word & 0xffffff) == (':' | '1' << 8 | ' ' << 16);
}

/* Finish a feature of which ps_read_digits has read some.  Return its end, or NULL. */
static const char *
parse_feature(const char *at, unsigned digits, const char *end, uint64_t *key, float *value)
{
	at = digits > 0 && at[digits] == ':' ? at + digits : ps_parse_u64(at, end, key);
	at = at && *at == ':' ? ps_parse_float(at + 1, end, value) : NULL;
	return at && ends_token(at, end) ? at : NULL;
}

/* A query id groups rows for ranking; it is no feature. */
static const char *
read_query(const struct ps_parser *p, const char *at, const char *end, struct ps_sparse *rows,
           uint32_t *id)
{
	uint64_t query;
	const char *after = memcmp(at, "qid:", 4) == 0 ? ps_parse_u64(at + 4, end, &query) : NULL;
	char digits[PS_NUMBER_SIZE];

	if (!after || !ends_token(after, end))
		return at;
	if (p->options->group)
		*id = ps_sparse_add_string(rows, digits, ps_format_u64(digits, query));
	return skip_blanks(after);
}

static int
parse_features(const char *at, const char *end, struct ps_features *row, struct ps_error *err)
{
	uint64_t *keys = row->keys, previous = row->count ? keys[row->count - 1] : 0;
	float *values = row->values;
	size_t count = row->count, ascending = count;

	for (;;) {
		unsigned digits = ps_read_digits(at, &keys[count]);
		const char *next;

		if (__builtin_expect(digits > 0 && is_value_one(at + digits), 1)) {
			values[count] = 1;
			next = at + digits + 3;
		} else if (ps_is_blank(*at)) {
			at++;
			continue;
		} else if (at == end || *at == '#') {
			break;
		} else {
			next = parse_feature(at, digits, end, &keys[count], &values[count]);
			if (!next)
				return refuse_feature(at, end, err);
			next = skip_blanks(next);
		}
		ascending += keys[count] > previous;
		previous = keys[count++];
		at = next;
	}
	row->is_unsorted |= count > 0 && ascending + (row->count == 0 && keys[0] == 0) != count;
	row->count = count;
	return 0;
}

/* What follows the label. */
static inline int
parse_rest(struct ps_parser *p, const char *at, const char *end, double label,
           struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_features row;
	uint32_t id = 0;

	/* An entry takes four bytes or more. */
	if (ps_sparse_reserve(rows, 1, (size_t)(end - at) / 4 + 1, err) < 0)
		return -1;
	row = (struct ps_features){ .keys = rows->keys + rows->entries,
		                    .values = rows->values + rows->entries };
	at = read_query(p, skip_blanks(at), end, rows, &id);
	at = ps_read_usual_features((struct ps_str){ at, end }, &row, &p->words);
	if (at < end && parse_features(at, end, &row, err) < 0)
		return -1;
	ps_sparse_end_row(rows, label + 0.0, row.count); /* -0 and 0 are one class */
	rows->row_meta[rows->rows - 1].id = id;
	if (rows->failed)
		return ps_fail_memory(err);
	return row.is_unsorted ? ps_sparse_sort_row(rows, err) : 0;
}

static int
parse_line(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	const char *token = skip_blanks(line.text), *at;
	double label;

	if (token == line.end || *token == '#')
		return 0;
	at = ps_parse_double(token, line.end, &label);
	if (at && *at == ':' && p->options->any_label) {
		at = token;
		label = NAN;
	} else if (!at || !ends_token(at, line.end)) {
		return refuse_label(token, line.end, err);
	}
	return parse_rest(p, at, line.end, label, rows, err);
}

static int
parse_weighted(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows,
               struct ps_error *err)
{
	const char *token = skip_blanks(line.text), *at;
	double label;
	float weight;

	at = ps_parse_double(token, line.end, &label);
	if (!at || *at != ':')
		return parse_line(p, line, rows, err);
	at = ps_parse_float(at + 1, line.end, &weight);
	if (!at || !ends_token(at, line.end) || weight < 0)
		return refuse("label", token, line.end,
		              "expected a weight after the colon: a finite number, 0 or more", err);
	if (parse_rest(p, at, line.end, label, rows, err) < 0)
		return -1;
	rows->row_meta[rows->rows - 1].weight = weight;
	return 0;
}

/* LDA-C: a LIBSVM line whose first number counts its pairs. */
static int
parse_ldac(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_str rest = ps_without_comment(line), first, token;
	size_t row = rows->rows, pairs = 0;
	uint64_t promised;

	if (!ps_next_token(&rest, &first))
		return 0;
	if (!ps_read_u64(first, &promised))
		return ps_fail_token(err, "count", first,
		                     "expected the number of pairs that follow");
	if (parse_line(p, line, rows, err) < 0)
		return -1;
	while (ps_next_token(&rest, &token))
		pairs++;
	if (pairs != promised)
		return ps_fail(err, "the line promises %s pairs, and has %zu", ps_show(first).text,
		               pairs);
	for (size_t i = rows->starts[row]; i < rows->entries; i++)
		if (rows->values[i] < 0)
			return ps_fail(err, "word %" PRIu64 " has a negative count", rows->keys[i]);
	rows->labels[row] = NAN;
	return 0;
}

/* Of the lines' first pairs, which are LABEL:WEIGHT, or else features of rows without a label. */
struct first_pairs {
	size_t lines, zeros, ones, weighted;
	bool is_label;     /* one cannot be an index, or is a class that the line has as one too */
	bool is_unordered; /* one is not below the next index */
};

/* Return false if the line does not start with a pair. */
static bool
note_first_pair(struct first_pairs *f, struct ps_str pair, struct ps_str rest)
{
	const char *colon = ps_find(pair, ':');
	uint64_t first = 0, index;
	double weight;

	if (!colon || !ps_read_double((struct ps_str){ colon + 1, pair.end }, &weight))
		return false;
	f->lines++;
	f->is_label |= !ps_read_u64((struct ps_str){ pair.text, colon }, &first);
	f->zeros += first == 0;
	f->ones += first == 1;
	f->weighted += weight != 1;
	for (struct ps_str token; ps_next_token(&rest, &token);) {
		if (!(token.end = ps_find(token, ':')) || !ps_read_u64(token, &index))
			continue;
		f->is_label |= first <= 1 && index == first;
		f->is_unordered |= index <= first;
	}
	return true;
}

static int
are_label_weights(const struct first_pairs *f, const struct ps_lines *lines, bool any_label,
                  struct ps_error *err)
{
	bool has_two_classes = f->zeros && f->ones && f->zeros + f->ones == f->lines;

	if (f->is_label || !any_label)
		return f->is_label || f->is_unordered || has_two_classes;
	if (!has_two_classes || !f->weighted || f->lines < MANY_LINES)
		return 0;
	return ps_fail(err,
	               "%s: these lines may start with LABEL:WEIGHT or with a feature; start each "
	               "with a label alone, such as 0",
	               ps_lines_name(lines));
}

static int
choose_variant(struct ps_parser *p, const struct ps_text_format **format, struct ps_error *err)
{
	static const struct ps_text_format weighted = { .name = "libsvm",
		                                        .group = "qid",
		                                        .parse = parse_weighted };
	struct ps_lines *lines = &p->lines;
	struct first_pairs f = { 0 };
	struct ps_str line, pair;
	int status = 1;

	lines->hold = true;
	while (!f.is_label && f.lines < MAX_LINES && lines->offset < PS_LONGEST_LINE_MIB << 20 &&
	       (f.lines == 0 || (status = ps_preview_wait(p, err)) > 0) &&
	       (status = ps_lines_next(lines, &line, err)) > 0) {
		line = ps_without_comment(line);
		if (ps_next_token(&line, &pair) && !note_first_pair(&f, pair, line)) {
			f.is_label |= f.lines > 0 && !p->options->any_label; /* this line has one */
			break;
		}
	}
	ps_lines_rewind(lines);
	if (status >= 0 && (status = are_label_weights(&f, lines, p->options->any_label, err)) > 0)
		*format = &weighted;
	return status < 0 ? -1 : 0;
}

/* This stands for all the formats with plain indices, so the row may be libffm text. */
static int
parse_single(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_str token, last = { line.text, line.text };
	const char *colon;

	for (struct ps_str rest = ps_without_comment(line); ps_next_token(&rest, &token);)
		last = token;
	if ((colon = ps_find(last, ':')) && ps_find((struct ps_str){ colon + 1, last.end }, ':'))
		return ps_ffm_format.parse(p, line, rows, err);
	return parse_line(p, line, rows, err);
}

const struct ps_text_format ps_libsvm_format = {
	.name = "libsvm",
	.group = "qid",
	.choose_variant = choose_variant,
	.parse = parse_line,
	.parse_single = parse_single,
};

const struct ps_text_format ps_ldac_format = { .name = "ldac",
	                                       .is_zero_based = true,
	                                       .parse = parse_ldac };
