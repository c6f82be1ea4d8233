#include "data/input/row-sample.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/input/scanner.h"
#include "data/lex/unicode.h"
#include "data/profile/profile.h"

enum {
	SURELY_LARGE = 128 << 20, /* bytes */
	HEADERS_READ = 64,
	HALF = 32,         /* of a hash's bits */
	STORED_STRIDE = 4, /* a split of records costs a whole block, so one in so many is read */
	STORED_ROWS = 1024,
	FOLDED_LETTERS = 256,
	WHOLE_MARGIN = 3,             /* files differ more than the parts of one do */
	MAX_ROWS = 4 * PS_SMALL_ROWS, /* bounds on memory, which the splits seldom reach */
	MAX_ENTRIES = 2 * PS_SMALL_ENTRIES
};

#define MARGIN 1.25 /* on an estimate of the size */

struct sampling {
	struct ps_sparse *rows;
	struct ps_scanner scanner;
	bool has_gaps;
	size_t stored_splits;
	uint64_t text_bytes; /* of the splits, */
	uint64_t reach;      /* and how far into a file they lie */
};

void
ps_row_sample_free(struct ps_row_sample *sample)
{
	ps_sparse_free(&sample->rows);
	ps_buffer_free(&sample->profile);
}

/* Return 1 to end the scan once the rows are too many to be small. */
static int
keep_rows(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_sparse *kept = context;

	for (size_t row = 0; row < rows->rows && ps_is_small(kept->rows, kept->entries); row++)
		if (ps_sparse_copy_row(kept, rows, row, err) < 0)
			return -1;
	return !ps_is_small(kept->rows, kept->entries);
}

/* They replace the sample if they are all that there is, or if it is empty. */
static int
read_first_rows(struct ps_inputs *in, struct ps_row_sample *s, struct ps_error *err)
{
	struct ps_sparse rows = { 0 }, spare = s->rows;
	struct ps_scan_options scan = { .visit = keep_rows,
		                        .context = &rows,
		                        .saw_all = &s->is_small };
	int status = ps_inputs_scan(in, &scan, err);

	if (s->is_small || s->rows.rows == 0) {
		s->rows = rows;
		rows = spare;
	}
	ps_sparse_free(&rows);
	return status;
}

static void
note_bytes(struct sampling *s, struct ps_split split)
{
	const struct ps_inputs *in = s->scanner.inputs;
	uint64_t excerpts = in->excerpts[split.input].size;

	s->reach = PS_MAX(s->reach, PS_MAX(split.start, excerpts * PS_EXCERPT_STRIDE));
	if (split.stretches)
		s->text_bytes +=
		    (uint64_t)(s->scanner.parser.share * (double)in->files.items[split.input].size);
	else if (split.stop != UINT64_MAX)
		s->text_bytes += split.stop - split.start;
	else if (split.start == 0 && !s->scanner.is_records)
		s->text_bytes +=
		    WHOLE_MARGIN * (excerpts ? excerpts : in->files.items[split.input].size);
}

/* Errors are ignored here, and reported when all the rows are read. */
static int
read_split(void *context, struct ps_stream *stream, struct ps_split split, struct ps_error *err)
{
	struct ps_read_limit limit = { MAX_ROWS, MAX_ENTRIES, 0 };
	struct sampling *s = context;
	struct ps_error ignored;
	int status;

	if (split.stop != UINT64_MAX && ps_peek_records(stream, &ignored) > 0) {
		if (s->stored_splits++ % STORED_STRIDE)
			return 0;
		limit.rows = s->rows->rows + STORED_ROWS;
		split.stop = UINT64_MAX;
	}
	status = ps_scanner_start(&s->scanner, stream, split, &ignored);
	note_bytes(s, split);
	if (status == 0)
		status = ps_scanner_read(&s->scanner, s->rows, limit, &ignored);
	if (status < 0)
		ps_parser_reset(&s->scanner.parser);
	s->has_gaps |= status != 0 || s->scanner.reader.bad_rows > 0;
	return ps_sparse_check(s->rows, err) < 0 ? -1
	                                         : split.stretches && s->scanner.parser.share < 1;
}

