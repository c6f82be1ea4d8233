/* Apache Arrow's reader of Parquet, behind its C stream interface.  No exception leaves here. */
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <mutex>

#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/vendored/datetime/tz.h>
#include <parquet/arrow/reader.h>

extern "C" {
#include "data/parquet/plugin.h"
}

using arrow::Result;
using arrow::Status;

struct ps_parquet_reader {
	/* The second gives strings as indices into a dictionary. */
	std::unique_ptr<parquet::arrow::FileReader> plain, indexed;
	std::shared_ptr<parquet::FileMetaData> metadata;
	std::vector<int64_t> group_rows;
	std::mutex opening;
};

namespace
{

/* Arrow copies a dictionary into every batch, so a larger one costs more than it saves. */
constexpr int64_t DICTIONARY_BYTES_PER_ROW = 16, MAX_DICTIONARY_BYTES = 512 << 10;
constexpr size_t FULL_BUFFERS = 64, MIN_BUFFER_SIZE = 4096; /* more columns share their memory */
constexpr int64_t TRAILER_SIZE = 8; /* the footer's length and the magic number */

template <typename Call>
Status
guard(Call call)
{
	try {
		return call();
	} catch (const std::exception &e) {
		return Status::Invalid(e.what());
	}
}

int
report(const Status &status, ps_error *err)
{
	if (status.ok())
		return 0;
	err->kind = PS_ERROR_FAILURE;
	std::snprintf(err->text, sizeof err->text, "%s", status.message().c_str());
	return -1;
}

class SourceFile : public arrow::io::RandomAccessFile
{
      public:
	explicit SourceFile(ps_parquet_source source) : source(source)
	{
	}

	using RandomAccessFile::ReadAt;

	Result<int64_t>
	ReadAt(int64_t offset, int64_t size, void *data) override
	{
		ps_error error;

		if (offset < 0 || size < 0 || uint64_t(offset) > source.size)
			return Status::IOError("a place lies outside the file");
		size = std::min<int64_t>(size, int64_t(source.size) - offset);
		if (source.read_at(source.context, data, size, offset, &error) < 0)
			return Status::IOError(error.text);
		return size;
	}

	Result<std::shared_ptr<arrow::Buffer>>
	ReadAt(int64_t offset, int64_t size) override
	{
		ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
		                      arrow::AllocateBuffer(size, arrow::system_memory_pool()));
		ARROW_ASSIGN_OR_RAISE(size, ReadAt(offset, size, buffer->mutable_data()));
		return arrow::SliceBuffer(buffer, 0, size);
	}

	/* The reader of Parquet asks for nothing else. */
	/* clang-format off */
	Result<int64_t> GetSize() override { return int64_t(source.size); }
	Status Close() override { return Status::OK(); }
	bool closed() const override { return false; }
	Status Seek(int64_t) override { return unused(); }
	Result<int64_t> Tell() const override { return unused(); }
	Result<int64_t> Read(int64_t, void *) override { return unused(); }
	Result<std::shared_ptr<arrow::Buffer>> Read(int64_t) override { return unused(); }

      private:
	static Status unused() { return Status::NotImplemented("sequential reading"); }
	/* clang-format on */

	ps_parquet_source source;
};

/* A damaged file can give arrays whose parts do not fit together. */
class CheckedReader : public arrow::RecordBatchReader
{
      public:
	explicit CheckedReader(std::unique_ptr<RecordBatchReader> reader)
	    : reader(std::move(reader))
	{
	}

	std::shared_ptr<arrow::Schema>
	schema() const override
	{
		return reader->schema();
	}

	Status
	ReadNext(std::shared_ptr<arrow::RecordBatch> *batch) override
	{
		return guard([&] {
			ARROW_RETURN_NOT_OK(reader->ReadNext(batch));
			return *batch ? (*batch)->Validate() : Status::OK();
		});
	}

      private:
	std::unique_ptr<RecordBatchReader> reader;
};

Result<std::unique_ptr<parquet::arrow::FileReader>>
make_reader(ps_parquet_source source, const std::shared_ptr<parquet::FileMetaData> &metadata,
            bool is_indexed)
{
	parquet::ReaderProperties properties(arrow::system_memory_pool());
	parquet::ArrowReaderProperties arrow_properties(false);
	parquet::arrow::FileReaderBuilder builder;

	properties.enable_buffered_stream();
	properties.set_buffer_size(
	    std::clamp(source.buffer_size * FULL_BUFFERS / (metadata->num_columns() + 1),
	               MIN_BUFFER_SIZE, source.buffer_size));
	properties.set_page_checksum_verification(true);
	arrow_properties.set_pre_buffer(false);
	/* In nanoseconds, Spark's timestamps would overflow after the year 2262. */
	arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
	for (int leaf = 0; is_indexed && leaf < metadata->num_columns(); leaf++)
		arrow_properties.set_read_dictionary(leaf, true);
	ARROW_RETURN_NOT_OK(
	    builder.Open(std::make_shared<SourceFile>(source), properties, metadata));
	return builder.memory_pool(arrow::system_memory_pool())
	    ->properties(arrow_properties)
	    ->Build();
}

