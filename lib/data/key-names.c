#include "data/key-names.h"

#include <stdlib.h>

#include "base/hash.h"

enum {
	LEAST_SLOTS = 1024
};

struct ps_name {
	uint64_t key;
	size_t text; /* its offset plus 1; 0 in an empty slot */
	uint32_t field;
};

static struct ps_name *
probe(const struct ps_key_names *names, uint64_t key)
{
	size_t at = ps_scale(ps_position(key), names->size);

	while (names->slots[at].text && names->slots[at].key != key)
		at = at + 1 == names->size ? 0 : at + 1;
	return &names->slots[at];
}

static bool
grow(struct ps_key_names *names)
{
	struct ps_key_names old = *names;

	names->size = old.size ? 2 * old.size : LEAST_SLOTS;
	names->slots = calloc(names->size, sizeof *names->slots);
	if (!names->slots) {
		*names = old;
		return false;
	}
	for (size_t i = 0; i < old.size; i++)
		if (old.slots[i].text)
			*probe(names, old.slots[i].key) = old.slots[i];
	free(old.slots);
	return true;
}

static int
note_names(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_key_names *names = context;

	for (size_t i = 0; i < rows->meta_count; i++) {
		const char *text = ps_sparse_string(rows, rows->meta[i].name);
		struct ps_name *slot;

		if (2 * names->count >= names->size && !grow(names))
			return ps_fail_memory(err);
		slot = probe(names, rows->keys[i]);
		if (slot->text)
			continue;
		*slot =
		    (struct ps_name){ rows->keys[i], names->text.size + 1, rows->meta[i].field };
		ps_put(&names->text, text, strlen(text) + 1);
		names->count++;
	}
	return names->text.failed ? ps_fail_memory(err) : 0;
}

int
ps_key_names_collect(struct ps_key_names *names, struct ps_inputs *inputs, struct ps_error *err)
{
	struct ps_scan_options scan = {
		.wants = PS_WANT_NAMES, .is_last = true, .visit = note_names, .context = names
	};

	return ps_inputs_scan(inputs, &scan, err);
}

void
ps_key_names_free(struct ps_key_names *names)
{
	free(names->slots);
	ps_buffer_free(&names->text);
}

void
ps_print_escaped(const char *text, FILE *out)
{
	for (size_t size; text[size = strcspn(text, "\t\n\\")]; text += size + 1) {
		fwrite(text, 1, size, out);
		fputs(text[size] == '\t' ? "\\t" : text[size] == '\n' ? "\\n" : "\\\\", out);
	}
	fputs(text, out);
}

bool
ps_print_name(const struct ps_schema *schema, uint64_t key, uint32_t field, const char *text,
              FILE *out)
{
	const struct ps_column *column = field < schema->fields ? &schema->columns[field] : NULL;

	if (column) {
		ps_print_escaped(column->name, out);
		fputs(column->key == key ? "" : "=", out);
	}
	ps_print_escaped(text, out);
	return column || text[0];
}

bool
ps_key_names_print(const struct ps_key_names *names, const struct ps_schema *schema, uint64_t key,
                   FILE *out)
{
	const struct ps_column *column = ps_schema_find(schema, key);
	const struct ps_name *slot = names->size ? probe(names, key) : NULL;

	if (column && column->kind == PS_NUMBER)
		return ps_print_name(schema, key, (uint32_t)(column - schema->columns), "", out);
	return slot && slot->text &&
	       ps_print_name(schema, key, slot->field, (char *)names->text.data + slot->text - 1,
	                     out);
}
