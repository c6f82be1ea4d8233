/* It holds the share of the file that it is, a byte for each place that says whether it was read,
 * the rows, and a line's padding.  A row has the place and the text of each cell. */
#include "data/parquet/sample-cache.h"

void
ps_sample_cache_start(struct ps_buffer *cache, const struct ps_parquet_file *f, double share)
{
	unsigned char *head = ps_buffer_zeros(cache, sizeof share + f->map.own.count);

	if (!head)
		return;
	memcpy(head, &share, sizeof share);
	for (size_t i = 0; i < f->used_count; i++)
		head[sizeof share + f->used[i]] = true;
}

void
ps_sample_cache_add(struct ps_buffer *cache, const struct ps_parquet_file *f,
                    const struct ps_table_row *row)
{
	size_t start = cache->size;

	ps_put_u32(cache, 0);
	for (size_t i = 0; i < f->used_count; i++) {
		struct ps_str cell = row->cells[f->used[i]];

		ps_put_u16(cache, (uint16_t)f->used[i]);
		ps_put_blob(cache, cell.text, ps_str_size(cell));
	}
	cache->failed |= cache->size > INT32_MAX;
	if (!cache->failed)
		ps_patch_u32(cache, start, (uint32_t)(cache->size - start - sizeof(uint32_t)));
}

void
ps_sample_cache_finish(struct ps_buffer *cache)
{
	ps_put_line_padding(cache);
	cache->size -= cache->failed ? 0 : PS_LINE_PADDING;
}

bool
ps_sample_cache_open(const struct ps_buffer *cache, const struct ps_parquet_file *f, double *share,
                     struct ps_bytes *rows)
{
	struct ps_bytes in = ps_buffer_bytes(cache);
	double own = ps_get_f64(&in);
	const bool *was_read = ps_get_array(&in, f->map.own.count, 1);

	for (size_t i = 0; was_read && i < f->used_count; i++)
		in.failed |= !was_read[f->used[i]];
	if (in.failed || cache->failed)
		return false;
	*share = own;
	*rows = in;
	return true;
}

void
ps_sample_cache_get(struct ps_str row, struct ps_str *cells)
{
	for (struct ps_bytes in = ps_bytes_of(row.text, ps_str_size(row)); in.at < in.size;) {
		struct ps_str *cell = &cells[ps_get_u16(&in)];
		struct ps_bytes text = ps_get_blob(&in);

		*cell =
		    (struct ps_str){ (const char *)text.data, (const char *)text.data + text.size };
	}
}
