#include "../files.h"

#include <dirent.h>
#include <semaphore.h>

#include "base/hash.h"
#include "data/input/prefetch.h"
#include "data/partition.h"

enum {
	MOST = 300000,
	HELD = 3
};

/* What a prefetcher delivered.  A row's label is its number. */
static struct log {
	size_t rows, batches, pass_ends;
	uint64_t digest, hash;
	double fraction;
	uint32_t labels[MOST];
} got, expected;

static struct ps_skipped_rows skipped;
static struct ps_thread_pool *pool;

static struct ps_inputs *
open_inputs(const char *path)
{
	struct ps_inputs *inputs;

	assert_ok(ps_inputs_open(&inputs, (char *[]){ (char *)path }, 1, NULL, &error));
	return inputs;
}

/* Writes rows.svm, and the same as records in the folder "records". */
static void
write_rows(unsigned count)
{
	struct ps_partition_options options = { .parts = 1, .folder = "records", .files = 1 };
	struct ps_partition_summary summary;
	FILE *file = fopen("rows.svm", "w");
	struct ps_inputs *inputs;

	assert_non_null(file);
	for (unsigned i = 0; i < count; i++)
		fprintf(file, "%u %u:1 %u:%s 7:1\n", i, i % 13, i * 31, i % 500 ? "1" : "0.25");
	fclose(file);
	inputs = open_inputs("rows.svm");
	assert_ok(ps_partition(inputs, &options, &summary, &error));
	ps_inputs_free(inputs);
}

static void
note(const struct ps_batch *batch)
{
	const struct ps_block *b = &batch->block;

	for (uint32_t row = 0; row < b->rows; row++)
		got.labels[got.rows++] = (uint32_t)b->labels[row];
	got.batches++;
	got.digest = ps_hash(b->positions, b->keys * sizeof *b->positions, got.digest + b->rows);
	got.digest = ps_hash(b->narrow, b->entries * sizeof *b->narrow, got.digest);
	if (b->values)
		got.digest = ps_hash(b->values, b->entries * sizeof *b->values, got.digest);
	assert_true(batch->row == 0 || batch->fraction >= got.fraction || batch->fraction == -1);
	got.fraction = batch->fraction;
	got.hash = batch->hash;
}

/* Run a prefetcher to its end, holding a few batches at a time.  Frees the inputs. */
static int
drain(struct ps_inputs *inputs, struct ps_prefetch_options options)
{
	const struct ps_batch *held[HELD] = { 0 };
	enum ps_prefetch_status status = PS_PREFETCH_BATCH;
	struct ps_prefetcher *prefetcher;

	memset(&got, 0, offsetof(struct log, labels));
	options.parts += options.parts == 0;
	options.passes += options.passes == 0;
	options.hashes = true;
	assert_ok(ps_prefetch_open(&prefetcher, inputs, &options, &error));
	for (size_t i = 0; status >= 0 && got.pass_ends < options.passes - options.start_pass;
	     i++) {
		const struct ps_batch **batch = &held[i % HELD];

		ps_prefetch_release(prefetcher, *batch);
		status = ps_prefetch_wait(prefetcher, batch, &error);
		got.pass_ends += status == PS_PREFETCH_PASS_END;
		if (status == PS_PREFETCH_BATCH)
			note(*batch);
	}
	ps_prefetch_close(prefetcher);
	ps_inputs_skipped(inputs, &skipped);
	ps_inputs_free(inputs);
	return status;
}

static void
run(const char *path, struct ps_prefetch_options options)
{
	assert_ok(drain(open_inputs(path), options));
}

static uint32_t
growing(void *context, uint64_t pass, uint64_t row, uint64_t rows)
{
	(void)context;
	(void)pass;
	(void)row;
	return rows < 16 ? 16 : rows < 1024 ? (uint32_t)rows : rows < 4000 ? 1024 : 700;
}

