#include "client/kv/lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "client/kv/words.h"
#include "store/rule/rule.h"

enum {
	BATCH_ROWS = 1 << 14,
	BATCH_VALUES = 1 << 20,
	SEEN_SLOTS = 2 * BATCH_ROWS
};

/* A table's rows as text. */
struct listing {
	uint32_t width;
	bool doubles; /* else a number has only a float's digits */
	FILE *out;
	struct ps_error *err;
};

/* Lines on their way to the shards: pushes, or with `rows.out`, pulls. */
struct batch {
	struct ps_client *client;
	int table;
	struct listing rows;
	size_t count, capacity;
	uint64_t keys[BATCH_ROWS];
	double *values;
	double *row; /* of the line being read */

	/* The client sums a repeated key's rows, which only add's doubles take for two updates. */
	bool repeats_allowed;
	uint64_t number; /* of this batch, from 1 */
	struct {
		uint64_t key, batch;
	} seen[SEEN_SLOTS];

	uint64_t last_line, applied_lines;
	bool unsent; /* a request failed */
	struct ps_words words;
};

static int
flush_output(FILE *out, struct ps_error *err)
{
	return fflush(out) != 0 || ferror(out) ? ps_fail_errno(err, "cannot write the output") : 0;
}

static int
print_rows(void *context, const uint64_t *keys, size_t count, const double *values)
{
	const struct listing *listing = context;
	FILE *out = listing->out;
	char text[PS_NUMBER_SIZE];

	for (size_t row = 0; row < count; row++) {
		fwrite_unlocked(text, 1, ps_format_u64(text, keys[row]), out);
		for (uint32_t i = 0; i < listing->width; i++) {
			putc_unlocked(i ? ' ' : '\t', out);
			fwrite_unlocked(text, 1, ps_format_value(text, *values++, listing->doubles),
			                out);
		}
		putc_unlocked('\n', out);
	}
	return flush_output(out, listing->err) < 0;
}

static int
send_batch(void *context, struct ps_error *err)
{
	struct batch *b = context;
	size_t count = b->count;
	int64_t ticket;

	if (count == 0)
		return 0;
	b->count = 0;
	b->number++;
	ticket = b->rows.out ? ps_pull_double(b->client, b->table, b->keys, count, b->values, err)
	                     : ps_push_double(b->client, b->table, b->keys, count, b->values, err);
	if (ps_wait(b->client, ticket, err) < 0) {
		b->unsent = true;
		return -1;
	}
	b->applied_lines = b->last_line;
	return b->rows.out && print_rows(&b->rows, b->keys, count, b->values) ? -1 : 0;
}

/* Note that the batch holds the key; return false if it did already. */
static bool
note_key(struct batch *b, uint64_t key)
{
	size_t slot = ps_position(key) % SEEN_SLOTS;

	for (; b->seen[slot].batch == b->number; slot = (slot + 1) % SEEN_SLOTS)
		if (b->seen[slot].key == key)
			return false;
	b->seen[slot].key = key;
	b->seen[slot].batch = b->number;
	return true;
}

static int
add_line(struct batch *b, uint64_t key, uint64_t line, struct ps_error *err)
{
	while (!b->repeats_allowed && !note_key(b, key))
		if (send_batch(b, err) < 0)
			return -1;
	if (!b->rows.out)
		memcpy(b->values + b->count * b->rows.width, b->row,
		       b->rows.width * sizeof *b->row);
	b->keys[b->count++] = key;
	b->last_line = line;
	return b->count == b->capacity ? send_batch(b, err) : 0;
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
	struct ps_words *words = &b->words;
	uint64_t line = words->lines_ended + 1;
	uint32_t found = 0;
	int kind;

	while ((kind = ps_words_next(words, err)) == PS_WORD_TEXT) {
		if (found == wanted)
			return ps_words_refuse(
			    words, wanted ? "the end of the row" : "one key a line", err);
		if (!parse_value(b, &b->row[found++]))
			return ps_words_refuse(words, "a finite number", err);
	}
	if (kind >= 0 && found < wanted)
		return ps_fail(
		    err, "%s:%" PRIu64 ": found %" PRIu32 " of the %" PRIu32 " values of a row",
		    words->name, line, found, wanted);
	return kind < 0 ? -1 : 0;
}

static int
read_lines(struct batch *b, struct ps_error *err)
{
	struct ps_words *words = &b->words;
	int kind;

	while ((kind = ps_words_next(words, err)) > PS_WORD_INPUT_END) {
		const char *end = words->word + words->length;
		uint64_t key, line = words->lines_ended + 1;

		if (kind == PS_WORD_LINE_END)
			continue;
		if (ps_parse_u64(words->word, end, &key) != end)
			return ps_words_refuse(words, "a key from 0 to 18446744073709551615", err);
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
exchange(struct batch *b, struct ps_error *err)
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
           struct listing *listing)
{
	int table = ps_table_open(client, name, &listing->width, listing->err);

	if (table < 0 || ps_table_describe(client, table, spec, listing->err) < 0)
		return -1;
	listing->doubles = spec->rule->doubles;
	return table;
}

static int
exchange_lines(struct ps_client *client, const char *name, FILE *out, struct ps_error *err)
{
	struct listing rows = { .out = out, .err = err };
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
	b->number = 1;
	b->words = (struct ps_words){ .fd = STDIN_FILENO,
		                      .name = "standard input",
		                      .before_waiting = send_batch,
		                      .context = b };
	if (b->values)
		b->row = b->values + b->capacity * rows.width;
	result = b->values ? exchange(b, err) : ps_fail_memory(err);
	free(b->values);
	free(b);
	return result;
}

int
ps_lines_push(struct ps_client *client, const char *name, struct ps_error *err)
{
	return exchange_lines(client, name, NULL, err);
}

int
ps_lines_pull(struct ps_client *client, const char *name, FILE *out, struct ps_error *err)
{
	return exchange_lines(client, name, out, err);
}

int
ps_lines_scan(struct ps_client *client, const char *name, uint64_t first, uint64_t last, FILE *out,
              struct ps_error *err)
{
	struct listing listing = { .out = out, .err = err };
	struct ps_table_spec spec;
	int table = open_table(client, name, &spec, &listing);

	return table < 0 || ps_scan_double(client, table, first, last, print_rows, &listing, err)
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
