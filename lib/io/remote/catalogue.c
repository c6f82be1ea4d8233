#include "io/remote/catalogue.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

struct listed {
	char *name;
	struct ps_object object;
	size_t references;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *entries;
static void *masked_names; /* of URLs with secrets, kept for good */

static int
compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

static int
compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct listed *
find(const char *name)
{
	struct listed **found =
	    tfind(&(struct listed){ .name = (char *)name }, &entries, compare_entries);

	return found ? *found : NULL;
}

static void
free_entry(struct listed *entry)
{
	free(entry->object.url);
	free(entry->name);
	free(entry);
}

static struct listed *
insert(const char *name, const struct ps_object *object)
{
	struct listed *entry = malloc(sizeof *entry);

	if (!entry)
		return NULL;
	*entry = (struct listed){ .name = strdup(name), .object = *object };
	entry->object.url = ps_url_at(object->url, "%s", object->url->path);
	if (entry->name && entry->object.url && tsearch(entry, &entries, compare_entries))
		return entry;
	free_entry(entry);
	return NULL;
}

static bool
is_same(const struct ps_object *a, const struct ps_object *b)
{
	return strcmp(a->url->name, b->url->name) == 0 &&
	       strcmp(a->url->login, b->url->login) == 0 &&
	       strcmp(a->url->query, b->url->query) == 0 && a->info.size == b->info.size &&
	       a->info.version == b->info.version;
}

/* Objects that would print alike are told apart by a number. */
static struct listed *
find_or_insert(const struct ps_object *object)
{
	struct ps_buffer name = { 0 };
	struct listed *entry;

	for (unsigned number = 1;; number++) {
		ps_buffer_clear(&name);
		ps_put_printf(&name, "%s", object->url->name);
		if (number > 1)
			ps_put_printf(&name, "#%u", number);
		entry = find(ps_buffer_text(&name));
		if (!entry || is_same(&entry->object, object))
			break;
	}
	if (!entry && !name.failed)
		entry = insert(ps_buffer_text(&name), object);
	ps_buffer_free(&name);
	return entry;
}

const char *
ps_catalogue_add(const struct ps_object *object)
{
	struct listed *entry;

	pthread_mutex_lock(&lock);
	entry = find_or_insert(object);
	if (entry)
		entry->references++;
	pthread_mutex_unlock(&lock);
	return entry ? entry->name : NULL;
}

void
ps_catalogue_drop(const char *name)
{
	struct listed *entry;

	pthread_mutex_lock(&lock);
	entry = find(name);
	if (entry && --entry->references == 0) {
		tdelete(entry, &entries, compare_entries);
		free_entry(entry);
	}
	pthread_mutex_unlock(&lock);
}

int
ps_catalogue_find(const char *name, struct ps_object *object, struct ps_error *err)
{
	struct listed *entry;

	pthread_mutex_lock(&lock);
	entry = find(name);
	if (entry) {
		*object = entry->object;
		object->url = ps_url_at(object->url, "%s", object->url->path);
	}
	pthread_mutex_unlock(&lock);
	return entry && !object->url ? ps_fail_memory(err) : entry != NULL;
}

static const char *
intern_masked(const char *name)
{
	char *copy = strdup(name);
	char **kept = copy ? tsearch(copy, &masked_names, compare_texts) : NULL;

	if (!kept || *kept != copy)
		free(copy);
	return kept ? *kept : "a URL";
}

const char *
ps_catalogue_name(const char *text)
{
	struct ps_url *url = ps_url_parse(text);

	if (!url)
		return "a URL";
	pthread_mutex_lock(&lock);
	if (!find(text) && strcmp(text, url->name) != 0)
		text = intern_masked(url->name);
	pthread_mutex_unlock(&lock);
	free(url);
	return text;
}