static void
text_and_records_give_the_same_batches(void **state)
{
	(void)state;
	write_rows(30000);
	for (int shuffle = 0; shuffle < 2; shuffle++) {
		struct ps_prefetch_options options = { .passes = 2,
			                               .shuffle = shuffle,
			                               .batch_rows = growing };

		run("rows.svm", options);
		expected = got;
		run("records", options);
		assert_int_equal(got.rows, 60000);
		assert_int_equal(got.digest, expected.digest);
		assert_true(got.fraction > 0.99 && expected.fraction > 0.99);
		for (uint32_t i = 0; !shuffle && i < got.rows; i++)
			assert_int_equal(got.labels[i], i % 30000);
	}
}

/* A row has 3 entries, or 2 if its number is 0, or 7 modulo 13. */
static void
a_batch_ends_at_its_entries_in_text_and_records_alike(void **state)
{
	(void)state;
	write_rows(5000);
	for (int i = 0; i < 4; i++) {
		struct ps_prefetch_options options = { .shuffle = i % 2,
			                               .batch_entries = i / 2 ? 2000 : 100 };
		size_t batches = 0, entries = 0;

		run("rows.svm", options);
		expected = got;
		run("records", options);
		assert_int_equal(got.rows, 5000);
		assert_int_equal(got.digest, expected.digest);
		for (size_t row = 0; row < got.rows; row++) {
			batches += entries == 0;
			entries += got.labels[row] == 0 || got.labels[row] % 13 == 7 ? 2 : 3;
			entries = entries < options.batch_entries ? entries : 0;
		}
		assert_int_equal(got.batches, batches);
	}
}

static void
more_cores_give_the_same_batches_and_the_same_error(void **state)
{
	struct ps_prefetch_options options = { .passes = 3, .batch_rows = growing };
	struct ps_error alone;
	FILE *file;

	(void)state;
	write_rows(30000);
	for (int variant = 0; variant < 4; variant++) {
		const char *path = variant & 1 ? "records" : "rows.svm";

		options.shuffle = variant & 2;
		options.pool = NULL;
		run(path, options);
		expected = got;
		options.pool = pool;
		run(path, options);
		assert_int_equal(got.rows, 90000);
		assert_int_equal(got.digest, expected.digest);
		assert_memory_equal(got.labels, expected.labels, got.rows * sizeof *got.labels);
	}
	assert_non_null(file = fopen("rows.svm", "a"));
	fputs("1 2:x\n", file);
	fclose(file);
	assert_int_equal(drain(open_inputs("rows.svm"), (struct ps_prefetch_options){ 0 }),
	                 PS_PREFETCH_ERROR);
	alone = error;
	expected = got;
	assert_int_equal(
	    drain(open_inputs("rows.svm"), (struct ps_prefetch_options){ .pool = pool }),
	    PS_PREFETCH_ERROR);
	assert_string_equal(error.text, alone.text);
	assert_int_equal(got.digest, expected.digest);
}

static struct ps_inputs *
open_text(const char *path, struct ps_text_options options)
{
	struct ps_inputs *inputs;

	assert_ok(ps_inputs_open(&inputs, (char *[]){ (char *)path }, 1, &options, &error));
	return inputs;
}

static uint32_t
three_hundred(void *context, uint64_t pass, uint64_t row, uint64_t rows)
{
	(void)context;
	(void)pass;
	(void)row;
	(void)rows;
	return 300;
}

