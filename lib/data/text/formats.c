/* Finding a format: by its name, its magic number, or its first lines. */
#include "data/text/formats.h"

#include <inttypes.h>

#include "base/util.h"
#include "data/json/keys.h"

enum {
	MAX_LINES = 32,
	MIN_LDAC = 16 /* lines that start with their number of pairs, to be taken for LDA-C */
};

#define ADDRESS(name) &ps_##name##_format,
static const struct ps_text_format *const formats[] = { PS_FORMATS(ADDRESS) };

const struct ps_text_format *
ps_format_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(formats); i++)
		if (strcmp(name, formats[i]->name) == 0)
			return formats[i];
	return NULL;
}

const char *
ps_format_name(size_t i)
{
	return i < PS_COUNT(formats) ? formats[i]->name : NULL;
}

int
ps_detect_binary(struct ps_stream *stream, const struct ps_text_format **format,
                 struct ps_error *err)
{
	int found = 0;

	for (size_t i = 0; found == 0 && i < PS_COUNT(formats); i++)
		if (formats[i]->has_magic && (found = formats[i]->has_magic(stream, err)) > 0)
			*format = formats[i];
	return found;
}

/* Of the lines so far, how many look like each format. */
struct line_counts {
	size_t lines, with_pairs, like_ldac, like_vw, delimited, label_only, like_fasttext;
	bool has_fields, counts_differ, is_docword, is_json, is_arff;
	uint64_t count;
	uint64_t binary_line; /* the first with a NUL, or 0 */
};

/* A label or none, then INDEX:VALUE or FIELD:INDEX:VALUE; the values are the parser's business. */
static bool
note_pairs(struct line_counts *c, struct ps_str line)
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
	c->with_pairs += pairs > 0;
	c->label_only += pairs == 0;
	c->has_fields |= c->with_pairs == 1 && pairs > 0 && has_fields;
	if (ps_read_u64(label, &count) && count == pairs) {
		c->counts_differ |= c->like_ldac++ > 0 && count != c->count;
		c->count = count;
	}
	return true;
}

