#include "client/kv/lines.h"

#include <ctype.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/number.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "store/rule/rule.h"

#define INPUT_NAME "standard input"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	BATCH_ROWS = 1 << 14,
	BATCH_VALUES = 1 << 20,
	SHOWN_LENGTH = 40
};

enum word_kind {
	END_OF_INPUT,
	END_OF_LINE,
	WORD
};

/* Words and line ends from standard input, in constant memory however long the lines. */
struct tokenizer {
	char word[512]; /* the last one; no NUL ends it */
	size_t length;
	uint64_t lines_ended;
	size_t at, size;
	bool at_end;
	char buffer[1 << 16];
};

/* A table's rows as text. */
struct printer {
	uint32_t width;
	bool doubles; /* else a number has only a float's digits */
	FILE *out;
	struct ps_error *err;
};

/* Lines on their way to the shards: pushes, or with `rows.out`, pulls. */
struct batch {
	struct ps_client *client;
	int table;
	struct printer rows;
	size_t count, capacity;
	uint64_t keys[BATCH_ROWS];
	double *values;
	double *row; /* of the line being read */

	/* The client sums a repeated key's rows, which only add's doubles take for two updates. */
	bool repeats_allowed;
	struct ps_map seen; /* otherwise, the positions of its keys */

	uint64_t last_line, applied_lines;
	bool unsent; /* a request failed */
	struct tokenizer words;
};

static int
flush_output(FILE *out, struct ps_error *err)
{
	return fflush(out) != 0 || ferror(out) ? ps_fail_errno(err, "cannot write the output") : 0;
}

static int
print_rows(void *context, const uint64_t *keys, size_t count, const double *values)
{
	const struct printer *printer = context;
	FILE *out = printer->out;
	char text[PS_NUMBER_SIZE];

	for (size_t row = 0; row < count; row++) {
		fwrite_unlocked(text, 1, ps_format_u64(text, keys[row]), out);
		for (uint32_t i = 0; i < printer->width; i++) {
			putc_unlocked(i ? ' ' : '\t', out);
			fwrite_unlocked(text, 1, ps_format_value(text, *values++, printer->doubles),
			                out);
		}
		putc_unlocked('\n', out);
	}
	return flush_output(out, printer->err) < 0;
}

static int
send_batch(struct batch *b, struct ps_error *err)
{
	size_t count = b->count;
	int64_t ticket;

	if (count == 0)
		return 0;
	b->count = 0;
	ps_map_clear(&b->seen);
	ticket = b->rows.out ? ps_pull_double(b->client, b->table, b->keys, count, b->values, err)
	                     : ps_push_double(b->client, b->table, b->keys, count, b->values, err);
	if (ps_wait(b->client, ticket, err) < 0) {
		b->unsent = true;
		return -1;
	}
	b->applied_lines = b->last_line;
	return b->rows.out && print_rows(&b->rows, b->keys, count, b->values) ? -1 : 0;
}

/* Send the batch if it has this key already. */
static int
keep_keys_distinct(struct batch *b, uint64_t position, struct ps_error *err)
{
	if (ps_map_get(&b->seen, position) && send_batch(b, err) < 0)
		return -1;
	return ps_map_put(&b->seen, position, 1) < 0 ? ps_fail_memory(err) : 0;
}

static int
add_line(struct batch *b, uint64_t key, uint64_t line, struct ps_error *err)
{
	if (!b->repeats_allowed && keep_keys_distinct(b, ps_position(key), err) < 0)
		return -1;
	if (!b->rows.out)
		memcpy(b->values + b->count * b->rows.width, b->row,
		       b->rows.width * sizeof *b->row);
	b->keys[b->count++] = key;
	b->last_line = line;
	return b->count == b->capacity ? send_batch(b, err) : 0;
}