/* Row 1000 k has a comment before it, and row 7000 k + 6999 a bad line after it. */
static void
lines_without_rows_move_no_batch_and_no_error(void **state)
{
	struct ps_prefetch_options options = { .batch_rows = three_hundred };
	FILE *file = fopen("messy.svm", "w"), *clean = fopen("clean.svm", "w");
	const char *const ends[] = { "\n", "\r\n", "\r" };

	(void)state;
	assert_true(file && clean);
	for (unsigned i = 0; i < 30000; i++) {
		fprintf(clean, "%u %u:1\n", i, i % 77);
		fprintf(file, "%s%u %u:1%s%s", i % 1000 ? "" : "#\n", i, i % 77, ends[i % 3],
		        i % 7000 == 6999 ? "1 2:x\n" : "");
	}
	fclose(file);
	fclose(clean);
	run("clean.svm", options);
	expected = got;
	for (int i = 0; i < 2; i++, options.pool = pool) {
		assert_ok(drain(open_text("messy.svm", (struct ps_text_options){ .most_bad = 4 }),
		                options));
		assert_int_equal(got.batches, 100);
		assert_int_equal(got.digest, expected.digest);
		assert_int_equal(skipped.count, 4);
		assert_non_null(strstr(skipped.shown[1].text, "messy.svm:14016: "));
		assert_fails(
		    drain(open_text("messy.svm", (struct ps_text_options){ .most_bad = 2 }),
		          options),
		    "messy.svm:21024: ");
		assert_int_equal(got.rows, 21000);
	}
}

/* Row i takes 1 + i % 3 lines, of which the later ones look like rows. */
static void
a_quoted_cell_is_never_cut_at_its_line_break(void **state)
{
	struct ps_prefetch_options options = { .batch_rows = three_hundred };
	const struct ps_text_options text = { .columns = { [PS_LABEL] = "y", [PS_WORDS] = "a" } };
	const char *const cells[] = { "x", "\"x\n5,y\"", "\"\"\"\n6,z\n\"" };
	FILE *file = fopen("rows.csv", "w");

	(void)state;
	assert_non_null(file);
	fputs("y,a\n", file);
	for (unsigned i = 0; i < 9000; i++)
		fprintf(file, "%u,%s\n", i, cells[i % 3]);
	fputs("1,\"open\n2,x\n", file);
	fclose(file);
	for (int i = 0; i < 2; i++, options.pool = pool) {
		assert_fails(drain(open_text("rows.csv", text), options),
		             "rows.csv:18002: a quote opens");
		assert_int_equal(got.batches, 30);
		assert_int_equal(got.rows, 9000);
		for (uint32_t row = 0; row < got.rows; row++)
			assert_int_equal(got.labels[row], row);
	}
}

static void
records_that_shrink_while_they_are_read_are_an_error(void **state)
{
	struct ps_prefetch_options options = { .parts = 1, .passes = 1, .pool = pool };
	struct ps_prefetcher *prefetcher;
	enum ps_prefetch_status status;
	const struct ps_batch *batch;
	struct ps_inputs *inputs;

	(void)state;
	write_rows(MOST);
	inputs = open_inputs("records");
	assert_ok(ps_prefetch_open(&prefetcher, inputs, &options, &error));
	assert_int_equal(ps_prefetch_wait(prefetcher, &batch, &error), PS_PREFETCH_BATCH);
	assert_ok(truncate("records/part-00000.psr", 4096));
	while ((status = ps_prefetch_wait(prefetcher, &batch, &error)) == PS_PREFETCH_BATCH)
		continue;
	assert_fails(status, "it changed while it was being read");
	ps_prefetch_close(prefetcher);
	ps_inputs_free(inputs);
}

static size_t
count_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	size_t count = 0;

	assert_non_null(tasks);
	while (readdir(tasks))
		count++;
	closedir(tasks);
	return count;
}

