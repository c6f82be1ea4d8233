#include "io/remote/directory.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

#define WILDCARDS "*?[{"

enum {
	NAME_SIZE = 1024,
	MAX_DEPTH = 100
};

struct walk {
	ps_object_visitor *visit;
	void *context;
	size_t matches;
	unsigned depth;
};

static int descend(struct walk *w, const struct ps_object *object, const char *pattern,
                   struct ps_error *err);

int
ps_dir_entries_add(struct ps_dir_entries *entries, const char *name, struct ps_object_info info,
                   struct ps_error *err)
{
	struct ps_dir_entry entry = { .info = info };

	if (PS_RESERVE(entries->items, entries->capacity, entries->count + 1) < 0 ||
	    !(entry.name = strdup(name)))
		return ps_fail_memory(err);
	entries->items[entries->count++] = entry;
	return 0;
}

void
ps_dir_entries_free(struct ps_dir_entries *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		free(entries->items[i].name);
	free(entries->items);
	*entries = (struct ps_dir_entries){ 0 };
}

int
ps_directory_check_empty(const struct ps_service *service, const struct ps_url *url,
                         const char *upload_id, struct ps_error *err)
{
	struct ps_dir_entries entries = { 0 };
	int status = service->list(url, false, &entries, err) < 0 ? -1 : 0;

	for (size_t i = 0; status == 0 && i < entries.count; i++)
		if (!strstr(entries.items[i].name, upload_id))
			status = ps_fail(err, "the directory is not empty");
	ps_dir_entries_free(&entries);
	return status;
}

int
ps_object_stat(struct ps_object *object, struct ps_error *err)
{
	int found = object->service->stat(object->url, &object->info, err);

	if (found == 0)
		return ps_fail(err, "%s: No such file or directory", object->url->name);
	return found < 0 ? ps_fail_at(err, "%s", object->url->name) : 0;
}

/* The innermost braces go first, so they may nest. */
bool
ps_name_matches(const char *pattern, const char *name)
{
	const char *close = strchr(pattern, '}');
	const char *open = close ? memrchr(pattern, '{', (size_t)(close - pattern)) : NULL;

	if (!open)
		return fnmatch(pattern, name, 0) == 0;
	for (const char *choice = open + 1; choice <= close;) {
		int size = (int)strcspn(choice, ",}");
		char chosen[NAME_SIZE];

		snprintf(chosen, sizeof chosen, "%.*s%.*s%s", (int)(open - pattern), pattern, size,
		         choice, close + 1);
		if (ps_name_matches(chosen, name))
			return true;
		choice += size + 1;
	}
	return false;
}

/* An empty pattern takes all but hidden names.  A name may also hold wildcards itself. */
static bool
is_chosen(const char *pattern, const char *name)
{
	char first[NAME_SIZE];

	snprintf(first, sizeof first, "%.*s", (int)strcspn(pattern, "/"), pattern);
	if (ps_name_is_hidden(name) && name[0] != first[0])
		return false;
	return !first[0] || strcmp(first, name) == 0 || ps_name_matches(first, name);
}

static int
compare_entries(const void *left, const void *right)
{
	const struct ps_dir_entry *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	return order ? order : a->info.is_directory - b->info.is_directory;
}

static int
list_sorted(const struct ps_object *directory, struct ps_dir_entries *entries, struct ps_error *err)
{
	if (directory->service->list(directory->url, true, entries, err) < 0)
		return -1;
	for (size_t i = 0; i < entries->count; i++)
		if (ps_skip_prefix(entries->items[i].name, PS_INCOMPLETE))
			return ps_fail(err,
			               "incomplete: its writer is still at work, or was killed "
			               "(it holds %s)",
			               entries->items[i].name);
	if (entries->count > 1)
		qsort(entries->items, entries->count, sizeof *entries->items, compare_entries);
	return 0;
}

/* rest is what follows the part of the pattern that the entry matched. */
static int
visit_entry(struct walk *w, const struct ps_object *directory, const struct ps_dir_entry *entry,
            const char *rest, struct ps_error *err)
{
	const struct ps_url *url = directory->url;
	struct ps_object child = { .service = directory->service, .info = entry->info };
	int status;

	if (rest[0] == '/' && !entry->info.is_directory)
		return 0;
	rest += strspn(rest, "/");
	w->matches += !rest[0];
	child.url = ps_url_at(url, "%s%s%s%s", url->path, ps_url_slash(url), entry->name,
	                      entry->info.is_directory ? "/" : "");
	status = child.url ? descend(w, &child, rest, err) : ps_fail_memory(err);
	free(child.url);
	return status;
}

static int
descend(struct walk *w, const struct ps_object *object, const char *pattern, struct ps_error *err)
{
	struct ps_dir_entries entries = { 0 };
	int status = 0;

	if (!object->info.is_directory)
		return w->visit(w->context, object, err);
	if (w->depth == MAX_DEPTH)
		return ps_fail(err, "directories are nested more than %d deep", MAX_DEPTH);
	if (list_sorted(object, &entries, err) < 0)
		status = ps_fail_at(err, "%s", object->url->name);
	for (size_t i = 0; status == 0 && !pattern[0] && i < entries.count; i++)
		if (strcmp(entries.items[i].name, PS_DELTA_LOG) == 0)
			status = ps_fail(err, "%s: " PS_DELTA_ADVICE, object->url->name);
	w->depth++;
	for (size_t i = 0; status == 0 && i < entries.count; i++)
		if (is_chosen(pattern, entries.items[i].name))
			status = visit_entry(w, object, &entries.items[i],
			                     pattern + strcspn(pattern, "/"), err);
	w->depth--;
	ps_dir_entries_free(&entries);
	return status;
}

static int
expand(struct walk *w, const struct ps_object *top, struct ps_error *err)
{
	const char *path = top->url->path;
	const char *pattern = (const char *)memrchr(path, '/', strcspn(path, WILDCARDS)) + 1;
	struct ps_object base = { .service = top->service, .info.is_directory = true };
	int status;

	base.url = ps_url_at(top->url, "%.*s", (int)(pattern - path), path);
	status = base.url ? descend(w, &base, pattern, err) : ps_fail_memory(err);
	free(base.url);
	if (status == 0 && w->matches == 0)
		return ps_fail(err, "%s: nothing matches", top->url->name);
	return status;
}

int
ps_walk(struct ps_object *top, ps_object_visitor *visit, void *context, struct ps_error *err)
{
	struct walk w = { .visit = visit, .context = context };

	if (top->service->list && strpbrk(top->url->path, WILDCARDS))
		return expand(&w, top, err);
	return ps_object_stat(top, err) < 0 ? -1 : descend(&w, top, "", err);
}
