#include "data/parquet/file.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/plugin.h"
#include "base/util.h"

#include "io/codec/codec.h"

#define NAME_OF(symbol) #symbol
#define SYMBOL_NAME(symbol) NAME_OF(symbol)
#define PANDAS_INDEX "__index_level_"

enum {
	BUFFER_SIZE = 64 << 10,
	REMOTE_BUFFER_SIZE = 4 << 20, /* since each read is a request */
	MAGIC_SIZE = sizeof PS_PARQUET_MAGIC - 1,
	MAX_SEARCH = 4 << 20
};

/* Whoever reports the failure names the file. */
static int
read_at(void *file, void *data, size_t size, uint64_t offset, struct ps_error *err)
{
	struct ps_stream *stream = ((struct ps_parquet_file *)file)->stream;
	const char *cause;

	if (size == 0 || ps_stream_read_at(stream, data, size, offset, err) == 0)
		return 0;
	if ((cause = ps_skip_prefix(ps_skip_prefix(err->text, ps_stream_name(stream)), ": ")))
		PS_SET_TEXT(err->text, cause);
	return -1;
}

int
ps_parquet_use_stream(struct ps_parquet_file *f, struct ps_stream *stream, struct ps_error *err)
{
	int64_t size = ps_stream_measure(stream, err);

	f->stream = stream;
	f->size = (uint64_t)size;
	return size < 0 ? -1 : 0;
}

/* The footer of the last file would lead to the bytes of the first.  It leaves as many bytes unused
 * as came before its own file, and a few more for its indexes. */
static int
refuse_joined_files(struct ps_parquet_file *f, uint64_t unused, struct ps_error *err)
{
	uint64_t end = PS_MIN(unused + MAGIC_SIZE, f->size);
	size_t size = PS_MIN(end, MAX_SEARCH);
	char *bytes = malloc(size + 1);
	int status = bytes ? read_at(f, bytes, size, end - size, err) : ps_fail_memory(err);

	if (status == 0 &&
	    memmem(bytes, size, PS_PARQUET_MAGIC PS_PARQUET_MAGIC, 2 * (size_t)MAGIC_SIZE))
		status = ps_fail(
		    err, "Parquet files cannot be joined by cat; name them, or their directory");
	free(bytes);
	return status;
}

static int
add_groups(struct ps_parquet_file *f, const struct ps_parquet_footer *footer, struct ps_error *err)
{
	f->group_rows = footer->group_rows;
	f->group_count = footer->group_count;
	if (!(f->starts = calloc(f->group_count + 1, sizeof *f->starts)))
		return ps_fail_memory(err);
	for (size_t i = 0; i < f->group_count; i++) {
		if (f->group_rows[i] < 0 || f->group_rows[i] > INT32_MAX)
			return ps_fail(
			    err, "damaged: row group %zu has an impossible number of rows", i + 1);
		f->starts[i + 1] = f->starts[i] + f->group_rows[i];
	}
	return footer->unused_bytes ? refuse_joined_files(f, footer->unused_bytes, err) : 0;
}

/* A data frame's index has no name, as in CSV, and so is left out. */
static int
add_column(void *file, struct ps_str name, const struct ps_arrow_column *column,
           struct ps_error *err)
{
	struct ps_parquet_file *f = file;
	struct ps_schema *own = &f->map.own;
	struct ps_buffer room = { 0 };
	int status;

	if (PS_RESERVE(f->columns, f->column_room, own->count + 1) < 0)
		return ps_fail_memory(err);
	f->columns[own->count] = *column;
	if (ps_starts_with(name, PANDAS_INDEX))
		name.end = name.text;
	if ((status = ps_clean_line(&name, own->is_v1, &room, err)) < 0)
		ps_error_place(err, "the name of column %zu", own->count + 1);
	name = ps_trim(name);
	if (status == 0)
		status = ps_schema_add(own, name, name.text == name.end ? PS_IGNORED : 0,
		                       (uint32_t)own->count + 1, err);
	ps_buffer_free(&room);
	return status;
}

static int
refuse_footer(struct ps_parquet_file *f, struct ps_error *err)
{
	struct ps_error ignored;
	char last[MAGIC_SIZE];

	if (read_at(f, last, MAGIC_SIZE, f->size - MAGIC_SIZE, &ignored) == 0 &&
	    memcmp(last, PS_PARQUET_MAGIC, MAGIC_SIZE) != 0)
		return ps_fail(err, "truncated: this Parquet file ends before its footer does");
	return ps_fail_at(err, "cannot read this Parquet file's footer");
}

