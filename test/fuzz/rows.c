/* Text in each format, and records. */
#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "data/describe.h"
#include "data/feature/hive.h"
#include "data/input/row-sample.h"
#include "data/print.h"
#include "data/profile/profile.h"
#include "data/record/localize.h"
#include "data/row-reader.h"
#include "data/text/formats.h"
#include "fuzz.h"

/* A few bytes of docword may count billions of empty documents. */
#define MAX_ROWS 20000

/* Of the rows, in any order. */
struct digest {
	uint64_t rows, sum;
};

static uint64_t
hash_row(const struct ps_sparse *rows, size_t row)
{
	struct ps_label label = ps_sparse_label(rows, row);
	uint64_t hash = isnan(label.number) ? ps_hash(label.word, strlen(label.word), 0)
	                                    : ps_hash(&label.number, sizeof label.number, 0);

	for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
		hash = ps_hash(&rows->values[i], sizeof(float), hash + rows->keys[i]);
	return hash;
}

/* Whatever a parser accepts must make a block that the reader of records accepts. */
static int
visit(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct digest *digest = context;
	struct ps_block_buffer packed = { 0 };
	struct ps_buffer scratch = { 0 };

	if (ps_localize_block(&packed, rows, &scratch, err) < 0 ||
	    ps_decode_block(&packed, &scratch, err) < 0)
		violation("rows that were read make no block: %s", err->text);
	ps_buffer_free(&packed.bytes);
	ps_buffer_free(&scratch);
	digest->rows += rows->rows;
	for (size_t row = 0; row < rows->rows; row++)
		digest->sum += hash_row(rows, row);
	return 0;
}

static int
read_parts(struct ps_inputs *inputs, uint32_t parts, unsigned wants, struct digest *digest,
           struct ps_error *err)
{
	struct ps_scan_options scan = {
		.parts = parts, .most = MAX_ROWS, .wants = wants, .visit = visit, .context = digest
	};

	for (; scan.part < parts; scan.part++)
		if (checked(ps_inputs_scan(inputs, &scan, err), err) < 0)
			return -1;
	return 0;
}

/* Only quotes can hide where a part starts. */
static void
check_parts(struct ps_inputs *inputs, uint32_t parts, struct digest whole, bool has_quotes)
{
	struct digest joined = { 0 };
	struct ps_error error = { 0 };
	int status = read_parts(inputs, parts, 0, &joined, &error);

	if (status < 0 && !has_quotes)
		violation("the whole is read, but not %u parts: %s", parts, error.text);
	if (status == 0 && (joined.rows != whole.rows || joined.sum != whole.sum))
		violation("%u parts hold other rows (%" PRIu64 ") than the whole (%" PRIu64 ")",
		          parts, joined.rows, whole.rows);
}

static void
check_schema(struct ps_bytes encoded)
{
	struct ps_schema schema = { 0 };
	struct ps_error error;

	if (ps_schema_decode(&schema, encoded, &error) < 0)
		violation("a schema that was inferred cannot be read back: %s", error.text);
	ps_schema_free(&schema);
}

/* As the public predictor reads it, a line means the same whichever came before. */
static void
check_single_rows(const struct ps_schema *schema, struct ps_bytes file)
{
	struct ps_row_reader used = { .parser.schema = schema };
	struct ps_error error = { 0 };

	for (size_t at = 0, size; schema->format && at < file.size; at += size + 1) {
		const unsigned char *line = file.data + at,
		                    *end = memchr(line, '\n', file.size - at);
		struct ps_row_reader fresh = { .parser.schema = schema };
		int status;

		size = end ? (size_t)(end - line) : file.size - at;
		status = checked(ps_row_read(&fresh, line, size, &error), &error);
		if (status != ps_row_read(&used, line, size, &error) ||
		    (status == 0 && hash_row(&fresh.row, 0) != hash_row(&used.row, 0)))
			violation("the line at byte %zu is read otherwise after others", at);
		ps_row_reader_free(&fresh);
	}
	ps_row_reader_free(&used);
}

/* Whatever profile is taken, or found in records, can be read back. */
static void
check_profile(struct ps_inputs *inputs)
{
	struct ps_row_sample sample = { .wants_rows = true };
	struct ps_input_profile profile = { 0 };
	struct ps_error error;

	if (checked(ps_inputs_sample(inputs, &sample, &error), &error) == 0 &&
	    ps_profile_merge(&profile, ps_buffer_bytes(&sample.profile), &error) < 0)
		violation("a new profile is refused: %s", error.text);
	ps_input_profile_free(&profile);
	ps_row_sample_free(&sample);
}

static void
check_rows(struct ps_bytes file, const struct ps_text_options *options, uint32_t parts)
{
	char *path = put_file(ROWS_FILE, file);
	struct ps_error error = { 0 };
	struct digest whole = { 0 };
	struct ps_inputs *inputs;

	if (checked(ps_inputs_open(&inputs, &path, 1, options, &error), &error) < 0)
		return;
	if (read_parts(inputs, 1, PS_WANT_NAMES, &whole, &error) == 0 && whole.rows < MAX_ROWS) {
		check_schema(ps_inputs_encoded_schema(inputs));
		check_single_rows(ps_inputs_schema(inputs), file);
		check_profile(inputs);
		check_parts(inputs, parts, whole, memchr(file.data, '"', file.size));
		checked(ps_print_rows(inputs, parts % 2, sink, &error), &error);
		checked(ps_describe(inputs, sink, &error), &error);
	}
	ps_inputs_free(inputs);
}

