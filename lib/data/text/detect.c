/* Telling a text's format from its first lines.  Raw documents are never assumed. */
#include <inttypes.h>

#include "base/util.h"
#include "data/lex/str.h"
#include "data/lex/unicode.h"
#include "data/schema/format.h"

enum {
	MOST_LINES = 32,
	LEAST_COUNTED = 16 /* lines that start with their number of pairs, to be taken for LDA-C */
};

/* Of the lines so far, how many have each look. */
struct tally {
	size_t lines, paired, counted, barred, delimited, lone, prefixed;
	bool has_fields, counts_differ, is_docword, is_json, is_arff;
	uint64_t count;
	uint64_t binary_line; /* the first with a NUL, or 0 */
};

/* A label or none, then INDEX:VALUE or FIELD:INDEX:VALUE; the values are the parser's business. */
static bool
note_pairs(struct tally *t, struct ps_str line)
{
	struct ps_str label, token;
	uint64_t pairs = 0, count;
	bool has_fields = true;
	double number;

	line = ps_without_comment(line);
	if (!ps_next_token(&line, &label) || ps_find(line, '|') || ps_contains(label, "::"))
		return false;
	if (ps_find(label, ':') && strspn(label.text, "0123456789:.eE+-") >= ps_str_size(label) &&
	    !ps_find(line, ','))
		line.text = label.text;
	else if (!ps_read_double(label, &number) &&
	         !(ps_is_label_list(label) && ps_find(line, ':') && !ps_find(line, ',')))
		return false;
	for (; ps_next_token(&line, &token); pairs++) {
		if (!(token.text = ps_find(token, ':')))
			return false;
		token.text++;
		has_fields &= ps_find(token, ':') != NULL;
	}
	t->paired += pairs > 0;
	t->lone += pairs == 0;
	t->has_fields |= t->paired == 1 && pairs > 0 && has_fields;
	if (ps_read_u64(label, &count) && count == pairs) {
		t->counts_differ |= t->counted++ > 0 && count != t->count;
		t->count = count;
	}
	return true;
}

/* Whether all that is left before the bar is a weight and a tag with its apostrophe. */
static bool
is_bare_head(struct ps_str head)
{
	struct ps_str token;
	double number;

	while (ps_next_token(&head, &token))
		if (*token.text != '\'' &&
		    (token.end == head.end || !ps_read_double(token, &number)))
			return false;
	return true;
}

/* Between bars a table has no features, and before one a label has a blank after it. */
static bool
is_barred(struct ps_str line)
{
	const char *bar = ps_find(line, '|');
	struct ps_str head = { line.text, bar }, first;
	double number;

	if (!bar || !ps_next_token(&head, &first))
		return bar != NULL;
	if (ps_find(head, ',') || ps_find(head, ';') ||
	    (ps_find(head, '\t') && !is_bare_head(head)))
		return false;
	if (*first.text == '\'')
		return !ps_find(first, ',') && !ps_find(first, ';');
	return first.end < bar && (ps_read_double(first, &number) || ps_is_label_list(first));
}

static bool
is_triple(struct ps_str line)
{
	struct ps_str token;
	size_t count = 0;
	uint64_t number;

	while (ps_next_token(&line, &token) && ps_read_u64(token, &number))
		count++;
	return count == 3 && token.text == token.end;
}

static bool
starts_relation(struct ps_str line)
{
	struct ps_str first;

	return ps_next_token(&line, &first) && ps_is_word(first, "@relation");
}

static void
note_line(struct tally *t, struct ps_str line)
{
	t->is_docword |= t->lines == 3 && t->lone == 3 && is_triple(line);
	t->is_json |= t->lines == 0 && (*line.text == '{' || *line.text == '[') &&
	              strchr("{}[],", line.end[-1]);
	t->is_arff |= starts_relation(line);
	t->lines++;
	if (ps_starts_with(line, PS_FASTTEXT_LABEL) || ps_contains(line, " " PS_FASTTEXT_LABEL))
		t->prefixed++;
	if (note_pairs(t, line))
		return;
	if (is_barred(line)) {
		t->barred++;
		return;
	}
	for (const char *delimiter = ",\t;|\1"; *delimiter; delimiter++)
		if (ps_find(line, *delimiter)) {
			t->delimited++;
			return;
		}
	t->delimited += ps_contains(line, "::") != NULL;
}

