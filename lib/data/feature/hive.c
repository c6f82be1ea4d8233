#include "data/feature/hive.h"

#include <ctype.h>
#include <stdlib.h>

#include "data/schema/column-options.h"
#include "io/source.h"

#define NULL_VALUE "__HIVE_DEFAULT_PARTITION__"

static bool
next_part(struct ps_str *path, struct ps_str *part)
{
	const char *slash = path->text < path->end ? ps_find(*path, '/') : NULL;

	*part = (struct ps_str){ path->text, slash ? slash : path->end };
	path->text = slash ? slash + 1 : path->end;
	return part->text < path->end;
}

static bool
has_part(const char *path, struct ps_str wanted)
{
	for (struct ps_str rest = ps_str_of(path), part; next_part(&rest, &part);)
		if (ps_str_size(part) == ps_str_size(wanted) &&
		    memcmp(part.text, wanted.text, ps_str_size(part)) == 0)
			return true;
	return false;
}

char *
ps_hive_common_folders(char *const paths[], size_t count)
{
	const char *first = ps_path_name(paths[0]);
	char *common = calloc(strlen(first) + 2, 1), *to = common;

	for (struct ps_str rest = ps_str_of(first), part; common && next_part(&rest, &part);) {
		size_t i = 1;

		while (i < count && has_part(ps_path_name(paths[i]), part))
			i++;
		if (i < count)
			continue;
		to = mempcpy(to, part.text, ps_str_size(part));
		*to++ = '/';
	}
	return common;
}

/* Undo %XX, and make the text clean, in room. */
static int
unescape(struct ps_str *text, const struct ps_schema *own, struct ps_buffer room[2],
         struct ps_error *err)
{
	char *to = ps_buffer_resize(room, ps_str_size(*text) + 1, 1), *start = to;

	if (!to)
		return ps_fail_memory(err);
	for (const char *at = text->text; at < text->end; to++) {
		bool is_escape = *at == '%' && text->end - at >= 3 &&
		                 isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);

		*to = (char)(is_escape ? strtol((char[]){ at[1], at[2], '\0' }, NULL, 16) : *at);
		at += is_escape ? 3 : 1;
	}
	*text = ps_trim((struct ps_str){ start, to });
	return ps_clean_line(text, own->is_v1, room + 1, err);
}

static bool
is_wanted(const struct ps_schema *own, const struct ps_parser *p, bool is_listing,
          struct ps_str folder, struct ps_str name)
{
	uint64_t key = ps_column_key(own, name);

	for (size_t i = 0; i < own->count; i++)
		if (own->columns[i].key == key)
			return false;
	if (ps_options_name_column(p->options, own, key) ||
	    (p->schema && ps_schema_find(p->schema, key)))
		return true;
	return is_listing &&
	       !has_part(p->options->common_folders ? p->options->common_folders : "", folder);
}

/* Its value is appended with a NUL. */
static int
add_folder(struct ps_hive_columns *h, struct ps_schema *own, const struct ps_parser *p,
           bool is_listing, struct ps_str folder, struct ps_buffer room[2], struct ps_error *err)
{
	struct ps_str name = { folder.text, ps_find(folder, '=') }, value;

	if (!name.end || name.end == name.text)
		return 0;
	value = (struct ps_str){ name.end + 1, folder.end };
	/* A folder that is no column may be in any encoding. */
	if (unescape(&name, own, room, err) < 0 || !is_wanted(own, p, is_listing, folder, name))
		return 0;
	if (ps_schema_add(own, name, 0, (uint32_t)own->count + 1, err) < 0 ||
	    unescape(&value, own, room, err) < 0)
		return ps_fail_at(err, "folder \"%s\"", ps_show(folder).text);
	if (!ps_is_word(value, NULL_VALUE))
		ps_put(&h->text, value.text, ps_str_size(value));
	ps_put_u8(&h->text, '\0');
	h->count++;
	return 0;
}

int
ps_hive_add_columns(struct ps_hive_columns *h, struct ps_schema *own, const struct ps_parser *p,
                    bool is_listing, struct ps_error *err)
{
	const char *path = p->lines.stream ? ps_stream_name(p->lines.stream) : "",
	           *slash = strrchr(path, '/');
	struct ps_str folders = { path, slash ? slash : path }, folder;
	struct ps_buffer room[2] = { 0 };
	int status = 0;

	h->first = (uint32_t)own->count;
	while (status == 0 && next_part(&folders, &folder))
		status = add_folder(h, own, p, is_listing, folder, room, err);
	ps_buffer_free(&room[0]);
	ps_buffer_free(&room[1]);
	if (status < 0)
		return -1;
	ps_put_line_padding(&h->text);
	if (h->text.failed || !(h->cells = calloc(h->count + 1, sizeof *h->cells)))
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < h->count; i++)
		h->cells[i] = ps_str_of(i ? h->cells[i - 1].end + 1 : (char *)h->text.data);
	return 0;
}

void
ps_hive_free(struct ps_hive_columns *h)
{
	free(h->cells);
	ps_buffer_free(&h->text);
}