/* Whether all that is left before the bar is a weight and a tag with its apostrophe. */
static bool
is_vw_head(struct ps_str head)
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
looks_like_vw(struct ps_str line)
{
	const char *bar = ps_find(line, '|');
	struct ps_str head = { line.text, bar }, first;
	double number;

	if (!bar || !ps_next_token(&head, &first))
		return bar != NULL;
	if (ps_find(head, ',') || ps_find(head, ';') || (ps_find(head, '\t') && !is_vw_head(head)))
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
note_line(struct line_counts *c, struct ps_str line)
{
	c->is_docword |= c->lines == 3 && c->label_only == 3 && is_triple(line);

	c->is_json |= c->lines == 0 && (*line.text == '{' || *line.text == '[') &&
	              strchr("{}[],", line.end[-1]);
	c->is_arff |= starts_relation(line);
	c->lines++;
	if (ps_starts_with(line, PS_FASTTEXT_LABEL) || ps_contains(line, " " PS_FASTTEXT_LABEL))
		c->like_fasttext++;
	if (note_pairs(c, line))
		return;
	if (looks_like_vw(line)) {
		c->like_vw++;
		return;
	}
	for (const char *delimiter = ",\t;|\1"; *delimiter; delimiter++)
		if (ps_find(line, *delimiter)) {
			c->delimited++;
			return;
		}
	c->delimited += ps_contains(line, "::") != NULL;
}

/* A pipe's first line may be all that there is for a long time. */
static bool
is_enough(const struct line_counts *c)
{
	return c->lines == MAX_LINES || c->is_docword ||
	       (c->with_pairs > 0 && c->with_pairs + c->label_only == c->lines &&
	        c->like_ldac < c->lines);
}

/* Raw documents are never assumed. */
static const struct ps_text_format *
best_format(const struct line_counts *c, const struct ps_text_options *options)
{
	if (c->is_docword)
		return &ps_docword_format;
	if (2 * c->like_fasttext > c->lines && !options->columns[PS_LABEL] && !options->delimiter)
		return &ps_fasttext_format;
	if (c->like_ldac == c->lines && c->like_ldac >= MIN_LDAC && c->counts_differ)
		return &ps_ldac_format;
	if (c->with_pairs > 0 && c->with_pairs >= c->delimited && c->with_pairs >= c->like_vw)
		return c->has_fields ? &ps_ffm_format : &ps_libsvm_format;
	if (options->delimiter || options->header ||
	    (options->columns[PS_LABEL] && c->label_only == c->lines) ||
	    (options->columns[PS_LABEL] && c->like_vw > 0 && c->delimited > 0))
		return &ps_csv_format;
	if (c->like_vw > c->delimited)
		return &ps_vw_format;
	return c->delimited > 0 && 3 * c->delimited + c->label_only >= c->lines ? &ps_csv_format
	                                                                        : &ps_libsvm_format;
}

/* Binary data is full of delimiters, and would get a complaint about its header. */
static int
refuse_others(const struct line_counts *c, bool is_strict_table, const char *name,
              struct ps_error *err)
{
	if (c->is_json)
		return ps_fail(err,
		               "%s: this looks like JSON, but its lines are not objects with names "
		               "in double quotes; if it is CSV, give --format csv",
		               name);
	if (c->is_arff)
		return ps_fail(err,
		               "%s: this looks like ARFF; its rows are CSV, so pipe it through "
		               "sed '1,/^@data/Id'",
		               name);
	if (c->binary_line && is_strict_table)
		return ps_fail(err, "%s:%" PRIu64 ": " PS_NUL_BYTE, name, c->binary_line);
	return 0;
}

static int
starts_json(struct ps_parser *p, struct ps_error *err)
{
	return p->options->delimiter ? 0 : ps_starts_json(p, err);
}

int
ps_detect_format(struct ps_parser *p, const struct ps_text_format **format, struct ps_error *err)
{
	struct ps_lines *lines = &p->lines;
	struct line_counts c = { 0 };
	struct ps_str line;
	int status = ps_detect_binary(lines->stream, format, err);

	if (status == 0 && (status = starts_json(p, err)) > 0)
		*format = &ps_jsonl_format;
	if (status != 0)
		return PS_MIN(status, 0);
	lines->hold = true;
	while (!is_enough(&c) && (status = ps_lines_next(lines, &line, err)) > 0) {
		if (!c.binary_line && ps_find(line, '\0'))
			c.binary_line = lines->number;
		line = ps_trim(line);
		if (line.text < line.end && *line.text != '#')
			note_line(&c, line);
		if (lines->offset > PS_LONGEST_LINE_MIB << 20 ||
		    (c.lines > 0 && !is_enough(&c) && (status = ps_preview_wait(p, err)) <= 0))
			break;
	}
	*format = c.lines > 0 || status > 0 ? best_format(&c, p->options) : NULL;
	ps_lines_rewind(lines);
	return refuse_others(&c, *format == &ps_csv_format && !p->options->most_bad,
	                     ps_stream_name(lines->stream), err) < 0
	           ? -1
	           : PS_MIN(status, 0);
}

int
ps_choose_file_format(struct ps_parser *p, const struct ps_text_format **format,
                      struct ps_error *err)
{
	const struct ps_text_format *given = p->options->format;
	int found = ps_parquet_format.has_magic(p->lines.stream, err);

	if (found > 0)
		*format = &ps_parquet_format;
	if (found != 0 || (*format)->family != PS_FAMILY_TABLE)
		return PS_MIN(found, 0);
	if (given == &ps_parquet_format)
		return ps_fail(err, "%s: byte 0: this is not Parquet", ps_lines_name(&p->lines));
	if (given == &ps_jsonl_format || (!given && (found = starts_json(p, err)) > 0))
		*format = &ps_jsonl_format;
	return PS_MIN(found, 0);
}

int
ps_parser_start(struct ps_parser *p, struct ps_stream *stream, struct ps_error *err)
{
	const struct ps_text_format *known = p->schema->format;
	struct ps_bytes head;

	if (ps_stream_peek(stream, 1, &head, err) < 0 || ps_lines_open(&p->lines, stream, err) < 0)
		return -1;
	if (!p->state)
		p->format = known;
	/* A file that cannot be split is read whole by the split that has its start. */
	if (head.size == 0 || !known || (known->is_unsplittable && p->split.start > 0))
		return 0;
	if (!p->state && ps_choose_file_format(p, &p->format, err) < 0)
		return -1;
	if (p->format->family != known->family)
		return ps_refuse_family(ps_stream_name(stream), p->format, known, err);
	return (p->format->start ? p->format->start : ps_parser_seek)(p, err) < 0 ? -1 : 1;
}

int
ps_refuse_family(const char *name, const struct ps_text_format *format,
                 const struct ps_text_format *known, struct ps_error *err)
{
	return ps_fail(err,
	               "%s: this is read as format %s, but the model or the first input is of %s",
	               name, format->name, known->name);
}
