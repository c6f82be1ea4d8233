/* Telling whether files are those that were listed: as they are read, and by an inventory. */
#include "../files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "data/input/inventory.h"
#include "data/input/split-reader.h"
#include "io/source.h"

static void
write_at(const char *path, off_t offset, const char *text, time_t modified)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0666);

	assert_int_equal(pwrite(fd, text, strlen(text), offset), strlen(text));
	assert_ok(futimens(fd, (struct timespec[]){ { modified, 0 }, { modified, 0 } }));
	close(fd);
}

static void
describe(char *path, struct ps_buffer *inventory)
{
	struct ps_inputs *inputs;

	assert_ok(ps_inputs_open(&inputs, &path, 1, NULL, &error));
	assert_ok(ps_inventory_put(inputs, PS_DIGEST_IF_SMALL, inventory, &error));
	ps_inputs_free(inputs);
}

static int
check(char *path, const struct ps_buffer *inventory)
{
	struct ps_inputs *inputs;
	int status;

	assert_ok(ps_inputs_open(&inputs, &path, 1, NULL, &error));
	status = ps_inventory_check(inputs, ps_buffer_bytes(inventory), &error);
	ps_inputs_free(inputs);
	return status;
}

static void
a_change_in_any_chunk_is_seen(void **state)
{
	struct ps_buffer inventory = { 0 };

	(void)state;
	write_at("a", 3 << 20, "end", 1);
	describe("a", &inventory);
	write_at("a", 3 << 20, "end", 2);
	assert_ok(check("a", &inventory));
	write_at("a", (1 << 20) + 7, "x", 1);
	assert_fails(check("a", &inventory), "a differs");
	inventory.size--;
	assert_fails(check("a", &inventory), "damaged");
	ps_buffer_free(&inventory);
}

/* The files have holes, and are not read. */
static void
a_large_file_is_known_by_its_time(void **state)
{
	struct ps_buffer inventory = { 0 };
	off_t size = (off_t)5 << 30;

	(void)state;
	write_at("a", size, "end", 1);
	describe("a", &inventory);
	write_at("copy", size, "end", 1);
	assert_ok(check("copy", &inventory));
	write_at("copy", 0, "start", 1);
	assert_fails(check("copy", &inventory), "copy differs");
	write_at("a", size, "END", 2);
	assert_fails(check("a", &inventory), "a may differ");
	ps_buffer_free(&inventory);
}

/* A device stands in for a server that gives no size: it too has none, and goes on. */
static void
a_file_that_is_digested_in_part_must_keep_its_version(void **state)
{
	struct ps_file file = { .path = "/dev/zero" };
	struct ps_inputs inputs = { .files = { &file, .count = 1 } };
	struct ps_buffer inventory = { 0 };
	struct ps_channel *c;

	(void)state;
	assert_ok(ps_channel_open(&c, file.path, &error));
	file.version = c->version;
	c->close(c);
	assert_ok(ps_inventory_put(&inputs, PS_DIGEST_IF_SMALL, &inventory, &error));
	inventory.data[inventory.size - 3 * sizeof(uint64_t)] ^= 1; /* the version */
	assert_fails(ps_inventory_check(&inputs, ps_buffer_bytes(&inventory), &error),
	             "may differ");
	ps_buffer_free(&inventory);
}

static void
very_many_files_share_entries(void **state)
{
	struct ps_buffer inventory = { 0 };
	char path[16];

	(void)state;
	assert_ok(mkdir("d", 0777));
	write_at("row", 5000, "end", 1);
	for (int i = 0; i < 4099; i++) {
		snprintf(path, sizeof path, "d/%04d", i);
		assert_ok(link("row", path));
	}
	describe("d", &inventory);
	assert_true(inventory.size < 4099 * 30);
	assert_ok(unlink("d/2001"));
	assert_fails(check("d", &inventory), "is gone");
	write_at("d/2001", 5000, "end", 1);
	assert_ok(check("d", &inventory));
	write_at("d/2001", 5000, "END", 1);
	assert_fails(check("d", &inventory), "d/2000, or a file soon after it, differs");
	ps_buffer_free(&inventory);
}

/* The stream has the first bytes in hand, and must fetch the rest. */
static ssize_t
finish(struct ps_stream *stream)
{
	char bytes[3 * PS_STREAM_PEEK];
	ssize_t got = ps_stream_read(stream, bytes, sizeof bytes, &error);

	ps_stream_close(stream);
	return got;
}

static void
a_file_must_not_change_while_it_is_read(void **state)
{
	struct ps_stream *stream;

	(void)state;
	write_at("a", 2 * PS_STREAM_PEEK, "end", 1);
	assert_ok(ps_stream_open(&stream, "a", &error));
	write_at("a", 2 * PS_STREAM_PEEK, "END", 2);
	assert_fails(finish(stream), "a: it changed while it was being read");
	/* What is open stays whole when another file takes its name. */
	assert_ok(ps_stream_open(&stream, "a", &error));
	write_at("b", 0, "new", 3);
	assert_ok(rename("b", "a"));
	assert_int_equal(finish(stream), 2 * PS_STREAM_PEEK + 3);
}

static void
a_label_file_must_not_change_between_passes(void **state)
{
	struct ps_text_options text = { .label_file = "labels" };
	struct ps_inputs *inputs;
	struct ps_stream *stream;

	(void)state;
	write_at("a", 0, "rows", 1);
	write_at("labels", 0, "old", 1);
	assert_ok(ps_inputs_open(&inputs, (char *[]){ "a" }, 1, &text, &error));
	assert_ok(ps_inputs_open_bytes(inputs, false, &stream, &error));
	ps_stream_close(stream);
	write_at("labels", 0, "new", 2);
	assert_fails(ps_inputs_open_bytes(inputs, false, &stream, &error), "labels: it changed");
	ps_inputs_free(inputs);
}

static void
an_inherited_file_must_have_no_other_reader(void **state)
{
	struct ps_stream *stream;
	char path[32], byte;
	int fd;

	(void)state;
	write_at("a", 2 * PS_STREAM_PEEK, "end", 1);
	fd = open("a", O_RDONLY);
	snprintf(path, sizeof path, "/dev/fd/%d", fd);
	assert_ok(ps_stream_open(&stream, path, &error));
	assert_int_equal(read(fd, &byte, 1), 1);
	assert_fails(finish(stream), "another process is reading this file");
	close(fd);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_change_in_any_chunk_is_seen),
		scratch_test(a_large_file_is_known_by_its_time),
		scratch_test(a_file_that_is_digested_in_part_must_keep_its_version),
		scratch_test(very_many_files_share_entries),
		scratch_test(a_file_must_not_change_while_it_is_read),
		scratch_test(a_label_file_must_not_change_between_passes),
		scratch_test(an_inherited_file_must_have_no_other_reader),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
