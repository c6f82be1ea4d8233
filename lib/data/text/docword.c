/* The UCI bag of words: three lines that count the documents, the words and the lines that follow;
 * then DOCUMENT WORD COUNT, by document.  Each document is a row, even one without a line. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "data/text/formats.h"

#define MAX_EMPTY (1 << 24) /* documents in a row, so that a false count cannot run for ever */
#define MAX_WORDS (1 << 24) /* in a document */

struct pair {
	uint64_t word;
	float count;
};

struct corpus {
	uint64_t documents, words, pairs; /* as the header has them */
	uint64_t rows_read, pairs_read;
	uint64_t ahead_document; /* of the line that has been read ahead; 0 at the end */
	struct pair ahead;
};

static int
next_nonblank(struct ps_parser *p, struct ps_str *line, struct ps_error *err)
{
	int status;

	while ((status = ps_lines_next(&p->lines, line, err)) > 0) {
		*line = ps_trim(ps_without_comment(*line));
		if (line->text < line->end)
			break;
	}
	p->line = p->lines.number;
	return status;
}

static int
parse_triple(struct corpus *c, struct ps_str line, struct ps_error *err)
{
	struct ps_str rest = line, document, word, count;
	uint64_t previous = c->ahead_document;

	if (!ps_next_token(&rest, &document) || !ps_next_token(&rest, &word) ||
	    !ps_next_token(&rest, &count) || rest.text < rest.end ||
	    !ps_read_u64(document, &c->ahead_document) || !ps_read_u64(word, &c->ahead.word) ||
	    ps_parse_float(count.text, count.end, &c->ahead.count) != count.end ||
	    c->ahead.count < 0)
		return ps_fail_token(err, "line", line, "expected DOCUMENT WORD COUNT");
	if (c->ahead_document < 1 || c->ahead_document > c->documents || c->ahead.word < 1 ||
	    c->ahead.word > c->words)
		return ps_fail(err,
		               "line \"%s\": the header allows documents 1 to %" PRIu64
		               " and words 1 to %" PRIu64,
		               ps_show(line).text, c->documents, c->words);
	if (c->ahead_document < previous)
		return ps_fail_token(err, "line", line, "the lines must be sorted by document");
	c->pairs_read++;
	return 0;
}

static int
read_ahead(struct ps_parser *p, struct corpus *c, struct ps_error *err)
{
	struct ps_str line;
	int status = next_nonblank(p, &line, err);

	if (status != 0)
		return status < 0                       ? -1
		       : parse_triple(c, line, err) < 0 ? ps_parser_fail_at(p, err)
		                                        : 0;
	c->ahead_document = 0;
	if (c->pairs_read == c->pairs)
		return 0;
	return ps_fail(
	    err, "%s: the header promises %" PRIu64 " lines of counts, and there are %" PRIu64,
	    ps_stream_name(p->lines.stream), c->pairs, c->pairs_read);
}

static int
read_total(struct ps_parser *p, uint64_t *total, struct ps_error *err)
{
	struct ps_str line;
	int status = next_nonblank(p, &line, err);

	if (status < 0 || (status > 0 && ps_read_u64(line, total)))
		return status < 0 ? -1 : 0;
	return ps_parser_fail(
	    p, err, "expected three lines that count the documents, the words and the pairs");
}

static int
start(struct ps_parser *p, struct ps_error *err)
{
	struct corpus *c = p->state = p->state ? p->state : calloc(1, sizeof *c);

	if (!c)
		return ps_fail_memory(err);
	*c = (struct corpus){ 0 };
	if (read_total(p, &c->documents, err) < 0 || read_total(p, &c->words, err) < 0 ||
	    read_total(p, &c->pairs, err) < 0)
		return -1;
	return read_ahead(p, c, err);
}

/* Its pairs are gathered in p->words. */
static int
next_document(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	struct corpus *c = p->state;
	uint64_t line = p->lines.number;

	*row = ps_str_of("");
	if (c->rows_read == c->documents)
		return 0;
	if ((c->ahead_document ? c->ahead_document : c->documents) - c->rows_read++ > MAX_EMPTY)
		return ps_fail(err, "%s: more than %d empty documents follow document %" PRIu64,
		               ps_stream_name(p->lines.stream), MAX_EMPTY, c->rows_read - 1);
	for (ps_buffer_clear(&p->words); c->ahead_document == c->rows_read;) {
		ps_put(&p->words, &c->ahead, sizeof c->ahead);
		if (p->words.size > MAX_WORDS * sizeof c->ahead)
			return ps_fail(err, "%s: document %" PRIu64 " has more than %d lines",
			               ps_stream_name(p->lines.stream), c->rows_read, MAX_WORDS);
		if (read_ahead(p, c, err) < 0)
			return -1;
	}
	p->line = line;
	return p->words.failed ? ps_fail_memory(err) : 1;
}

static int
add_document(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows, struct ps_error *err)
{
	const struct pair *pairs = (const struct pair *)p->words.data;
	size_t count = p->words.size / sizeof *pairs;

	(void)row;
	if (ps_sparse_reserve(rows, 1, count, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		rows->keys[rows->entries + i] = pairs[i].word;
		rows->values[rows->entries + i] = pairs[i].count;
	}
	ps_sparse_end_row(rows, NAN, count);
	return ps_sparse_sort_row(rows, err);
}

const struct ps_text_format ps_docword_format = {
	.name = "docword",
	.is_unsplittable = true,
	.start = start,
	.next = next_document,
	.parse = add_document,
	.free = free,
};