static void
many_prefetchers_take_no_threads_and_one_batch_each(void **state)
{
	struct ps_prefetch_options options = { .parts = 100, .passes = 1, .batch_rows = growing };
	struct ps_prefetcher *prefetchers[100];
	const struct ps_batch *batch, *second;
	struct ps_inputs *inputs;
	size_t threads;

	(void)state;
	write_rows(10000);
	inputs = open_inputs("rows.svm");
	threads = count_threads();
	for (; options.part < options.parts; options.part++)
		assert_ok(ps_prefetch_open(&prefetchers[options.part], inputs, &options, &error));
	assert_int_equal(ps_prefetch_wait(*prefetchers, &batch, &error), PS_PREFETCH_BATCH);
	assert_int_equal(ps_prefetch_take(*prefetchers, &second, &error), PS_PREFETCH_NOT_YET);
	assert_false(ps_prefetch_help(*prefetchers));
	ps_prefetch_release(*prefetchers, batch);
	assert_true(ps_prefetch_help(*prefetchers));
	assert_int_equal(ps_prefetch_wait(*prefetchers, &batch, &error), PS_PREFETCH_BATCH);
	assert_true(batch->block.labels[0] == 16);
	assert_true(count_threads() <= threads);
	for (size_t i = 0; i < options.parts; i++)
		ps_prefetch_close(prefetchers[i]);
	ps_inputs_free(inputs);
}

static void
shuffled_parts_hold_each_row_once(void **state)
{
	static unsigned char seen[MOST];

	(void)state;
	write_rows(40000);
	for (unsigned trial = 1; trial <= 4; trial++) {
		uint32_t parts = trial < 3 ? 3 : 50;

		for (uint32_t part = 0; part < parts; part++) {
			run(trial % 2 ? "rows.svm" : "records",
			    (struct ps_prefetch_options){
			        .part = part, .parts = parts, .shuffle = true });
			for (size_t i = 0; i < got.rows; i++)
				seen[got.labels[i]]++;
		}
		for (size_t i = 0; i < 40000; i++)
			assert_int_equal(seen[i], trial);
	}
}

static void
a_shuffle_mixes_beyond_its_buffer_and_resumes(void **state)
{
	struct ps_prefetch_options options = { .passes = 2, .shuffle = true, .seed = 5 };
	size_t late = 0;

	(void)state;
	write_rows(150000);
	run("rows.svm", options);
	expected = got;
	for (size_t i = 0; i < 1000; i++)
		late += got.labels[i] >= 75000;
	assert_in_range(late, 150, 850);
	assert_memory_not_equal(got.labels, got.labels + 150000, 400);
	options.start_pass = 1;
	options.start_row = 70001;
	run("rows.svm", options);
	assert_int_equal(got.rows, 79999);
	assert_memory_equal(got.labels, expected.labels + 220001, got.rows * sizeof *got.labels);
	options.lane = 1;
	run("rows.svm", options);
	assert_memory_not_equal(got.labels, expected.labels + 220001, 400);
	options.start_row = 150001;
	assert_fails(drain(open_inputs("records"), options), "records: 150000 rows, but");
}

static int
refuse_label(void *inputs, const struct ps_sparse *rows, struct ps_error *err)
{
	for (size_t i = 0; i < rows->rows; i++) {
		if (rows->labels[i] == 4100) {
			ps_error_set(err, PS_ERROR_FAILURE, 0, "unwanted");
			return ps_inputs_fail_at(inputs, &rows->origins[i], err);
		}
	}
	return 0;
}

static int
scan(struct ps_inputs *inputs, uint32_t part, uint32_t parts, uint64_t most)
{
	struct ps_scan_options options = { part, parts, most, .visit = refuse_label,
		                           .context = inputs };

	return ps_inputs_scan(inputs, &options, &error);
}

static void
a_label_is_traced_to_its_place(void **state)
{
	struct ps_inputs *text, *records;

	(void)state;
	write_rows(5000);
	text = open_inputs("rows.svm");
	records = open_inputs("records");
	assert_ok(scan(text, 0, 2, 0));
	assert_fails(scan(text, 1, 2, 0), "rows.svm:4101: unwanted");
	assert_fails(scan(records, 0, 1, 0), "row 5 of the block: unwanted");
	assert_int_not_equal(ps_inputs_fingerprint(text), ps_inputs_fingerprint(records));
	ps_inputs_free(text);
	text = open_inputs("./records/part-00000.psr");
	assert_int_equal(ps_inputs_fingerprint(text), ps_inputs_fingerprint(records));
	ps_inputs_free(text);
	ps_inputs_free(records);
}

