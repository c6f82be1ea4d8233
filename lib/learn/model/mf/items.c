/* The table that lists a matrix factorization's items by name. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "learn/model/mf/mf.h"

/* The floats of a row.  The first two are those of the rule "name". */
enum {
	PRESENT,
	NAMED,
	CONTINUES, /* the name of the key before */
	TEXT,
	PIECE_BYTES = PS_ITEM_FLOATS - TEXT
};

struct piece {
	uint64_t position;
	const char *text;
	bool continues;
};

static void
cut_name(struct ps_buffer *pieces, uint64_t position, const char *name)
{
	uint64_t key = ps_key(position);
	size_t size = strlen(name), at = 0;

	do
		ps_put(pieces, &(struct piece){ ps_position(key++), name + at, at > 0 },
		       sizeof(struct piece));
	while ((at += PIECE_BYTES) < size);
}

static int
write_rows(struct ps_item_rows *rows, const struct piece *pieces, size_t count,
           struct ps_access *access)
{
	struct ps_sort_item *order = ps_buffer_zeros(&rows->order, 2 * count * sizeof *order);
	uint64_t *positions = ps_buffer_zeros(&rows->positions, count * sizeof *positions);
	float *values = ps_buffer_zeros(&rows->values, count * PS_ITEM_FLOATS * sizeof *values);

	if (!order || !positions || !values)
		return -1;
	*access = (struct ps_access){ access->table, positions, 0, values, false };
	for (uint32_t i = 0; i < count; i++)
		order[i] = (struct ps_sort_item){ pieces[i].position, i };
	ps_sort(order, order + count, count);
	for (size_t i = 0; i < count; i++) {
		const struct piece *piece = &pieces[order[i].index];
		float *row = values + access->count * PS_ITEM_FLOATS;

		if (i > 0 && order[i].key == order[i - 1].key)
			continue;
		positions[access->count++] = piece->position;
		row[PRESENT] = 1;
		row[NAMED] = piece->text[0] != '\0';
		row[CONTINUES] = piece->continues;
		for (size_t k = 0; k < PIECE_BYTES && piece->text[k]; k++)
			row[TEXT + k] = (unsigned char)piece->text[k];
	}
	return 0;
}

int
ps_item_rows_push(struct ps_item_rows *rows, const struct ps_block *block, struct ps_access *access,
                  struct ps_error *err)
{
	bool *is_item = ps_buffer_zeros(&rows->seen, block->keys * sizeof *is_item);

	if (!is_item)
		return ps_fail_memory(err);
	for (uint32_t at = 0; block->fields && at < block->entries; at++)
		is_item[ps_block_index(block, at)] |= block->fields[at] == PS_ITEM_FIELD;
	ps_buffer_clear(&rows->pieces);
	for (uint32_t k = 0; k < block->keys; k++)
		if (is_item[k])
			cut_name(&rows->pieces, block->positions[k], ps_string_at(block->names, k));
	if (rows->pieces.failed || write_rows(rows, (const void *)rows->pieces.data,
	                                      rows->pieces.size / sizeof(struct piece), access) < 0)
		return ps_fail_memory(err);
	return 0;
}

void
ps_item_rows_free(struct ps_item_rows *rows)
{
	ps_buffer_free(&rows->positions);
	ps_buffer_free(&rows->values);
	ps_buffer_free(&rows->seen);
	ps_buffer_free(&rows->pieces);
	ps_buffer_free(&rows->order);
}

void
ps_items_add(struct ps_items *items, uint64_t key, const float *row)
{
	bool continues = row[CONTINUES] != 0;

	items->failed |= items->text.failed || items->text.size > UINT32_MAX ||
	                 PS_RESERVE(items->list, items->capacity, items->count + 1) < 0;
	if (items->failed || (continues && (items->count == 0 || key != items->last_key + 1)))
		return;
	items->last_key = key;
	if (continues)
		items->text.size--;
	else
		items->list[items->count++] =
		    (struct ps_sort_item){ ps_position(key), (uint32_t)items->text.size };
	for (size_t k = TEXT; k < PS_ITEM_FLOATS && row[k] >= 1 && row[k] <= UINT8_MAX; k++)
		ps_put_u8(&items->text, (uint8_t)row[k]);
	ps_put_u8(&items->text, '\0');
}

int
ps_items_sort(struct ps_items *items)
{
	if (items->failed || items->text.failed ||
	    PS_RESERVE(items->list, items->capacity, 2 * items->count + 1) < 0)
		return -1;
	ps_sort(items->list, items->list + items->count, items->count);
	return 0;
}

void
ps_items_free(struct ps_items *items)
{
	free(items->list);
	ps_buffer_free(&items->text);
}
