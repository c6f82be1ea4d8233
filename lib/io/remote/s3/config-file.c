#include "io/remote/s3/config-file.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "io/local/environment.h"
#include "io/output.h"

#define BLANKS " \t"

/* Each line ends in a NUL, with its trailing spaces gone. */
int
ps_aws_file_load(struct ps_buffer *file, const char *variable, const char *name,
                 struct ps_error *err)
{
	char usual[PATH_MAX];
	bool is_at_end = true;

	snprintf(usual, sizeof usual, "%s/.aws/%s", ps_env("HOME", ""), name);
	if (ps_file_load(ps_env(variable, usual), file, err) < 0 &&
	    (ps_env(variable, NULL) || (errno != EACCES && errno != ENOTDIR)))
		return -1;
	ps_put_u8(file, '\n');
	for (size_t i = file->size; i-- > 0;) {
		is_at_end = file->data[i] == '\n' || (is_at_end && file->data[i] <= ' ');
		if (is_at_end)
			file->data[i] = '\0';
	}
	return file->failed ? ps_fail_memory(err) : 0;
}

/* What follows word at the start of text; or NULL, also if text is. */
static const char *
after(const char *text, const char *word)
{
	return text && strncmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

/* After a kind, the name may be quoted.  The default profile needs no kind. */
static bool
starts_section(const char *line, struct ps_aws_section section)
{
	const char *rest;
	char quote[2] = "";

	if (!section.kind)
		return after(after(line + 1, section.name), "]");
	if (strcmp(section.kind, "profile") == 0 && after(line, "[default]"))
		return strcmp(section.name, "default") == 0;
	rest = after(line + 1, section.kind);
	if (!rest || strspn(rest, BLANKS) == 0)
		return false;
	rest += strspn(rest, BLANKS);
	if (*rest == '"' || *rest == '\'')
		quote[0] = *rest++;
	rest = after(after(rest, section.name), quote);
	return rest && rest[strspn(rest, BLANKS)] == ']';
}

/* The line's value if it sets the key, in any case; or NULL. */
static const char *
value_of(const char *line, const char *key)
{
	if (strncasecmp(line, key, strlen(key)) != 0)
		return NULL;
	line += strlen(key);
	line += strspn(line, BLANKS);
	return *line == '=' || *line == ':' ? line + 1 + strspn(line + 1, BLANKS) : NULL;
}

static bool
has_no_value(const char *line)
{
	return strcspn(line, "=:") + 1 == strlen(line);
}

const char *
ps_aws_file_find(struct ps_aws_section section, const char *parent, const char *key)
{
	const char *text = (const char *)section.file->data, *outer = "";
	size_t outer_indent = 0;
	bool is_inside = false;

	for (size_t at = 0; at < section.file->size; at += strlen(text + at) + 1) {
		size_t indent = strspn(text + at, BLANKS);
		const char *line = text + at + indent;
		bool is_nested = indent > outer_indent && has_no_value(outer);

		if (!line[0] || line[0] == '#' || line[0] == ';')
			continue;
		if (!is_nested) {
			outer = line;
			outer_indent = indent;
			is_inside = line[0] == '[' ? starts_section(line, section) : is_inside;
		}
		if (is_inside && !key)
			return "";
		if (is_inside && (parent ? is_nested && value_of(outer, parent) : !is_nested) &&
		    value_of(line, key))
			return value_of(line, key);
	}
	return NULL;
}