/* Return 1 if there is a byte to look at, or 0 at the end.  The batch goes before any wait. */
static int
fill(struct batch *b, struct ps_error *err)
{
	struct tokenizer *words = &b->words;
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	while (words->at == words->size && !words->at_end) {
		ssize_t got;

		if (poll(&input, 1, 0) == 0) {
			if (send_batch(b, err) < 0)
				return -1;
			poll(&input, 1, -1);
		}
		got = read(STDIN_FILENO, words->buffer, sizeof words->buffer);
		if (got < 0 && errno != EINTR && errno != EAGAIN)
			return ps_fail_errno(err, "%s", INPUT_NAME);
		words->at = 0;
		words->size = got > 0 ? (size_t)got : 0;
		words->at_end = got == 0;
	}
	return !words->at_end;
}

/* Fail with the place, the last word, and what was expected. */
static int
refuse_word(const struct tokenizer *words, const char *wanted, struct ps_error *err)
{
	char shown[SHOWN_LENGTH + 1] = "";

	for (size_t i = 0; i < words->length && i < SHOWN_LENGTH; i++)
		shown[i] = isprint((unsigned char)words->word[i]) ? words->word[i] : '?';
	return ps_fail(err, "%s:%" PRIu64 ": \"%s%s\": expected %s", INPUT_NAME,
	               words->lines_ended + 1, shown, words->length > SHOWN_LENGTH ? "..." : "",
	               wanted);
}

/* Return an enum word_kind.  Spaces, tabs and carriage returns part words. */
static int
next_word(struct batch *b, struct ps_error *err)
{
	struct tokenizer *words = &b->words;

	words->length = 0;
	for (;; words->at++) {
		int more = words->at < words->size ? 1 : fill(b, err);
		char c;

		if (more < 0)
			return -1;
		if (!more)
			return words->length ? WORD : END_OF_INPUT;
		c = words->buffer[words->at];
		if (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
			if (words->length == sizeof words->word)
				return refuse_word(words, "a shorter word", err);
			words->word[words->length++] = c;
			if (words->length == 3 && memcmp(words->word, BYTE_ORDER_MARK, 3) == 0)
				words->length = 0;
		} else if (words->length) {
			return WORD;
		} else if (c == '\n') {
			words->at++;
			words->lines_ended++;
			return END_OF_LINE;
		}
	}
}

/* Every value must fit a float, as which it may be read. */
static bool
parse_value(const struct batch *b, double *value)
{
	const char *word = b->words.word, *end = word + b->words.length;
	float narrow;

	if (ps_parse_float(word, end, &narrow) != end)
		return false;
	*value = narrow;
	return !b->rows.doubles || ps_parse_double(word, end, value);
}

/* Read the rest of a line, which is `wanted` numbers. */
static int
read_values(struct batch *b, uint32_t wanted, struct ps_error *err)
{
	struct tokenizer *words = &b->words;
	uint64_t line = words->lines_ended + 1;
	uint32_t found = 0;
	int kind;

	while ((kind = next_word(b, err)) == WORD) {
		if (found == wanted)
			return refuse_word(words, wanted ? "the end of the row" : "one key a line",
			                   err);
		if (!parse_value(b, &b->row[found++]))
			return refuse_word(words, "a finite number", err);
	}
	if (kind >= 0 && found < wanted)
		return ps_fail(
		    err, "%s:%" PRIu64 ": found %" PRIu32 " of the %" PRIu32 " values of a row",
		    INPUT_NAME, line, found, wanted);
	return kind < 0 ? -1 : 0;
}

static int
read_lines(struct batch *b, struct ps_error *err)
{
	struct tokenizer *words = &b->words;
	int kind;

	while ((kind = next_word(b, err)) > END_OF_INPUT) {
		const char *end = words->word + words->length;
		uint64_t key, line = words->lines_ended + 1;

		if (kind == END_OF_LINE)
			continue;
		if (ps_parse_u64(words->word, end, &key) != end)
			return refuse_word(words, "a key from 0 to 18446744073709551615", err);
		if (read_values(b, b->rows.out ? 0 : b->rows.width, err) < 0 ||
		    add_line(b, key, line, err) < 0)
			return -1;
	}
	return kind;
}

