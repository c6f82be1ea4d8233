/* It holds the share of the file that it is, a byte for each place that says whether it was read,
 * the rows, and a line's padding.  A row has the place and the text of each cell. */
#include "data/parquet/excerpt.h"

void
ps_excerpt_start(struct ps_buffer *excerpt, const struct ps_parquet_file *f, double share)
{
	unsigned char *head = ps_buffer_zeros(excerpt, sizeof share + f->map.own.count);

	if (!head)
		return;
	memcpy(head, &share, sizeof share);
	for (size_t i = 0; i < f->used_count; i++)
		head[sizeof share + f->used[i]] = true;
}

void
ps_excerpt_add(struct ps_buffer *excerpt, const struct ps_parquet_file *f,
               const struct ps_table_row *row)
{
	size_t start = excerpt->size;

	ps_put_u32(excerpt, 0);
	for (size_t i = 0; i < f->used_count; i++) {
		struct ps_str cell = row->cells[f->used[i]];

		ps_put_u16(excerpt, (uint16_t)f->used[i]);
		ps_put_blob(excerpt, cell.text, ps_str_size(cell));
	}
	excerpt->failed |= excerpt->size > INT32_MAX;
	if (!excerpt->failed)
		ps_patch_u32(excerpt, start, (uint32_t)(excerpt->size - start - sizeof(uint32_t)));
}

void
ps_excerpt_finish(struct ps_buffer *excerpt)
{
	ps_put_line_padding(excerpt);
	excerpt->size -= excerpt->failed ? 0 : PS_LINE_PADDING;
}

bool
ps_excerpt_open(const struct ps_buffer *excerpt, const struct ps_parquet_file *f, double *share,
                struct ps_bytes *rows)
{
	struct ps_bytes in = ps_buffer_bytes(excerpt);
	double own = ps_get_f64(&in);
	const bool *was_read = ps_get_array(&in, f->map.own.count, 1);

	for (size_t i = 0; was_read && i < f->used_count; i++)
		in.failed |= !was_read[f->used[i]];
	if (in.failed || excerpt->failed)
		return false;
	*share = own;
	*rows = in;
	return true;
}

void
ps_excerpt_get(struct ps_str row, struct ps_str *cells)
{
	for (struct ps_bytes in = ps_bytes_of(row.text, ps_str_size(row)); in.at < in.size;) {
		struct ps_str *cell = &cells[ps_get_u16(&in)];
		struct ps_bytes text = ps_get_blob(&in);

		*cell =
		    (struct ps_str){ (const char *)text.data, (const char *)text.data + text.size };
	}
}