static uint64_t
stored_bytes(const struct ps_inputs *in)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < in->files.count; i++)
		bytes += in->files.items[i].size;
	return bytes;
}

/* Return 1 if the inputs may be small, though the splits were not all of them. */
static int
read_splits(struct ps_inputs *in, struct ps_row_sample *sample, struct ps_error *err)
{
	struct sampling s = { .rows = &sample->rows,
		              .scanner = { .inputs = in, .parser.is_sampling = true } };
	double times = 1;
	int is_whole;

	/* Capacity that stays unused costs nothing, where growing would copy. */
	if (ps_sparse_reserve(s.rows, 0, PS_SMALL_ENTRIES / 2, err) < 0)
		return -1;
	is_whole = ps_sample_bytes(&(struct ps_byte_sample){ .inputs = in }, read_split, &s, err);
	ps_scanner_free(&s.scanner);
	if (is_whole < 0)
		return -1;
	sample->is_small = is_whole && !s.has_gaps && ps_is_small(s.rows->rows, s.rows->entries);
	if (sample->is_small || (in->has_paused && s.rows->rows > 0))
		return 0;
	if (s.text_bytes)
		times = (double)PS_MAX(stored_bytes(in), s.reach) / (double)s.text_bytes / MARGIN;
	times = PS_MAX(times, 1);
	/* Reading the first rows then shows why there were none. */
	if (s.rows->rows == 0)
		return 1;
	return stored_bytes(in) <= SURELY_LARGE &&
	       ps_is_small((uint64_t)(times * (double)s.rows->rows),
	                   (uint64_t)(times * (double)s.rows->entries));
}

/* Return 1 if the input is records that have a profile, which is then in f->header. */
static int
read_stored(struct ps_inputs *in, uint32_t input, struct ps_frames *f, struct ps_error *err)
{
	struct ps_stream *stream;
	int status = ps_inputs_open_file(in, input, true, NULL, &stream, err);

	if (status == 0 && (status = ps_peek_records(stream, err)) > 0)
		status =
		    ps_frames_read_header(f, stream, err) < 0 ? -1 : f->header.profile.size > 0;
	ps_stream_close(stream);
	return status;
}

/* Return 1 if the files bring profiles, as far as some of them show.  The parts of one text all
 * bring the same. */
static int
merge_stored(struct ps_inputs *in, struct ps_input_profile *profile, struct ps_error *err)
{
	size_t count = PS_MIN(in->files.count, in->is_pipe ? 1 : HEADERS_READ);
	struct ps_frames frames = { 0 };
	uint64_t last = 0;
	int status = count > 0;

	for (size_t i = 0; status > 0 && i < count; i++) {
		uint32_t input = (uint32_t)(i * (in->files.count - 1) / PS_MAX(count - 1, 1));
		uint64_t hash;

		if ((status = read_stored(in, input, &frames, err)) <= 0)
			break;
		hash = ps_hash(frames.header.profile.data, frames.header.profile.size, 0);
		if (hash != last && ps_profile_merge(profile, frames.header.profile, err) < 0)
			status = ps_fail_at(err, "%s", ps_path_name(in->files.items[input].path));
		last = hash;
	}
	ps_frames_free(&frames);
	if (status == 0)
		ps_input_profile_free(profile);
	return status;
}

static int
note_shape(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	(void)err;
	*(struct ps_dense_shape *)context = rows->shape;
	return 0;
}

static int
summarise(struct ps_inputs *in, const struct ps_row_sample *s, struct ps_input_profile *p,
          struct ps_error *err)
{
	struct ps_scan_options first = {
		.most = 1, .wants = PS_WANT_MATRIX, .visit = note_shape, .context = &p->shape
	};