static int
read_footer(struct ps_parquet_file *f, const struct ps_parser *p, struct ps_error *err)
{
	bool reads_ahead = ps_stream_is_remote(f->stream) && !p->split.stretches;
	struct ps_parquet_source source = { read_at, f, f->size,
		                            reads_ahead ? REMOTE_BUFFER_SIZE : BUFFER_SIZE };
	struct ps_parquet_footer footer = { 0 };
	int status;

	if (f->plugin->open(&f->reader, source, &footer, err) < 0)
		return refuse_footer(f, err);
	status = add_groups(f, &footer, err) < 0
	             ? -1
	             : ps_arrow_visit_columns(&footer.schema, add_column, f, err);
	PS_ARROW_RELEASE(&footer.schema);
	return status;
}

static int
open_file(struct ps_parquet_file *f, const struct ps_parser *p, bool is_listing,
          struct ps_error *err)
{
	f->map.own.has_header = true;
	f->map.own.is_v1 = p->schema && p->schema->is_v1;
	if (read_footer(f, p, err) < 0 ||
	    ps_hive_add_columns(&f->hive, &f->map.own, p, is_listing, err) < 0)
		return -1;
	return ps_schema_index(&f->map.own, err);
}

int
ps_parquet_open(struct ps_parquet_file **out, const struct ps_parser *p, bool is_listing,
                struct ps_error *err)
{
	const char *name = ps_stream_name(p->lines.stream);
	struct ps_parquet_file *f = *out = calloc(1, sizeof *f);

	if (!f)
		return ps_fail_memory(err);
	if (!(f->plugin = ps_plugin_symbol("libps-parquet.so", SYMBOL_NAME(PS_PARQUET_SYMBOL))))
		return ps_fail(err,
		               "%s: this is Parquet, which needs Apache Arrow: run \"make deps\", "
		               "which installs it "
		               "with pip's pyarrow, and then \"make\" again (%s)",
		               name, dlerror());
	if (ps_parquet_use_stream(f, p->lines.stream, err) < 0)
		return -1;
	return open_file(f, p, is_listing, err) < 0 ? ps_fail_at(err, "%s", name) : 0;
}

static bool
is_undecided(const struct ps_schema *s)
{
	for (size_t i = 0; i < s->count; i++)
		if (s->columns[i].is_undecided)
			return true;
	return false;
}

/* A sample that has no kinds to find wants only the order of days and months. */
static bool
is_used(const struct ps_parquet_file *f, const struct ps_parser *p, uint32_t place, bool wants_all)
{
	const struct ps_binding *b = &f->map.bindings[place];

	if (wants_all)
		return (b->kind != PS_IGNORED && (b->is_bound || !p->stats)) ||
		       f->map.id == place + 1;
	return (b->kind == PS_TIME || b->has_dates) &&
	       (place >= f->hive.first || ps_arrow_kind(&f->columns[place]) == PS_CATEGORY);
}

int
ps_parquet_match(struct ps_parquet_file *f, const struct ps_parser *p, struct ps_error *err)
{
	const struct ps_schema *own = &f->map.own;
	bool wants_all = !p->stats || !p->is_sampling || is_undecided(p->schema);

	f->map.may_lack_features = !p->options->is_new_data;
	if (ps_match_columns(&f->map, p, err) < 0)
		return -1;
	if (!(f->used = calloc(own->count + 1, sizeof *f->used)))
		return ps_fail_memory(err);
	for (uint32_t place = 0; place < own->count; place++) {
		const char *name = own->columns[place].name;

		if (!is_used(f, p, place, wants_all))
			continue;
		if (place < f->hive.first && f->columns[place].type == PS_ARROW_UNUSABLE)
			return ps_fail(err, "column \"%s\": %s cannot be used; give --ignore '%s'",
			               name, f->columns[place].why, name);
		f->used[f->used_count++] = place;
		f->read_count += place < f->hive.first;
	}
	return 0;
}

void
ps_parquet_close(struct ps_parquet_file *f)
{
	if (!f || f->shares-- > 0)
		return;
	if (f->reader)
		f->plugin->close(f->reader);
	free(f->starts);
	free(f->columns);
	free(f->used);
	ps_hive_free(&f->hive);
	ps_column_map_free(&f->map);
	free(f);
}