static int
drain_pipe(const char *text, struct ps_prefetch_options options)
{
	struct test_pipe p = open_pipe(text);
	struct ps_inputs *inputs = open_inputs(p.path);
	int status;

	close(p.ends[1]);
	assert_ok(scan(inputs, 0, 1, 1));
	status = drain(inputs, options);
	close(p.ends[0]);
	return status;
}

static void
a_resumed_pipe_must_give_the_same_rows(void **state)
{
	struct ps_prefetch_options options = { .passes = 2, .start_row = 2 };

	(void)state;
	assert_ok(drain_pipe("0 1:1\n1 2:1\n", (struct ps_prefetch_options){ 0 }));
	options.start_hash = got.hash;
	assert_ok(drain_pipe("0 1:1\n1 2:1\n2 3:1\n", options));
	assert_int_equal(got.rows, 4);
	assert_memory_equal(got.labels, ((uint32_t[]){ 2, 0, 1, 2 }), 16);
	assert_fails(drain_pipe("0 1:1\n1 2:2\n2 3:1\n", options), "not the rows");
	options.start_pass = options.start_row = 1;
	assert_ok(drain_pipe("0 1:1\n1 2:1\n", options));
	assert_int_equal(got.rows, 1);
	assert_fails(drain_pipe("0 1:1\n1 2:1\n2 3:1\n", options), "not the rows");
}

/* Long enough to pass from the spool's memory to its file. */
static void
a_long_pipe_is_read_twice(void **state)
{
	FILE *file = fopen("long.svm", "w+");
	char path[32];

	(void)state;
	assert_non_null(file);
	for (unsigned i = 0; i < 12000; i++)
		fprintf(file, "%u %1000u:1\n", i, i);
	assert_ok(fseek(file, 0, SEEK_SET));
	assert_ok(lseek(fileno(file), 0, SEEK_SET));
	snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
	run(path, (struct ps_prefetch_options){ .passes = 2 });
	fclose(file);
	assert_true(got.fraction < 0);
	assert_int_equal(got.rows, 24000);
	for (uint32_t i = 0; i < got.rows; i++)
		assert_int_equal(got.labels[i], i % 12000);
}

/* An image's cells are 9 and the low byte of its number, which is its label. */
static void
write_images(uint16_t count)
{
	FILE *images = fopen("images", "w"), *labels = fopen("labels", "w");

	assert_true(images && labels);
	fwrite((uint8_t[]){ 0, 0, 8, 2, 0, 0, count >> 8, count, 0, 0, 0, 2 }, 1, 12, images);
	fwrite((uint8_t[]){ 0, 0, 11, 1, 0, 0, count >> 8, count }, 1, 8, labels);
	for (unsigned i = 0; i < count; i++) {
		fwrite((uint8_t[]){ 9, i }, 1, 2, images);
		fwrite((uint8_t[]){ i >> 8, i }, 1, 2, labels);
	}
	fclose(images);
	fclose(labels);
}

