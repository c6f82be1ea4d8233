/* zeros: say which items are not zero, and send only those.  Items are bits here, not numbers. */
#include "base/util.h"
#include "wire/filter/private.h"

/* So that each size of item gets a loop of its own. */
#define FOR_EACH_SIZE static inline __attribute__((always_inline))

static size_t
bitmap_size(size_t total)
{
	return (total + 7) / 8;
}

static bool
as_gaps(size_t count, size_t total)
{
	return count < bitmap_size(total);
}

void
ps_indices_put(struct ps_buffer *out, const uint32_t *indices, size_t count, size_t total)
{
	unsigned char *bitmap;

	ps_put_varint(out, count);
	if (count == total)
		return;
	if (as_gaps(count, total)) {
		for (size_t i = 0; i < count; i++)
			ps_put_varint(out, indices[i] - (i ? indices[i - 1] + 1 : 0));
	} else if ((bitmap = ps_put_space(out, bitmap_size(total)))) {
		memset(bitmap, 0, bitmap_size(total));
		for (size_t i = 0; i < count; i++)
			bitmap[indices[i] / 8] |= (unsigned char)(1 << indices[i] % 8);
	}
}

static void
read_gaps(struct ps_bytes *in, uint32_t *indices, size_t count, size_t total)
{
	for (size_t i = 0, index = 0; i < count && !in->failed; i++) {
		index += ps_get_varint(in, total);
		in->failed |= index >= total;
		indices[i] = (uint32_t)index++;
	}
}

static void
read_bitmap(struct ps_bytes *in, uint32_t *indices, size_t count, size_t total)
{
	const unsigned char *bitmap = ps_get_array(in, bitmap_size(total), 1);
	size_t found = 0;

	for (size_t at = 0; bitmap && at < bitmap_size(total); at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, bitmap + at, PS_MIN(sizeof word, bitmap_size(total) - at));
		for (; word; word &= word - 1, found++)
			if (found < count)
				indices[found] = (uint32_t)(8 * at + (size_t)__builtin_ctzll(word));
	}
	in->failed |= found != count || found == 0 || indices[count - 1] >= total;
}

static const uint32_t *
read_indices(struct ps_bytes *in, struct ps_buffer *room, size_t count, size_t total)
{
	uint32_t *indices = ps_decode_space(in, room, count * sizeof *indices);

	for (size_t i = 0; indices && count == total && i < count; i++)
		indices[i] = (uint32_t)i;
	if (indices && count < total)
		(as_gaps(count, total) ? read_gaps : read_bitmap)(in, indices, count, total);
	return in->failed ? NULL : indices;
}

size_t
ps_indices_get(struct ps_bytes *in, struct ps_buffer *indices, size_t total)
{
	size_t count = ps_get_varint(in, total);

	return read_indices(in, indices, count, total) ? count : 0;
}

FOR_EACH_SIZE uint32_t
item_at(const unsigned char *items, size_t index, size_t size)
{
	uint32_t item = 0;

	if (items)
		memcpy(&item, items + index * size, size);
	return item;
}

static size_t
size_with_indices(size_t count, size_t total, size_t size)
{
	return PS_MIN(count, bitmap_size(total)) + count * size;
}

FOR_EACH_SIZE void
put_sparse(struct ps_buffer *out, const unsigned char *items, const unsigned char *base,
           uint32_t *indices, size_t total, size_t size)
{
	size_t count = 0;
	unsigned char *sent;

	for (size_t i = 0; i < total; i++) {
		indices[count] = (uint32_t)i;
		count += item_at(items, i, size) != item_at(base, i, size);
	}
	if (size_with_indices(count, total, size) >= total * size) {
		ps_put_varint(out, total);
		ps_put(out, items, total * size);
		return;
	}
	ps_indices_put(out, indices, count, total);
	sent = ps_put_space(out, count * size);
	for (size_t i = 0; sent && i < count; i++)
		memcpy(sent + i * size, items + indices[i] * size, size);
}

void
ps_sparse_put(struct ps_buffer *out, const void *items, const void *base, size_t total, size_t size)
{
	struct ps_buffer room = { 0 };
	uint32_t *indices = ps_put_space(&room, total * sizeof *indices);

	if (!indices)
		out->failed = true;
	else if (size == sizeof(uint32_t))
		put_sparse(out, items, base, indices, total, sizeof(uint32_t));
	else if (size == sizeof(uint16_t))
		put_sparse(out, items, base, indices, total, sizeof(uint16_t));
	else
		put_sparse(out, items, base, indices, total, 1);
	ps_buffer_free(&room);
}

FOR_EACH_SIZE void
scatter(unsigned char *items, const unsigned char *sent, const uint32_t *indices, size_t count,
        size_t size)
{
	for (size_t i = 0; i < count; i++)
		memcpy(items + indices[i] * size, sent + i * size, size);
}

void
ps_sparse_get(struct ps_bytes *in, void *items, size_t total, size_t size)
{
	struct ps_buffer room = { 0 };
	size_t count = ps_get_varint(in, PS_MIN(total, in->size));
	const uint32_t *indices = count < total ? read_indices(in, &room, count, total) : NULL;
	const void *sent = ps_get_array(in, count, size);

	if (sent && !indices)
		ps_copy(items, sent, count * size);
	else if (sent && size == sizeof(uint32_t))
		scatter(items, sent, indices, count, sizeof(uint32_t));
	else if (sent && size == sizeof(uint16_t))
		scatter(items, sent, indices, count, sizeof(uint16_t));
	else if (sent)
		scatter(items, sent, indices, count, 1);
	ps_buffer_free(&room);
}

size_t
ps_sparse_size(const uint32_t *items, const uint32_t *base, size_t total)
{
	size_t count = 0;

	for (size_t i = 0; i < total; i++)
		count += items[i] != (base ? base[i] : 0);
	return 1 + PS_MIN(size_with_indices(count, total, sizeof *items), total * sizeof *items);
}

void
ps_items_put(struct ps_buffer *out, const void *items, size_t total, size_t size, uint32_t filters)
{
	if (filters & PS_FILTER_ZEROS && total > 0)
		ps_sparse_put(out, items, NULL, total, size);
	else
		ps_put(out, items, total * size);
}

void
ps_items_get(struct ps_bytes *in, struct ps_buffer *items, size_t total, size_t size,
             uint32_t filters)
{
	bool sparse = filters & PS_FILTER_ZEROS && total > 0;
	const void *sent = sparse ? NULL : ps_get_array(in, total, size);
	void *room = ps_decode_space(in, items, total * size);

	if (room && sparse)
		ps_sparse_get(in, memset(room, 0, total * size), total, size);
	else if (room && sent)
		ps_copy(room, sent, total * size);
}
