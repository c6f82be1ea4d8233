#include "../files.h"

#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/codec/codec.h"
#include "io/local/descriptor.h"
#include "io/output.h"
#include "io/stream.h"

static void
assert_holds(const char *path, const char *text)
{
	struct ps_buffer bytes = { 0 };

	assert_int_equal(ps_file_load(path, &bytes, &error), 1);
	assert_int_equal(bytes.size, strlen(text));
	assert_memory_equal(bytes.data, text, bytes.size);
	ps_buffer_free(&bytes);
}

static void
output_replaces_only_on_commit(void **state)
{
	struct ps_output *out;
	struct stat status;

	(void)state;
	assert_ok(mkdir("d", 0777));
	assert_ok(symlink("file", "d/link"));
	assert_ok(ps_file_replace("d/link", "old", 3, true, &error));
	assert_ok(chmod("d/file", 0600));
	assert_ok(ps_output_open(&out, "d/link", &error));
	assert_ok(ps_output_write(out, "new", 3, &error));
	assert_ok(ps_output_sync(out, &error));
	ps_output_free(out);
	assert_holds("d/file", "old");
	assert_ok(ps_file_replace("d/link", "newer", 5, false, &error));
	assert_holds("d/file", "newer");
	assert_ok(stat("d/file", &status));
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_int_equal(unlink("d/link") + unlink("d/file") + rmdir("d"), 0);
}

static void
output_failures_name_the_path(void **state)
{
	struct ps_buffer bytes = { 0 };

	(void)state;
	assert_fails(ps_file_replace("/dev/full", "x", 1, true, &error), "/dev/full: No space");
	assert_fails(ps_file_replace("no/file", "x", 1, true, &error), "no/file: No such");
	assert_fails(ps_file_replace(".", "x", 1, true, &error), ".: Is a directory");
	assert_int_equal(ps_file_load("absent", &bytes, &error), 0);
}

/* Its writer stays, so a read that waited for more, or a close that did, would hang. */
static void
an_open_gzip_pipe_is_peeked_read_and_closed(void **state)
{
	struct test_pipe p = open_pipe("");
	gzFile writer = gzdopen(p.ends[1], "w");
	struct ps_stream *stream;
	struct ps_bytes head;
	char text[8192];

	(void)state;
	gzputs(writer, "some text");
	gzflush(writer, Z_SYNC_FLUSH);
	assert_ok(ps_stream_open(&stream, p.path, &error));
	assert_ok(ps_stream_peek(stream, 4, &head, &error));
	assert_memory_equal(head.data, "some", 4);
	assert_int_equal(ps_stream_read_some(stream, text, sizeof text, &error), 9);
	assert_memory_equal(text, "some text", 9);
	assert_fails(ps_stream_seek(stream, 0, &error), "cannot seek");
	ps_stream_close(stream);
	gzclose(writer);
	close(p.ends[0]);
}

/* Read the whole of a file that holds these bytes, in steps of a seeded size. */
static int
read_back(struct ps_bytes stored, struct ps_buffer *plain, uint64_t seed)
{
	static char step[100000];
	struct ps_stream *stream;
	ssize_t got;

	ps_buffer_clear(plain);
	assert_ok(ps_file_replace("file", stored.data, stored.size, false, &error));
	if (ps_stream_open(&stream, "file", &error) < 0)
		return -1;
	while ((got = ps_stream_read_some(stream, step, 1 + ps_random(&seed) % sizeof step,
	                                  &error)) > 0)
		ps_put(plain, step, (size_t)got);
	ps_stream_close(stream);
	return (int)got;
}

static void
put_zstd(struct ps_buffer *stored, const void *data, size_t size)
{
	size_t capacity = ZSTD_compressBound(size);
	void *space = ps_put_space(stored, capacity);

	stored->size -= capacity - ZSTD_compress(space, capacity, data, size, 1);
}

static void
put_gzip(struct ps_buffer *stored, const void *data, size_t size)
{
	struct ps_buffer member = { 0 };
	gzFile writer = gzopen("member", "w1");

	gzwrite(writer, data, (unsigned)size);
	gzclose(writer);
	assert_ok(ps_file_load("member", &member, &error));
	ps_put(stored, member.data, member.size);
	ps_buffer_free(&member);
}

static void (*const compressors[])(struct ps_buffer *, const void *, size_t) = { put_gzip,
	                                                                         put_zstd };

