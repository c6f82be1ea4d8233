#include "data/json/keys.h"

#include <stdlib.h>

#include "base/util.h"

enum {
	MAX_KEYS = 1 << 14 /* more are data, and not the names of columns */
};

/* Until the keys are finished, is_empty says that a column has had no value. */
static int
add_key(struct ps_json_keys *k, struct ps_str name, bool has_value, struct ps_error *err)
{
	struct ps_schema *s = k->columns;
	uint64_t key = ps_column_key(s, name), place = ps_map_get(&k->places, key);

	if (place) {
		s->columns[place - 1].is_empty &= !has_value;
		return 0;
	}
	k->has_overflowed |= s->count >= MAX_KEYS;
	if (s->count >= MAX_KEYS || name.text == name.end)
		return 0;
	if (ps_schema_add(s, name, 0, (uint32_t)s->count + 1, err) < 0)
		return -1;
	s->columns[s->count - 1].is_empty = !has_value;
	return ps_map_put(&k->places, key, s->count) < 0 ? ps_fail_memory(err) : 0;
}

int
ps_json_keys_add(struct ps_json_keys *k, struct ps_parser *p, size_t most,
                 struct ps_error *first_bad, struct ps_error *err)
{
	struct ps_json_row *row = &k->row;
	struct ps_error bad;
	struct ps_str line;
	int status = 1, rows = 0;

	for (size_t taken = 0;
	     status > 0 && taken < most && (status = ps_lines_next(&p->lines, &line, err)) > 0;) {
		int found = ps_json_flatten(row, line, k->columns->is_v1, &bad);

		p->line = p->lines.number;
		if (found < 0 && !first_bad->kind) {
			*first_bad = bad;
			(void)ps_parser_fail_at(p, first_bad);
		}
		for (const struct ps_json_value *v = row->values;
		     found > 0 && v < row->values + row->count; v++)
			if ((v == row->values || v->name != v[-1].name || !v[-1].text_size) &&
			    add_key(k, ps_json_name(row, v), v->text_size > 0, err) < 0)
				return -1;
		taken += found != 0;
		rows += found > 0;
		if (p->lines.hold && taken > 0)
			status =
			    p->lines.offset < PS_STRETCH_SIZE * 16 ? ps_preview_wait(p, err) : 0;
	}
	return status < 0 ? -1 : rows;
}

static bool
has_children(const struct ps_schema *s, const struct ps_column *parent)
{
	for (size_t i = 0; i < s->count; i++) {
		const char *rest = ps_skip_prefix(s->columns[i].name, parent->name);

		if (rest && *rest == '.')
			return true;
	}
	return false;
}

void
ps_json_keys_finish(struct ps_json_keys *k)
{
	struct ps_schema *s = k->columns;
	size_t kept = 0;

	for (size_t i = 0; i < s->count; i++)
		s->columns[i].is_empty = s->columns[i].is_empty && has_children(s, &s->columns[i]);
	for (size_t i = 0; i < s->count; i++) {
		if (s->columns[i].is_empty) {
			free(s->columns[i].name);
			continue;
		}
		s->columns[kept] = s->columns[i];
		s->columns[kept].number = (uint32_t)kept + 1;
		kept++;
	}
	s->count = kept;
	ps_map_free(&k->places);
	ps_json_row_free(&k->row);
}

/* A table's first cell may be JSON too, and is then followed by a tab. */
bool
ps_is_json(struct ps_str line)
{
	struct ps_str rest;
	char second;

	if (ps_str_size(line = ps_trim(line)) == 0)
		return false;
	rest = ps_trim((struct ps_str){ line.text + 1, line.end });
	second = (char)(rest.text < rest.end ? *rest.text : '\n');
	if (*line.text == '[')
		return (second == '{' || second == '\n') && strchr("[]},", line.end[-1]);
	return *line.text == '{' && (second == '"' || second == '}' || second == '\n') &&
	       (line.end[-1] == '}' || !ps_find(line, '\t'));
}

/* The first line may be cut short, as that of a log often is; the next two then decide. */
int
ps_starts_json(struct ps_parser *p, struct ps_error *err)
{
	size_t lines = 0, objects = 0;
	struct ps_str line;
	int status;

	p->lines.hold = true;
	while ((status = ps_lines_next(&p->lines, &line, err)) > 0) {
		line = ps_trim(line);
		lines += line.text < line.end;
		objects +=
		    ps_is_json(line) && (lines == 1 || (*line.text == '{' && line.end[-1] == '}'));
		if ((lines == 1 && (objects == 1 || (line.text < line.end && line.end[-1] != '}' &&
		                                     *line.text != '{'))) ||
		    lines == 3 || p->lines.offset > PS_LONGEST_LINE_MIB << 20 ||
		    (status = ps_preview_wait(p, err)) <= 0)
			break;
	}
	ps_lines_rewind(&p->lines);
	return status < 0 ? -1 : objects > 0 && objects + (lines > 1) == lines;
}
