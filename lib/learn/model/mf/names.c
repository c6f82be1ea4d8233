#include "learn/model/mf/names.h"

#include "base/hash.h"
#include "learn/model/mf/mf.h"

/* The floats of a row.  The first two are those of the rule "name". */
enum {
	PRESENT,
	NAMED,
	KIND,
	TEXT,
	PIECE_BYTES = PS_NAME_FLOATS - TEXT
};

enum kind {
	STARTS_ITEM,
	CONTINUES, /* the name of the key before */
	STARTS_USER
};

struct piece {
	uint64_t position;
	const char *text;
	enum kind kind;
};

static void
cut_name(struct ps_buffer *pieces, uint64_t position, const char *name, enum kind first)
{
	uint64_t key = ps_key(position);
	size_t size = strlen(name), at = 0;

	do
		ps_put(pieces,
		       &(struct piece){ ps_position(key++), name + at, at ? CONTINUES : first },
		       sizeof(struct piece));
	while ((at += PIECE_BYTES) < size);
}

static int
write_rows(struct ps_name_rows *rows, const struct piece *pieces, size_t count,
           struct ps_access *access)
{
	struct ps_sort_item *order = ps_buffer_zeros(&rows->order, 2 * count * sizeof *order);
	uint64_t *positions = ps_buffer_zeros(&rows->positions, count * sizeof *positions);
	float *values = ps_buffer_zeros(&rows->values, count * PS_NAME_FLOATS * sizeof *values);

	if (!order || !positions || !values)
		return -1;
	*access = (struct ps_access){ access->table, positions, 0, values, false };
	for (uint32_t i = 0; i < count; i++)
		order[i] = (struct ps_sort_item){ pieces[i].position, i };
	ps_sort(order, order + count, count);
	for (size_t i = 0; i < count; i++) {
		const struct piece *piece = &pieces[order[i].index];
		float *row = values + access->count * PS_NAME_FLOATS;

		if (i > 0 && order[i].key == order[i - 1].key)
			continue;
		positions[access->count++] = piece->position;
		row[PRESENT] = 1;
		row[NAMED] = piece->text[0] != '\0';
		row[KIND] = (float)piece->kind;
		for (size_t k = 0; k < PIECE_BYTES && piece->text[k]; k++)
			row[TEXT + k] = (unsigned char)piece->text[k];
	}
	return 0;
}

int
ps_name_rows_push(struct ps_name_rows *rows, const struct ps_block *block, struct ps_access *access,
                  struct ps_error *err)
{
	uint16_t *fields = ps_buffer_zeros(&rows->fields, block->keys * sizeof *fields);

	if (!fields)
		return ps_fail_memory(err);
	for (uint32_t at = 0; block->fields && at < block->entries; at++)
		fields[ps_block_index(block, at)] = block->fields[at];
	ps_buffer_clear(&rows->pieces);
	for (uint32_t k = 0; k < block->keys; k++) {
		const char *name = ps_string_at(block->names, k);

		if (fields[k] == PS_ITEM_FIELD)
			cut_name(&rows->pieces, block->positions[k], name, STARTS_ITEM);
		else if (fields[k] == PS_USER_FIELD &&
		         name[0]) /* the rule keeps no kind without one */
			cut_name(&rows->pieces, block->positions[k], name, STARTS_USER);
	}
	if (rows->pieces.failed || write_rows(rows, (const void *)rows->pieces.data,
	                                      rows->pieces.size / sizeof(struct piece), access) < 0)
		return ps_fail_memory(err);
	return 0;
}

void
ps_name_rows_free(struct ps_name_rows *rows)
{
	ps_buffer_free(&rows->positions);
	ps_buffer_free(&rows->values);
	ps_buffer_free(&rows->fields);
	ps_buffer_free(&rows->pieces);
	ps_buffer_free(&rows->order);
}

struct reader {
	enum kind wanted;
	struct ps_id_list *ids;
	uint64_t next_key; /* of a piece that would continue the last name */
	struct ps_error *err;
};

static int
read_row(struct reader *r, uint64_t key, const float *row)
{
	bool continues = row[KIND] == CONTINUES && r->ids->count > 0 && key == r->next_key;
	char text[PIECE_BYTES + 1] = "";

	if (!continues && row[KIND] != (float)r->wanted)
		return 0;
	/* A piece that is not full is the last, though a longer spelling may have left more. */
	r->next_key = key + (row[PS_NAME_FLOATS - 1] != 0);
	for (size_t k = 0; k < PIECE_BYTES && row[TEXT + k] >= 1 && row[TEXT + k] <= UINT8_MAX; k++)
		text[k] = (char)(uint8_t)row[TEXT + k];
	return continues ? ps_id_list_extend_name(r->ids, text, r->err)
	                 : ps_id_list_add(r->ids, ps_position(key), text, r->err);
}

static int
read_rows(void *reader, const uint64_t *keys, size_t count, const float *rows)
{
	for (size_t i = 0; i < count; i++)
		if (read_row(reader, keys[i], rows + i * PS_NAME_FLOATS) < 0)
			return 1;
	return 0;
}

int
ps_names_load(struct ps_id_list *ids, const struct ps_scorer *scorer, enum ps_pair_field field,
              struct ps_error *err)
{
	struct reader r = { field == PS_USER_FIELD ? STARTS_USER : STARTS_ITEM, ids, .err = err };

	if (ps_scorer_scan(scorer, ps_mf_table_items(&scorer->model.config), read_rows, &r, err) !=
	    0)
		return -1;
	return ps_id_list_sort(ids, err);
}