static void
images_come_as_a_matrix_to_those_who_want_one(void **state)
{
	struct ps_partition_options to = { .parts = 1, .folder = "records", .files = 2 };
	struct ps_prefetch_options options = { .parts = 1, .passes = 1, .wants = PS_WANT_MATRIX };
	struct ps_partition_summary summary;
	const struct ps_batch *batch;
	struct ps_inputs *inputs;
	struct ps_prefetcher *prefetcher;

	(void)state;
	write_images(3000);
	assert_ok(ps_inputs_open(&inputs, (char *[]){ "images" }, 1,
	                         &(struct ps_text_options){ .label_file = "labels" }, &error));
	assert_ok(ps_partition(inputs, &to, &summary, &error));
	ps_inputs_free(inputs);
	inputs = open_inputs("records");
	for (int shuffle = 0; shuffle < 2; shuffle++) {
		double sum = 0;

		options.shuffle = shuffle;
		assert_ok(ps_prefetch_open(&prefetcher, inputs, &options, &error));
		for (; ps_prefetch_wait(prefetcher, &batch, &error) == PS_PREFETCH_BATCH;
		     ps_prefetch_release(prefetcher, batch)) {
			const struct ps_block *b = &batch->block;

			assert_true(b->shape.width == 2 && b->shape.cell_size == 1 && b->keys == 0);
			for (size_t r = 0; r < b->rows; r++) {
				assert_memory_equal((const uint8_t *)b->cells + 2 * r,
				                    ((uint8_t[]){ 9, (unsigned)b->labels[r] }), 2);
				sum += b->labels[r];
			}
		}
		assert_true(sum == 3000.0 * 2999 / 2);
		ps_prefetch_close(prefetcher);
	}
	ps_inputs_free(inputs);
}

static void
wake(void *semaphore)
{
	sem_post(semaphore);
}

static void
stall_pipe(struct ps_thread_pool *threads)
{
	struct test_pipe p = open_pipe("");
	struct ps_inputs *inputs = open_inputs(p.path);
	const struct ps_batch *batch;
	struct ps_prefetcher *prefetcher;
	sem_t woken;
	struct ps_prefetch_options options = { .parts = 1,
		                               .passes = 1,
		                               .pool = threads,
		                               .batch_rows = growing,
		                               .wake = wake,
		                               .context = &woken };

	sem_init(&woken, 0, 0);
	assert_ok(ps_prefetch_open(&prefetcher, inputs, &options, &error));
	assert_int_equal(ps_prefetch_take(prefetcher, &batch, &error), PS_PREFETCH_NOT_YET);
	for (int i = 0; i < 17; i++)
		dprintf(p.ends[1], "%d 1:1\n", i);
	do
		sem_wait(&woken);
	while (ps_prefetch_take(prefetcher, &batch, &error) == PS_PREFETCH_NOT_YET);
	assert_non_null(batch);
	assert_int_equal(batch->block.rows, 16);
	assert_int_equal(ps_prefetch_take(prefetcher, &batch, &error), PS_PREFETCH_NOT_YET);
	ps_prefetch_close(prefetcher);
	ps_inputs_free(inputs);
	close(p.ends[0]);
	close(p.ends[1]);
}

static void
a_stalled_pipe_blocks_neither_take_nor_close(void **state)
{
	(void)state;
	stall_pipe(NULL);
	stall_pipe(pool);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(text_and_records_give_the_same_batches),
		scratch_test(a_batch_ends_at_its_entries_in_text_and_records_alike),
		scratch_test(more_cores_give_the_same_batches_and_the_same_error),
		scratch_test(lines_without_rows_move_no_batch_and_no_error),
		scratch_test(a_quoted_cell_is_never_cut_at_its_line_break),
		scratch_test(records_that_shrink_while_they_are_read_are_an_error),
		scratch_test(many_prefetchers_take_no_threads_and_one_batch_each),
		scratch_test(shuffled_parts_hold_each_row_once),
		scratch_test(a_shuffle_mixes_beyond_its_buffer_and_resumes),
		scratch_test(a_label_is_traced_to_its_place),
		scratch_test(a_resumed_pipe_must_give_the_same_rows),
		scratch_test(a_long_pipe_is_read_twice),
		scratch_test(images_come_as_a_matrix_to_those_who_want_one),
		scratch_test(a_stalled_pipe_blocks_neither_take_nor_close),
	};
	int failures;

	pool = ps_thread_pool_new(4);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	ps_thread_pool_free(pool);
	return failures;
}
