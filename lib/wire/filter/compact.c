/* compact: a position looks random, but the key that it was mixed from is often a small number. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "wire/filter/private.h"

/* Any coding between these two is the bytes in each key. */
enum {
	AS_GAPS = 0,
	AS_POSITIONS = 8
};

static unsigned
bytes_per_key(const struct ps_slice *table)
{
	uint64_t bits = 1;

	for (size_t i = 0; i < table->count && bits >> 56 == 0; i++)
		bits |= ps_key(table->positions[i]);
	return 8 - (unsigned)__builtin_clzll(bits) / 8;
}

static void
put_narrow(struct ps_buffer *out, const struct ps_slice *table, size_t size)
{
	unsigned char *to = ps_put_space(out, table->count * size + sizeof(uint64_t));

	if (!to)
		return;
	for (size_t i = 0; i < table->count; i++) {
		uint64_t key = ps_key(table->positions[i]);

		memcpy(to + i * size, &key, sizeof key);
	}
	out->size -= sizeof(uint64_t);
}

static void
read_narrow(struct ps_bytes *in, uint64_t *positions, size_t count, size_t size)
{
	const unsigned char *from = ps_get_array(in, count, size);

	for (size_t i = 0; from && i < count; i++) {
		uint64_t word = 0;

		if ((count - i) * size >= sizeof word)
			memcpy(&word, from + i * size, sizeof word);
		else
			memcpy(&word, from + i * size, size);
		word &= UINT64_MAX >> (64 - 8 * size);
		positions[i] = size == AS_POSITIONS ? word : ps_position(word);
	}
}

/* The numbers, each changed by mix, in ascending order; the caller frees them. */
static struct ps_sort_item *
sorted(const uint64_t *numbers, size_t count, uint64_t (*mix)(uint64_t))
{
	struct ps_sort_item *items = malloc(2 * count * sizeof *items);

	if (!items)
		return NULL;
	for (size_t i = 0; i < count; i++)
		items[i] = (struct ps_sort_item){ .key = mix(numbers[i]) };
	ps_sort(items, items + count, count);
	return items;
}

/* Put the coding and the gaps, unless they would take over max bytes. */
static bool
put_gaps(struct ps_buffer *out, const struct ps_slice *table, size_t max)
{
	struct ps_sort_item *keys = sorted(table->positions, table->count, ps_key);
	size_t start = out->size;

	if (!keys)
		return false;
	ps_put_u8(out, AS_GAPS);
	for (size_t i = 0; i < table->count; i++)
		ps_put_varint(out, keys[i].key - (i ? keys[i - 1].key : 0));
	free(keys);
	if (out->size - start > max)
		out->size = start;
	return out->size > start;
}

static void
read_gaps(struct ps_bytes *in, uint64_t *positions, size_t count)
{
	struct ps_sort_item *items;
	uint64_t key = 0;

	for (size_t i = 0; i < count; i++)
		positions[i] = key += ps_get_varint(in, UINT64_MAX);
	items = in->failed ? NULL : sorted(positions, count, ps_position);
	in->failed = !items;
	for (size_t i = 0; items && i < count; i++)
		positions[i] = items[i].key;
	free(items);
}

void
ps_key_list_encode(struct ps_buffer *out, const struct ps_slices *list, enum ps_effort effort)
{
	ps_put_varint(out, list->count);
	for (const struct ps_slice *t = list->items; t < list->items + list->count; t++) {
		size_t size = effort == PS_EFFORT_NONE ? AS_POSITIONS : bytes_per_key(t);

		ps_put_varint(out, t->table);
		ps_put_varint(out, t->count);
		if (effort == PS_EFFORT_SORT && size < AS_POSITIONS &&
		    put_gaps(out, t, t->count * size))
			continue;
		ps_put_u8(out, (uint8_t)size);
		if (size == AS_POSITIONS)
			ps_put(out, t->positions, t->count * size);
		else
			put_narrow(out, t, size);
	}
}

void
ps_key_list_decode(struct ps_bytes *in, struct ps_buffer *list)
{
	uint32_t tables = (uint32_t)ps_get_varint(in, PS_MAX_SLICES);

	ps_key_list_begin(list, tables);
	for (size_t keys = 0; tables-- > 0 && !in->failed;) {
		uint32_t table = (uint32_t)ps_get_varint(in, UINT32_MAX);
		size_t count =
		    ps_get_varint(in, PS_MIN(PS_MAX_MESSAGE_KEYS - keys, in->size - in->at));
		size_t coding = ps_get_varint(in, AS_POSITIONS);
		uint64_t *positions = ps_key_list_add(list, table, count);

		keys += count;
		if (!positions || count == 0)
			in->failed = true;
		else if (coding == AS_GAPS)
			read_gaps(in, positions, count);
		else
			read_narrow(in, positions, count, coding);
	}
	in->failed |= list->failed;
}

void
ps_key_list_begin(struct ps_buffer *list, uint32_t tables)
{
	ps_put_u32(list, tables);
	ps_put_padding(list);
}

uint64_t *
ps_key_list_add(struct ps_buffer *list, uint32_t table, size_t count)
{
	const uint32_t head[] = { table, (uint32_t)count, 0, true };

	ps_put(list, head, sizeof head);
	return ps_put_space(list, count * sizeof(uint64_t));
}