static void
choose_columns(struct ps_text_options *options, unsigned bits)
{
	static const struct {
		enum ps_kind kind;
		const char *columns;
	} choices[] = { { PS_LABEL, "1" },   { PS_LABEL, "y" },  { PS_CATEGORY, "2,3" },
		        { PS_CROSS, "2:3" }, { PS_WORDS, "4" },  { PS_WEIGHT, "5" },
		        { PS_ID, "2" },      { PS_IGNORED, "b" } };

	for (size_t i = 0; i < PS_COUNT(choices); i++)
		if (bits >> i & 1)
			options->columns[choices[i].kind] = choices[i].columns;
}

static void
choose_dialect(struct ps_text_options *options, unsigned bits)
{
	options->header = (bits & 3) % 3;
	options->no_quotes = bits & 4;
	options->ngrams = bits & 8 ? 3 : 0;
	options->most_bad = bits & 16 ? UINT64_MAX : 0;
	options->any_label = bits & 32;
	options->delimiter = "\0;\1 "[bits >> 6];
}

/* The input is a byte each for the columns, the dialect, the number of parts with the encoding, and
 * the size of a label file; then that file, and the text. */
void
fuzz_text(const char *name, struct ps_bytes input)
{
	struct ps_text_options options = { .format = ps_format_named(name) };
	const void *labels;
	uint32_t parts;
	size_t size;

	choose_columns(&options, ps_get_u8(&input));
	choose_dialect(&options, ps_get_u8(&input));
	parts = ps_get_u8(&input);
	options.encoding = parts < 0xf0 ? NULL : parts % 2 ? "UTF-16" : "CP1252";
	parts = 2 + parts % 6;
	size = ps_get_u8(&input);
	labels = ps_get_array(&input, size, 1);
	if (labels && size > 0)
		options.label_file = put_file(LABEL_FILE, ps_bytes_of(labels, size));
	check_rows(rest_of(input), &options, parts);
}

/* Arrow decodes it, and whatever arrays come of that must be safe to read.  The columns of a seed
 * that cannot be used are left out. */
void
fuzz_parquet(const char *name, struct ps_bytes input)
{
	struct ps_text_options options = { .format = ps_format_named(name),
		                           .most_bad = UINT64_MAX };

	options.columns[PS_IGNORED] = memmem(input.data, input.size, "extra", 5) ? "extra" : NULL;
	check_rows(input, &options, 2 + input.size % 3);
}

/* The input is the path of a file. */
void
fuzz_hive(const char *name, struct ps_bytes input)
{
	char *path = must(strndup((const char *)input.data, input.size)),
	     *other[] = { path, "a=1/b" };
	char *common = must(ps_hive_common_folders(other, 2));
	struct ps_text_options options = { .common_folders = common };
	struct ps_parser p = { .options = &options };
	struct ps_hive_columns hive = { 0 };
	struct ps_schema own = { 0 };
	struct ps_channel *channel;
	struct ps_error error;

	(void)name;
	if (ps_channel_open(&channel, put_file(ROWS_FILE, ps_bytes_of("1", 1)), &error) < 0 ||
	    ps_stream_start(&p.lines.stream, path, channel, NULL, &error) < 0)
		violation("%s", error.text);
	if (checked(ps_hive_add_columns(&hive, &own, &p, true, &error), &error) == 0)
		for (uint32_t i = 0; i < hive.count; i++)
			if (hive.count != own.count || ps_check_utf8(hive.cells[i], &error) < 0)
				violation("a folder gives no clean cell");
	ps_stream_close(p.lines.stream);
	ps_hive_free(&hive);
	ps_schema_free(&own);
	free(common);
	free(path);
}

/* The head of a frame in formats/records.md. */
struct frame {
	char magic[8];
	uint32_t version_and_kind, size;
	uint64_t rows, body_checksum, checksum;
};

static void
mend_frames(struct ps_buffer *file)
{
	struct frame f;

	for (size_t at = 0; at + sizeof f <= file->size; at += sizeof f + f.size) {
		memcpy(&f, file->data + at, sizeof f);
		f.body_checksum = ps_hash(file->data + at + sizeof f,
		                          PS_MIN(f.size, file->size - at - sizeof f), 0);
		f.checksum = ps_hash(&f, offsetof(struct frame, checksum), 0);
		memcpy(file->data + at, &f, sizeof f);
	}
}

void
fuzz_records(const char *name, struct ps_bytes input)
{
	struct ps_buffer file = { 0 };

	(void)name;
	ps_buffer_set(&file, input.data, input.size);
	mend_frames(&file);
	check_rows(ps_buffer_bytes(&file), NULL, 2 + input.size / 8 % 2);
	ps_buffer_free(&file);
}