/* A pipe's first line may be all that there is for a long time. */
static bool
is_enough(const struct tally *t)
{
	return t->lines == MOST_LINES || t->is_docword ||
	       (t->paired > 0 && t->paired + t->lone == t->lines && t->counted < t->lines);
}

static const struct ps_text_format *
judge(const struct tally *t, const struct ps_text_options *options)
{
	if (t->is_docword)
		return &ps_docword_format;
	if (2 * t->prefixed > t->lines && !options->columns[PS_LABEL] && !options->delimiter)
		return &ps_fasttext_format;
	if (t->counted == t->lines && t->counted >= LEAST_COUNTED && t->counts_differ)
		return &ps_ldac_format;
	if (t->paired > 0 && t->paired >= t->delimited && t->paired >= t->barred)
		return t->has_fields ? &ps_ffm_format : &ps_libsvm_format;
	if (options->delimiter || options->header ||
	    (options->columns[PS_LABEL] && t->lone == t->lines) ||
	    (options->columns[PS_LABEL] && t->barred > 0 && t->delimited > 0))
		return &ps_csv_format;
	if (t->barred > t->delimited)
		return &ps_vw_format;
	return t->delimited > 0 && 3 * t->delimited + t->lone >= t->lines ? &ps_csv_format
	                                                                  : &ps_libsvm_format;
}

/* Binary data is full of delimiters, and would get a complaint about its header. */
static int
refuse_others(const struct tally *t, bool is_strict_table, const char *name, struct ps_error *err)
{
	if (t->is_json)
		return ps_fail(
		    err, "%s: this looks like JSON; convert it to CSV, as with jq's @csv", name);
	if (t->is_arff)
		return ps_fail(err,
		               "%s: this looks like ARFF; its rows are CSV, so pipe it through "
		               "sed '1,/^@data/Id'",
		               name);
	if (t->binary_line && is_strict_table)
		return ps_fail(err, "%s:%" PRIu64 ": " PS_NUL_BYTE, name, t->binary_line);
	return 0;
}

int
ps_detect_format(struct ps_lines *lines, const struct ps_text_options *options,
                 const struct ps_text_format **format, struct ps_error *err)
{
	struct tally t = { 0 };
	struct ps_bytes head;
	struct ps_str line;
	int status = ps_stream_peek(lines->stream, 1, &head, err) < 0 ? -1 : 1;

	if (status > 0 && head.size == 1 && !head.data[0] &&
	    ps_stream_peek(lines->stream, 3, &head, err) < 0)
		return -1;
	*format = &ps_idx_format;
	if (status < 0 || ps_is_idx(head))
		return PS_MIN(status, 0);
	lines->hold = true;
	while (!is_enough(&t) && (status = ps_lines_next(lines, &line, err)) > 0) {
		if (!t.binary_line && ps_find(line, '\0'))
			t.binary_line = lines->number;
		line = ps_trim(line);
		if (line.text < line.end && *line.text != '#')
			note_line(&t, line);
		if (lines->offset > PS_LONGEST_LINE_MIB << 20 ||
		    (t.lines > 0 && !is_enough(&t) &&
		     (status = ps_preview_wait(lines, options, err)) <= 0))
			break;
	}
	*format = t.lines > 0 || status > 0 ? judge(&t, options) : NULL;
	ps_lines_rewind(lines);
	return refuse_others(&t, *format == &ps_csv_format && !options->most_bad,
	                     ps_stream_name(lines->stream), err) < 0
	           ? -1
	           : PS_MIN(status, 0);
}
