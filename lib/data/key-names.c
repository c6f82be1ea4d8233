#include "data/key-names.h"

static int
note_names(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_key_names *names = context;

	for (size_t i = 0; i < rows->meta_count; i++) {
		const char *text = ps_sparse_string(rows, rows->meta[i].name);
		uint64_t position = ps_position(rows->keys[i]);
		struct ps_map_slot *slot;

		if (ps_map_reserve(&names->map, 1) < 0)
			return ps_fail_memory(err);
		slot = ps_map_slot(&names->map, position);
		if (slot->value)
			continue;
		ps_map_store(&names->map, slot, position,
		             (names->text.size + 1) * PS_MOST_FIELDS + rows->meta[i].field);
		ps_put(&names->text, text, strlen(text) + 1);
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
	ps_map_free(&names->map);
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
	uint64_t found = ps_map_get(&names->map, ps_position(key));

	if (column && column->kind == PS_NUMBER)
		return ps_print_name(schema, key, (uint32_t)(column - schema->columns), "", out);
	return found && ps_print_name(schema, key, found % PS_MOST_FIELDS,
	                              (char *)names->text.data + found / PS_MOST_FIELDS - 1, out);
}