	if (ps_profile_rows(p, &s->rows, &in->schema, err) < 0)
		return -1;
	/* If some rows have one label, the others must lie together elsewhere. */
	if (ps_labels_are_grouped(&s->rows) ||
	    (!s->is_small && p->distinct_labels == 1 &&
	     (p->labels.count > 0 || p->flags & PS_PROFILE_WORDS)))
		p->flags |= PS_PROFILE_GROUPED;
	return in->schema.width ? ps_inputs_scan(in, &first, err) : 0;
}

static int
take_profile(struct ps_inputs *in, struct ps_row_sample *s, struct ps_input_profile *p,
             struct ps_error *err)
{
	int is_stored, may_be_small = 1;

	if (ps_inputs_infer_schema(in, err) < 0 || (is_stored = merge_stored(in, p, err)) < 0)
		return -1;
	if (is_stored)
		may_be_small = stored_bytes(in) <= SURELY_LARGE;
	else if (in->is_splittable && !in->is_followed)
		may_be_small = read_splits(in, s, err);
	if (may_be_small < 0)
		return -1;
	if (may_be_small && (s->wants_rows || (!is_stored && s->rows.rows == 0)) &&
	    read_first_rows(in, s, err) < 0)
		return -1;
	return is_stored ? 0 : summarise(in, s, p, err);
}

int
ps_inputs_sample(struct ps_inputs *inputs, struct ps_row_sample *sample, struct ps_error *err)
{
	struct ps_input_profile profile = { 0 };
	int status = take_profile(inputs, sample, &profile, err);

	ps_profile_encode(&profile, &sample->profile);
	ps_input_profile_free(&profile);
	ps_inputs_free_spares(inputs);
	return status == 0 && sample->profile.failed ? ps_fail_memory(err) : status;
}

/* Letter case does not count, since a table's truth is "True" in CSV and "true" in Parquet. */
static uint64_t
hash_label(struct ps_label label)
{
	int32_t room[FOLDED_LETTERS];
	struct ps_str word;

	if (!label.word[0])
		return ps_label_hash(label);
	word = ps_fold_short(ps_str_of(label.word), room, PS_COUNT(room));
	return ps_hash(word.text, ps_str_size(word), 1);
}

/* The top half ignores the keys, so that other names for the columns seldom change the order. */
static uint64_t
hash_row(const struct ps_sparse *rows, size_t row)
{
	uint64_t values = hash_label(ps_sparse_label(rows, row)), entries = 0;

	for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
		uint64_t value = ps_hash(&rows->values[i], sizeof *rows->values, 0);

		values += value;
		entries += ps_position(rows->keys[i] + value);
	}
	return values << HALF | ps_position(entries + values) >> HALF;
}

int
ps_shuffle_rows(struct ps_sparse *shuffled, const struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_sort_item *items = calloc(2 * rows->rows + 1, sizeof *items);
	int status = 0;

	if (!items)
		return ps_fail_memory(err);
	/* By weight first, which then orders only rows that are otherwise equal. */
	for (uint32_t row = 0; row < rows->rows; row++) {
		memcpy(&items[row].key, &rows->row_meta[row].weight, sizeof(float));
		items[row].index = row;
	}
	ps_sort(items, items + rows->rows, rows->rows);
	for (size_t i = 0; i < rows->rows; i++)
		items[i].key = hash_row(rows, items[i].index);
	ps_sort(items, items + rows->rows, rows->rows);
	/* Equal rows now lie together; folds dealt in turn would share them too evenly. */
	for (size_t i = 0; i < rows->rows; i++)
		items[i].key = ps_position(i + 1);
	ps_sort(items, items + rows->rows, rows->rows);
	for (size_t i = 0; status == 0 && i < rows->rows; i++)
		status = ps_sparse_copy_row(shuffled, rows, items[i].index, err);
	free(items);
	return status;
}
