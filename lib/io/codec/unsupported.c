/* Binary formats that are given by mistake. */
#include "io/codec/codec.h"

#include <fnmatch.h>

#include "base/util.h"

#define MAGIC(text) .magic = (text), .size = sizeof(text) - 1
#define USE_PANDAS(call)                                                                           \
	"convert it with python3 -c 'import pandas; pandas." call                                  \
	".to_csv(\"out.csv\", index=False)'"
#define USE_HADOOP "pipe it in from hadoop fs -text FILE"
#define USE_RAW_FILE "download the raw file, not the page that shows it"
#define SAVE_AS_CSV "save the sheet as CSV, or run soffice --headless --convert-to csv FILE"

/* A file is in a format if all that the row gives is true of it. */
struct format {
	const char *what, *advice;
	const char *magic;
	size_t size, offset;
	const char *pattern;  /* for its name */
	const char *contains; /* anywhere in its head */
	bool (*test)(struct ps_bytes head);
};

/* A header may well start with PAR1, ORC or SEQ.  Hive separates with the bytes 1 to 3. */
static bool
is_binary(struct ps_bytes head)
{
	for (size_t i = 0; i < PS_MIN(head.size, PS_SNIFF_SIZE); i++) {
		unsigned char byte = head.data[i];

		if (byte == 0 || (byte > 3 && byte < '\t') || (byte > '\r' && byte < 0x1a))
			return true;
	}
	return false;
}

bool
ps_is_parquet(struct ps_bytes head)
{
	size_t size = sizeof PS_PARQUET_MAGIC - 1;

	return head.size >= size && memcmp(head.data, PS_PARQUET_MAGIC, size) == 0 &&
	       is_binary(head);
}

/* Hadoop's Snappy has no magic: a block's two sizes, big-endian, then the first as a varint. */
static bool
is_snappy_block(struct ps_bytes head)
{
	uint64_t plain = __builtin_bswap32(ps_get_u32(&head));
	uint64_t packed = __builtin_bswap32(ps_get_u32(&head)), again = 0;

	for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 35; shift += 7) {
		byte = ps_get_u8(&head);
		again |= (uint64_t)(byte & 0x7f) << shift;
	}
	return !head.failed && plain > 0 && again == plain && packed <= 32 + plain + plain / 6;
}