/* Of the last row group; the end of the magic number if there is none. */
int64_t
end_of_columns(const parquet::FileMetaData &metadata)
{
	int64_t end = 4;

	for (int leaf = 0; metadata.num_row_groups() > 0 && leaf < metadata.num_columns(); leaf++) {
		auto group = metadata.RowGroup(metadata.num_row_groups() - 1);
		auto chunk = group->ColumnChunk(leaf);
		uint64_t start = chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0
		                     ? chunk->dictionary_page_offset()
		                     : chunk->data_page_offset();

		end = std::max(end, int64_t(start + chunk->total_compressed_size()));
	}
	return end;
}

Status
read_footer(ps_parquet_reader &r, ps_parquet_source source, ps_parquet_footer *footer)
{
	std::shared_ptr<arrow::Schema> schema;

	r.metadata = parquet::ReadMetaData(std::make_shared<SourceFile>(source));
	ARROW_ASSIGN_OR_RAISE(r.plain, make_reader(source, r.metadata, false));
	ARROW_ASSIGN_OR_RAISE(r.indexed, make_reader(source, r.metadata, true));
	for (int i = 0; i < r.metadata->num_row_groups(); i++)
		r.group_rows.push_back(r.metadata->RowGroup(i)->num_rows());
	footer->group_rows = r.group_rows.data();
	footer->group_count = r.group_rows.size();
	footer->unused_bytes =
	    std::max<int64_t>(0, int64_t(source.size) - TRAILER_SIZE - r.metadata->size() -
	                             end_of_columns(*r.metadata));
	ARROW_RETURN_NOT_OK(r.plain->GetSchema(&schema));
	return arrow::ExportSchema(*schema, &footer->schema);
}

int
open_reader(ps_parquet_reader **out, ps_parquet_source source, ps_parquet_footer *footer,
            ps_error *err)
{
	return report(guard([&] {
		              auto reader = std::make_unique<ps_parquet_reader>();

		              ARROW_RETURN_NOT_OK(read_footer(*reader, source, footer));
		              *out = reader.release();
		              return Status::OK();
	              }),
	              err);
}

/* Whether all its pages use one small dictionary.  Else Arrow would hash the values itself. */
bool
has_small_dictionary(const parquet::ColumnChunkMetaData &chunk, int64_t rows)
{
	const auto &pages = chunk.encoding_stats();

	return chunk.has_dictionary_page() && !pages.empty() &&
	       uint64_t(chunk.data_page_offset()) - chunk.dictionary_page_offset() <=
	           uint64_t(std::min(DICTIONARY_BYTES_PER_ROW * rows, MAX_DICTIONARY_BYTES)) &&
	       std::all_of(pages.begin(), pages.end(), [](const parquet::PageEncodingStats &page) {
		       return page.page_type == parquet::PageType::DICTIONARY_PAGE ||
		              page.encoding == parquet::Encoding::RLE_DICTIONARY ||
		              page.encoding == parquet::Encoding::PLAIN_DICTIONARY;
	       });
}

int
read_column(ps_parquet_reader *r, int group, int leaf, int64_t rows, ArrowArrayStream *out,
            ps_error *err)
{
	auto export_stream = [&] {
		std::lock_guard<std::mutex> lock(r->opening);
		auto metadata = r->metadata->RowGroup(group);
		auto &reader = has_small_dictionary(*metadata->ColumnChunk(leaf), rows) ? r->indexed
		                                                                        : r->plain;

		ARROW_ASSIGN_OR_RAISE(auto batches,
		                      reader->GetRecordBatchReader({ group }, { leaf }));
		return arrow::ExportRecordBatchReader(
		    std::make_shared<CheckedReader>(std::move(batches)), out);
	};

	return report(guard(export_stream), err);
}

void
set_batch_rows(ps_parquet_reader *r, int64_t rows)
{
	r->plain->set_batch_size(rows);
	r->indexed->set_batch_size(rows);
}

void
close_reader(ps_parquet_reader *reader)
{
	delete reader;
}

size_t
format_double(char *text, double value)
{
	return std::to_chars(text, text + 32, value).ptr - text;
}

int
find_span(const char *zone, int64_t moment, ps_zone_span *span)
{
	namespace date = arrow_vendored::date;

	try {
		auto info = date::locate_zone(zone)->get_info(
		    date::sys_seconds(std::chrono::seconds(moment)));

		*span = { info.begin.time_since_epoch().count(),
			  info.end.time_since_epoch().count(), info.offset.count() };
		return 0;
	} catch (const std::exception &) {
		return -1;
	}
}

} // namespace

extern "C" __attribute__((visibility("default"))) const ps_parquet_plugin PS_PARQUET_SYMBOL = {
	open_reader, read_column, set_batch_rows, close_reader, { format_double, find_span }
};
