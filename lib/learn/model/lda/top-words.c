/* Listing each topic's commonest words. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/sort.h"
#include "data/lex/str.h"
#include "data/print.h"
#include "data/schema/format.h"
#include "io/source.h"
#include "learn/model/lda/lda.h"
#include "learn/score/evaluation.h"

struct listing {
	const struct ps_scorer *scorer;
	const struct ps_schema *schema;
	uint32_t topics;
	struct ps_buffer keys;  /* the words', ascending */
	struct ps_buffer cells; /* sort items: a topic and a count, to a word's number */

	const char *vocabulary;   /* the name of the file, if there is one */
	struct ps_buffer text;    /* its lines, each with a NUL, */
	struct ps_buffer offsets; /* and where each starts, as a u64 */
	uint64_t first_key;       /* of its first line */
};

static int
keep_cells(void *context, const uint64_t *keys, size_t count, const float *rows)
{
	struct listing *l = context;

	for (size_t i = 0; i < count; i++, rows += l->topics) {
		uint32_t word = (uint32_t)(l->keys.size / sizeof *keys);

		for (uint64_t k = 0; k < l->topics; k++) {
			struct ps_sort_item cell = { .index = word };

			if (!(rows[k] >= 1 && rows[k] < 0x1p32F))
				continue;
			cell.key = k << 32 | (uint32_t) ~(uint32_t)rows[k];
			ps_put(&l->cells, &cell, sizeof cell);
		}
		ps_put_u64(&l->keys, keys[i]);
	}
	return 0;
}

/* Leave the cells by topic, the commonest first; return how many there are. */
static int64_t
rank_cells(struct listing *l, struct ps_error *err)
{
	struct ps_sort_item *scratch;
	size_t count;

	if (ps_scorer_scan(l->scorer, PS_LDA_TOPICS, keep_cells, l, err) < 0)
		return -1;
	count = l->cells.size / sizeof *scratch;
	scratch = ps_put_space(&l->cells, l->cells.size + 1);
	if (!scratch || l->cells.failed || l->keys.failed)
		return ps_fail_memory(err);
	ps_sort(scratch - count, scratch, count);
	return (int64_t)count;
}

static int
read_vocabulary(struct listing *l, const char *path, struct ps_error *err)
{
	struct ps_lines lines = { 0 };
	struct ps_stream *stream;
	struct ps_str line;
	int status = ps_stream_open(&stream, path, err);

	if (status < 0)
		return -1;
	l->vocabulary = ps_path_name(path);
	status = ps_lines_open(&lines, stream, err);
	while (status >= 0 && (status = ps_lines_next(&lines, &line, err)) > 0) {
		line = ps_trim(line);
		ps_put_u64(&l->offsets, l->text.size);
		ps_put(&l->text, line.text, ps_str_size(line));
		ps_put_u8(&l->text, 0);
	}
	ps_lines_free(&lines);
	ps_stream_close(stream);
	return l->text.failed || l->offsets.failed ? ps_fail_memory(err) : status;
}

/* LDA-C numbers its words from 0, and the UCI format from 1. */
static int
number_vocabulary(struct listing *l, const struct ps_text_format *format, struct ps_error *err)
{
	const uint64_t *keys = (const void *)l->keys.data;
	size_t words = l->keys.size / sizeof *keys, lines = l->offsets.size / sizeof(uint64_t);

	l->first_key = !(format && format->is_zero_based) && words > 0 && keys[0] > 0;
	if (words == 0 || keys[words - 1] - l->first_key < lines)
		return 0;
	return ps_fail(err, "%s: has %zu lines, and the model has a word with the number %" PRIu64,
	               l->vocabulary, lines, keys[words - 1]);
}

static unsigned char
byte_of(float value)
{
	return value >= 0 && value <= UINT8_MAX ? (unsigned char)value : 0;
}

/* A column without a name would put its number before every word, for no gain if no other column
 * has words. */
static bool
needs_no_prefix(const struct ps_schema *schema, uint32_t field)
{
	for (size_t f = 0; f < schema->fields; f++)
		if ((schema->columns[f].kind == PS_WORDS) != (f == field))
			return false;
	return !schema->has_header;
}

static int
print_word(const struct listing *l, size_t word, FILE *out, struct ps_error *err)
{
	uint64_t key = ((const uint64_t *)l->keys.data)[word];
	const uint64_t *offsets = (const void *)l->offsets.data;
	char text[PS_WORD_FLOATS - PS_WORD_BYTES + 1] = "";
	float row[PS_WORD_FLOATS] = { 0 };
	uint32_t field;

	if (l->vocabulary) {
		ps_print_escaped((const char *)l->text.data + offsets[key - l->first_key], out);
		return 0;
	}
	if (l->scorer->model.table_count > PS_LDA_WORDS &&
	    ps_scorer_read_rows(l->scorer, PS_LDA_WORDS, &key, 1, row, err) < 0)
		return -1;
	for (size_t i = 0; i < sizeof text - 1; i++)
		text[i] = (char)byte_of(row[PS_WORD_BYTES + i]);
	field = byte_of(row[PS_WORD_FIELD_LOW]) | (uint32_t)byte_of(row[PS_WORD_FIELD_HIGH]) << 8;
	if (text[0] && needs_no_prefix(l->schema, field))
		ps_print_escaped(text, out);
	else
		ps_print_key(l->schema, ps_position(key), field, text, out);
	return 0;
}

static int
list_words(struct listing *l, const struct ps_eval_options *o, FILE *out, struct ps_error *err)
{
	struct ps_bytes schema = l->scorer->model.config.schema;
	const struct ps_sort_item *cell, *end;
	int64_t count;

	if (o->input_count > (schema.size ? 0 : 1))
		return ps_fail_usage(err, schema.size
		                              ? "this model has its words, so --top takes no INPUT"
		                              : "--top takes one INPUT: the vocabulary");
	if ((o->input_count && read_vocabulary(l, o->inputs[0], err) < 0) ||
	    (count = rank_cells(l, err)) < 0 ||
	    (l->vocabulary && number_vocabulary(l, o->text.format, err) < 0))
		return -1;
	cell = (const void *)l->cells.data;
	end = cell + count;
	for (uint32_t topic = 0; topic < l->topics; topic++) {
		fprintf(out, "%u", topic);
		for (uint64_t rank = 0; cell < end && cell->key >> 32 == topic; cell++, rank++) {
			if (rank >= o->top)
				continue;
			putc('\t', out);
			if (print_word(l, cell->index, out, err) < 0)
				return -1;
		}
		putc('\n', out);
	}
	return 0;
}

int
ps_lda_print_top(struct ps_evaluation *e, struct ps_error *err)
{
	struct listing l = { &e->scorer, ps_inputs_schema(e->inputs),
		             .topics = ps_lda_of(&e->scorer.model.config)->topics };
	int status = list_words(&l, e->options, e->out, err);

	ps_buffer_free(&l.keys);
	ps_buffer_free(&l.cells);
	ps_buffer_free(&l.text);
	ps_buffer_free(&l.offsets);
	return status;
}