/* The first match wins. */
static const struct format formats[] = {
	{ "encrypted Parquet", "decrypt it first", MAGIC("PARE"), .test = is_binary },
	{ "ORC", USE_PANDAS("read_orc(\"FILE\")"), MAGIC("ORC"), .test = is_binary },
	{ "Arrow or Feather", USE_PANDAS("read_feather(\"FILE\")"), MAGIC("ARROW1\0\0") },
	{ "an Arrow stream", "load it with pyarrow.ipc.open_stream and write CSV",
	  MAGIC("\xff\xff\xff\xff") },
	{ "Avro", "pipe it in from avro cat --format csv --header FILE", MAGIC("Obj\x01"),
	  .test = is_binary },
	{ "a Hadoop SequenceFile", USE_HADOOP, MAGIC("SEQ"), .test = is_binary },
	{ "a Hive RCFile", "pipe it in from hive --rcfilecat FILE", MAGIC("RCF\x01"),
	  .test = is_binary },
	{ "HDF5", USE_PANDAS("read_hdf(\"FILE\")"), MAGIC("\x89HDF\r\n\x1a\n") },
	{ "a NumPy array",
	  "convert it with python3 -c 'import numpy; "
	  "numpy.savetxt(\"out.csv\", numpy.load(\"FILE\"), delimiter=\",\")'",
	  MAGIC("\x93NUMPY") },
	{ "a Python pickle", "load it in Python and write CSV", MAGIC("\x80\x04\x95") },
	{ "a Python pickle", "load it in Python and write CSV", MAGIC("\x80\x05\x95") },
	{ "a MATLAB file", "load it in MATLAB or Octave and use csvwrite", MAGIC("MATLAB "),
	  .contains = "MAT-file", .test = is_binary },
	{ "R data", "load it in R and use write.csv", MAGIC("X\n\0\0\0") },
	{ "R data", "load it in R and use write.csv", MAGIC("RDX"), .test = is_binary },
	{ "an SQLite database", "pipe it in from sqlite3 -csv -header FILE 'SELECT * FROM ...'",
	  MAGIC("SQLite format 3\0") },
	{ "an Excel workbook", SAVE_AS_CSV, MAGIC("PK\x03\x04"), .contains = "xl/w" },
	{ "an Excel workbook", SAVE_AS_CSV, MAGIC("PK\x03\x04"), .pattern = "*.xlsx" },
	{ "an Office document", SAVE_AS_CSV, MAGIC("PK\x03\x04"),
	  .contains = "[Content_Types].xml" },
	{ "an Office document", SAVE_AS_CSV, MAGIC("\xd0\xcf\x11\xe0") },
	{ "an OpenDocument file", SAVE_AS_CSV, MAGIC("PK\x03\x04"), .contains = "opendocument" },
	{ "a NumPy archive", "write one of its arrays as CSV with numpy.savetxt",
	  MAGIC("PK\x03\x04"), .contains = ".npy" },
	{ "a zip archive", "pipe it in from unzip -p FILE", MAGIC("PK\x03\x04") },
	{ "a 7-Zip archive", "pipe it in from 7z x -so FILE", MAGIC("7z\xbc\xaf\x27\x1c") },
	{ "a RAR archive", "pipe it in from unrar p -inul FILE", MAGIC("Rar!\x1a\x07") },
	{ "a tar archive", "unpack it, or pipe it in from tar -xOf FILE", MAGIC("ustar"),
	  .offset = 257, .test = is_binary },
	{ "bzip2 data", "pipe it through bzip2 -dc", MAGIC("BZh"), .test = is_binary },
	{ "xz data", "pipe it through xz -dc", MAGIC("\xfd\x37zXZ\0") },
	{ "LZMA data", "pipe it through xz -dc", MAGIC("\x5d\0\0") },
	{ "LZ4 data", "pipe it through lz4 -dc", MAGIC("\x04\x22\x4d\x18") },
	{ "LZ4 data", "pipe it through lz4 -dc", MAGIC("\x02\x21\x4c\x18") },
	{ "LZO data", "pipe it through lzop -dc", MAGIC("\x89LZO\0") },
	{ "the output of compress", "pipe it through gzip -dc", MAGIC("\x1f\x9d") },
	{ "Snappy data", "convert it with snzip -d, or Python's snappy.stream_decompress",
	  MAGIC("\xff\x06\0\0sNaPpY") },
	{ "Snappy data from Java", "pipe it through snzip -dc", MAGIC("\x82SNAPPY\0") },
	{ "Hadoop's LZ4 data", USE_HADOOP, MAGIC("\0"), .pattern = "*.lz4" },
	{ "Hadoop's Snappy data", USE_HADOOP, MAGIC("\0"), .pattern = "*.snappy" },
	{ "Hadoop's Snappy data", USE_HADOOP, MAGIC("\0"), .test = is_snappy_block },
	{ "zlib data", "pipe it through pigz -dz", MAGIC("\x78\x9c"), .test = is_binary },
	{ "a web page", USE_RAW_FILE, MAGIC("<!DOCTYPE html") },
	{ "a web page", USE_RAW_FILE, MAGIC("<!doctype html") },
	{ "a Git LFS pointer", "fetch the file itself with git lfs pull",
	  MAGIC("version https://git-lfs") },
	{ "a PDF document", "export its table as CSV", MAGIC("%PDF-1.") },
	{ "a PNG image", "images are read from IDX files", MAGIC("\x89PNG") },
	{ "a JPEG image", "images are read from IDX files", MAGIC("\xff\xd8\xff") },
};

bool
ps_unsupported_needs_more(struct ps_bytes head)
{
	for (const struct format *f = formats; f < formats + PS_COUNT(formats); f++)
		if (f->offset == 0 && head.size < (f->test ? PS_SNIFF_SIZE : f->size) &&
		    memcmp(head.data, f->magic, PS_MIN(head.size, f->size)) == 0)
			return true;
	return false;
}

static bool
matches(const struct format *f, const char *name, struct ps_bytes head)
{
	return head.size >= f->offset + f->size &&
	       memcmp(head.data + f->offset, f->magic, f->size) == 0 &&
	       (!f->pattern || fnmatch(f->pattern, name, 0) == 0) &&
	       (!f->contains || memmem(head.data, head.size, f->contains, strlen(f->contains))) &&
	       (!f->test || f->test(head));
}

int
ps_unsupported_check(const char *name, struct ps_bytes head, struct ps_error *err)
{
	for (const struct format *f = formats; f < formats + PS_COUNT(formats); f++)
		if (matches(f, name, head))
			return ps_fail(err, "%s: byte 0: this is %s; %s", name, f->what, f->advice);
	return 0;
}