/* Sizes around the reader's 64 KiB, where the end of a member and of a buffer coincide. */
static void
joined_members_and_frames_are_read_whole(void **state)
{
	static const size_t sizes[] = { 0, 1, 65535, 65536, 0, 131072, 65537, 300000 };
	struct ps_buffer text = { 0 }, stored = { 0 }, plain = { 0 };
	uint64_t seed = 1;

	(void)state;
	for (size_t kind = 0; kind < PS_COUNT(compressors); kind++) {
		text.size = stored.size = 0;
		for (size_t i = 0; i < PS_COUNT(sizes); i++) {
			for (size_t n = 0; n <= sizes[i]; n++)
				ps_put_u8(&text,
				          (uint8_t)('0' + (i % 2 ? ps_random(&seed) % 10 : 0)));
			text.size--;
			compressors[kind](&stored, text.data + text.size - sizes[i], sizes[i]);
			assert_ok(read_back(ps_buffer_bytes(&stored), &plain, seed));
			assert_int_equal(plain.size, text.size);
			assert_memory_equal(plain.data, text.data, text.size);
		}
	}
	ps_buffer_free(&text);
	ps_buffer_free(&stored);
	ps_buffer_free(&plain);
}

static void
compressed_data_cut_anywhere_or_followed_by_junk_is_an_error(void **state)
{
	struct ps_buffer stored = { 0 }, plain = { 0 };

	(void)state;
	for (size_t kind = 0; kind < PS_COUNT(compressors); kind++) {
		size_t first;

		stored.size = 0;
		compressors[kind](&stored, "1 1:1\n", 6);
		first = stored.size;
		compressors[kind](&stored, "0 2:1\n", 6);
		for (size_t size = 4; size < stored.size; size++)
			if (size != first)
				assert_fails(read_back(ps_bytes_of(stored.data, size), &plain, 1),
				             "truncated");
		ps_put(&stored, "1 3:1\n", 6);
		assert_fails(read_back(ps_buffer_bytes(&stored), &plain, 1), "damaged");
	}
	ps_buffer_free(&stored);
	ps_buffer_free(&plain);
}

