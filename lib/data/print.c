#include "data/print.h"

#include <math.h>

#include "base/number.h"

struct printer {
	const struct ps_schema *schema;
	bool named;
	FILE *out;
};

void
ps_print_label(struct ps_label label, FILE *out)
{
	char text[PS_NUMBER_SIZE];

	if (isnan(label.number))
		ps_print_escaped(label.word, out);
	else
		fwrite(text, 1, ps_format_double(text, label.number), out);
}

static void
print_keyed(const struct ps_sparse *rows, size_t row, FILE *out)
{
	char text[4096];
	size_t used = 0;

	for (uint32_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
		text[used++] = ' ';
		used += ps_format_u64(text + used, rows->keys[i]);
		text[used++] = ':';
		used += ps_format_float(text + used, rows->values[i]);
		if (used > sizeof text - 3 * (size_t)PS_NUMBER_SIZE) {
			fwrite(text, 1, used, out);
			used = 0;
		}
	}
	fwrite(text, 1, used, out);
}

static void
print_named(const struct printer *p, const struct ps_sparse *rows, size_t row)
{
	char text[PS_NUMBER_SIZE];

	for (uint32_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
		struct ps_entry_meta meta = ps_sparse_meta(rows, i);

		putc('\t', p->out);
		if (!ps_print_name(p->schema, rows->keys[i], meta.field,
		                   ps_sparse_string(rows, meta.name), p->out)) {
			if (i < rows->meta_count)
				fprintf(p->out, "%u:", meta.field);
			fwrite(text, 1, ps_format_u64(text, rows->keys[i]), p->out);
		}
		ps_format_float(text, rows->values[i]);
		fprintf(p->out, ":%s", text);
	}
}

/* As a comment, which LIBSVM's readers skip. */
static void
print_meta(const struct printer *p, const struct ps_sparse *rows, size_t row)
{
	struct ps_row_meta meta = rows->row_meta[row];
	char text[PS_NUMBER_SIZE];

	if (meta.weight != 1 || meta.id)
		fputs(p->named ? "\t#" : " #", p->out);
	if (meta.weight != 1) {
		ps_format_float(text, meta.weight);
		fprintf(p->out, " weight=%s", text);
	}
	if (meta.id) {
		fputs(" id=", p->out);
		ps_print_escaped(ps_sparse_string(rows, meta.id), p->out);
	}
}

static int
print_some(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	const struct printer *p = context;

	for (size_t row = 0; row < rows->rows; row++) {
		struct ps_label label = ps_sparse_label(rows, row);

		if (isnan(label.number) && !label.word[0] && !p->named)
			label.number = 0;
		ps_print_label(label, p->out);
		if (p->named)
			print_named(p, rows, row);
		else
			print_keyed(rows, row, p->out);
		print_meta(p, rows, row);
		putc('\n', p->out);
	}
	return ferror(p->out) ? ps_fail_errno(err, "cannot write the rows") : 0;
}

int
ps_print_rows(struct ps_inputs *inputs, bool named, FILE *out, struct ps_error *err)
{
	struct printer printer = { ps_inputs_schema(inputs), named, out };
	struct ps_scan_options scan = { .wants = named ? PS_WANT_NAMES : 0,
		                        .is_last = true,
		                        .visit = print_some,
		                        .context = &printer };

	return ps_inputs_scan(inputs, &scan, err);
}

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
		             (names->text.size + 1) * PS_MAX_FIELDS + rows->meta[i].field);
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
	return found && ps_print_name(schema, key, found % PS_MAX_FIELDS,
	                              (char *)names->text.data + found / PS_MAX_FIELDS - 1, out);
}