static void
say_what_was_applied(const struct batch *b, struct ps_error *err)
{
	size_t used = strlen(err->text), room = sizeof err->text - used;

	if (b->unsent)
		snprintf(err->text + used, room,
		         "; lines %" PRIu64 " to %" PRIu64 " may be partly applied, "
		         "any before them were, and none after",
		         b->applied_lines + 1, b->last_line);
	else if (b->applied_lines)
		snprintf(err->text + used, room,
		         "; the lines up to %" PRIu64 " were applied, and none after",
		         b->applied_lines);
	else
		snprintf(err->text + used, room, "; nothing was applied");
}

static int
run_batches(struct batch *b, struct ps_error *err)
{
	int result = read_lines(b, err);

	/* Even after a bad line: what is applied must not depend on where the batches were cut. */
	if (send_batch(b, err) < 0)
		result = -1;
	if (result < 0 && !b->rows.out)
		say_what_was_applied(b, err);
	return result;
}

/* Return the table's number. */
static int
open_table(struct ps_client *client, const char *name, struct ps_table_spec *spec,
           struct printer *printer)
{
	int table = ps_table_open(client, name, &printer->width, printer->err);

	if (table < 0 || ps_table_describe(client, table, spec, printer->err) < 0)
		return -1;
	printer->doubles = spec->rule->doubles;
	return table;
}

static int
serve_input(struct ps_client *client, const char *name, FILE *out, struct ps_error *err)
{
	struct printer rows = { .out = out, .err = err };
	struct ps_table_spec spec;
	struct batch *b;
	int result, table = open_table(client, name, &spec, &rows);

	if (table < 0)
		return -1;
	b = calloc(1, sizeof *b);
	if (!b)
		return ps_fail_memory(err);
	b->client = client;
	b->table = table;
	b->rows = rows;
	b->capacity = PS_MAX(1, PS_MIN((uint32_t)BATCH_ROWS, BATCH_VALUES / rows.width));
	b->values = calloc(b->capacity + 1, rows.width * sizeof *b->values);
	b->repeats_allowed = out || (rows.doubles && !spec.bounds.admit);
	if (b->values)
		b->row = b->values + b->capacity * rows.width;
	result = b->values ? run_batches(b, err) : ps_fail_memory(err);
	ps_map_free(&b->seen);
	free(b->values);
	free(b);
	return result;
}

int
ps_lines_push(struct ps_client *client, const char *name, struct ps_error *err)
{
	return serve_input(client, name, NULL, err);
}

int
ps_lines_pull(struct ps_client *client, const char *name, FILE *out, struct ps_error *err)
{
	return serve_input(client, name, out, err);
}

int
ps_lines_scan(struct ps_client *client, const char *name, uint64_t first, uint64_t last, FILE *out,
              struct ps_error *err)
{
	struct printer printer = { .out = out, .err = err };
	struct ps_table_spec spec;
	int table = open_table(client, name, &spec, &printer);

	return table < 0 || ps_scan_double(client, table, first, last, print_rows, &printer, err)
	           ? -1
	           : 0;
}

int
ps_lines_tables(struct ps_client *client, FILE *out, struct ps_error *err)
{
	int *tables, result = 0, count = ps_table_list(client, &tables, err);

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		struct ps_table_spec spec;
		char rule[256];

		result = ps_table_describe(client, tables[i], &spec, err);
		if (result < 0)
			break;
		ps_spec_rule_text(&spec, rule, sizeof rule);
		fprintf(out, "%s\t%" PRIu32 "\t%s\n", spec.name, ps_spec_values(&spec), rule);
	}
	free(tables);
	return result < 0 ? -1 : flush_output(out, err);
}
