#include "data/print.h"

#include <math.h>

#include "base/number.h"
#include "data/key-names.h"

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

/* As a comment, which LIBSVM's readers pass over. */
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