/* A member with every optional part of a header. */
static size_t
make_full_member(unsigned char *member, size_t room, const char *text)
{
	gz_header header = { .extra = (Bytef *)"ab\2\0cd",
		             .extra_len = 6,
		             .name = (Bytef *)"name",
		             .comment = (Bytef *)"comment",
		             .hcrc = true };
	z_stream z = { .next_in = (Bytef *)text,
		       .avail_in = (uInt)strlen(text),
		       .next_out = member,
		       .avail_out = (uInt)room };

	deflateInit2(&z, 6, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
	deflateSetHeader(&z, &header);
	assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
	deflateEnd(&z);
	return z.total_out;
}

/* Return what the codec last did, and leave a NUL behind the text. */
static int
inflate_in_pieces(struct ps_bytes stored, size_t piece, char *text, size_t room)
{
	void *state = ps_gzip_codec.create();
	struct ps_bytes in = ps_bytes_of(stored.data, 0);
	int status = 0;

	while (status >= 0 && in.at < stored.size) {
		size_t size = room - 1;

		if (in.at == in.size)
			in.size = PS_MIN(in.size + piece, stored.size);
		status = ps_gzip_codec.inflate(state, &in, text, &size, &error);
		text += status < 0 ? 0 : size;
		room -= status < 0 ? 0 : size;
	}
	*text = '\0';
	ps_gzip_codec.destroy(state);
	return status;
}

static void
gzip_may_come_in_any_pieces_and_each_flipped_bit_is_noticed(void **state)
{
	unsigned char stored[256];
	size_t first = make_full_member(stored, 128, "1 1:1 2:1 1:1 2:1\n");
	size_t size = first + make_full_member(stored + first, 128, "0 3:1\n");
	const char *whole = "1 1:1 2:1 1:1 2:1\n0 3:1\n";
	char text[4096];

	(void)state;
	for (size_t piece = 1; piece <= size; piece++) {
		assert_int_equal(
		    inflate_in_pieces(ps_bytes_of(stored, size), piece, text, sizeof text), 1);
		assert_string_equal(text, whole);
	}
	for (size_t bit = 0; bit < 8 * size; bit++) {
		/* The last byte before a trailer has bits to spare. */
		bool may_be_spare = bit / 8 == first - 9 || bit / 8 == size - 9;

		stored[bit / 8] ^= 1 << bit % 8;
		if (inflate_in_pieces(ps_bytes_of(stored, size), 1 + bit % 50, text, sizeof text) ==
		    1)
			assert_true(may_be_spare && strcmp(text, whole) == 0);
		stored[bit / 8] ^= 1 << bit % 8;
	}
}

#define BYTES(text)                                                                                \
	{                                                                                          \
		(const unsigned char *)(text), sizeof(text) - 1, 0, false                          \
	}

static void
layers_padding_and_skipped_frames_are_seen_through(void **state)
{
	struct ps_buffer inner = { 0 }, stored = { 0 }, plain = { 0 };

	(void)state;
	ps_put(&inner, "\x50\x2a\x4d\x18\x02\0\0\0ab", 10);
	put_zstd(&inner, "1 1:1\n", 6);
	put_gzip(&stored, inner.data, inner.size);
	ps_put(&stored, "\0\0\0", 3);
	assert_ok(read_back(ps_buffer_bytes(&stored), &plain, 1));
	assert_int_equal(plain.size, 6);
	assert_memory_equal(plain.data, "1 1:1\n", 6);
	assert_fails(read_back((struct ps_bytes)BYTES("\x28\xb5\x2f\xfd\0\xa0\0\0\0"), &plain, 1),
	             "zstd -dc --long=31");
	ps_buffer_free(&inner);
	ps_buffer_free(&stored);
	ps_buffer_free(&plain);
}

static void
other_binary_formats_are_named_even_inside_gzip(void **state)
{
	static const struct {
		struct ps_bytes start;
		const char *words;
	} files[] = {
		{ BYTES("PARE\x15\x04\x15\x30"), "this is encrypted Parquet; decrypt" },
		{ BYTES("ORC\n\x0b\n\x03\0\0\0\x12"), "this is ORC" },
		{ BYTES("Obj\x01\x04\x14"
		        "avro.codec"),
		  "this is Avro" },
		{ BYTES("SEQ\x06\x19org.apache"), "SequenceFile; pipe it in from hadoop fs -text" },
		{ BYTES("\x89HDF\r\n\x1a\n\0"), "HDF5" },
		{ BYTES("\x93NUMPY\x01\0"), "NumPy array" },
		{ BYTES("PK\x03\x04\x14\0xl/workbook.xml"), "Excel workbook" },
		{ BYTES("PK\x03\x04\x14\0train.csv"), "unzip -p" },
		{ BYTES("<!DOCTYPE html>\n<p>a,b"), "the raw file" },
		{ BYTES("version https://git-lfs.example/spec/v1\n"), "git lfs pull" },
		{ BYTES("BZh91AY&SY\x17\0"), "bzip2 -dc" },
		{ BYTES("\xfd"
		        "7zXZ\0\0"),
		  "xz -dc" },
		{ BYTES("\x04\x22\x4d\x18\x64"), "lz4 -dc" },
		{ BYTES("\xff\x06\0\0sNaPpY"), "Snappy data" },
		{ BYTES("\0\0\x01\x2c\0\0\0\x16\xac\x02\x14"), "Hadoop's Snappy data" },
	};
	struct ps_buffer stored = { 0 }, plain = { 0 };

	(void)state;
	for (size_t i = 0; i < PS_COUNT(files); i++) {
		assert_fails(read_back(files[i].start, &plain, 1), files[i].words);
		stored.size = 0;
		put_gzip(&stored, files[i].start.data, files[i].start.size);
		assert_fails(read_back(ps_buffer_bytes(&stored), &plain, 1), files[i].words);
	}
	ps_buffer_free(&stored);
	ps_buffer_free(&plain);
}

static void
what_only_looks_like_them_is_read(void **state)
{
	static const struct ps_bytes files[] = {
		BYTES("PAR1,PAR2,y\n1,2,0\n"),
		BYTES("ORCID\ty\r\n7\t1\r\n\x1a"),
		BYTES("SEQ\x01"
		      "a\x02"
		      "b\x01\\N\n"),
		BYTES("Obj\x01"
		      "3\n"),
		BYTES("BZh;y\n"),
		BYTES("P"),
		BYTES("X\n1\n"),
		BYTES("\xff\xfey\0,\0a\0\n\0"),
		BYTES("\xfe\xff\0y\0,\0a\0\n"),
		BYTES("\0y\0,\0a\0\n\0"
		      "1\0,\0"
		      "2\0\n"),
		BYTES("\0\0\x08\x03\0\0\0\x01\0\0\0\x01\0\0\0\x01\xff"),
		BYTES("\0\0\x08\x01\0\0\0\x03\x05\0\x04"),
		BYTES("\x89PSR\r\n\x1a\n\x01\0"),
		BYTES("\x89PSM\r\n\x1a\n\x01\0"),
	};
	struct ps_buffer plain = { 0 };

	(void)state;
	for (size_t i = 0; i < PS_COUNT(files); i++) {
		assert_ok(read_back(files[i], &plain, 1));
		assert_int_equal(plain.size, files[i].size);
	}
	ps_buffer_free(&plain);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(output_replaces_only_on_commit),
		scratch_test(output_failures_name_the_path),
		cmocka_unit_test(gzip_may_come_in_any_pieces_and_each_flipped_bit_is_noticed),
		cmocka_unit_test(an_open_gzip_pipe_is_peeked_read_and_closed),
		scratch_test(joined_members_and_frames_are_read_whole),
		scratch_test(compressed_data_cut_anywhere_or_followed_by_junk_is_an_error),
		scratch_test(layers_padding_and_skipped_frames_are_seen_through),
		scratch_test(other_binary_formats_are_named_even_inside_gzip),
		scratch_test(what_only_looks_like_them_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
