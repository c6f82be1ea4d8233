#include "io/remote/catalogue.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

struct card {
	char *name;
	struct ps_object object;
	size_t holders;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *cards;
static void *masked_names; /* of URLs with secrets, kept for good */

static int
compare_cards(const void *a, const void *b)
{
	return strcmp(((const struct card *)a)->name, ((const struct card *)b)->name);
}

static int
compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct card *
find(const char *name)
{
	struct card **found = tfind(&(struct card){ .name = (char *)name }, &cards, compare_cards);

	return found ? *found : NULL;
}

static void
free_card(struct card *card)
{
	free(card->object.url);
	free(card->name);
	free(card);
}

static struct card *
insert(const char *name, const struct ps_object *object)
{
	struct card *card = malloc(sizeof *card);

	if (!card)
		return NULL;
	*card = (struct card){ .name = strdup(name), .object = *object };
	card->object.url = ps_url_at(object->url, "%s", object->url->path);
	if (card->name && card->object.url && tsearch(card, &cards, compare_cards))
		return card;
	free_card(card);
	return NULL;
}

static bool
is_same(const struct ps_object *a, const struct ps_object *b)
{
	return strcmp(a->url->name, b->url->name) == 0 &&
	       strcmp(a->url->login, b->url->login) == 0 &&
	       strcmp(a->url->query, b->url->query) == 0 && a->facts.size == b->facts.size &&
	       a->facts.version == b->facts.version;
}

/* Objects that would print alike are told apart by a number. */
static struct card *
card_for(const struct ps_object *object)
{
	struct ps_buffer name = { 0 };
	struct card *card;

	for (unsigned number = 1;; number++) {
		ps_buffer_clear(&name);
		ps_put_printf(&name, "%s", object->url->name);
		if (number > 1)
			ps_put_printf(&name, "#%u", number);
		card = find(ps_buffer_text(&name));
		if (!card || is_same(&card->object, object))
			break;
	}
	if (!card && !name.failed)
		card = insert(ps_buffer_text(&name), object);
	ps_buffer_free(&name);
	return card;
}

const char *
ps_catalogue_add(const struct ps_object *object)
{
	struct card *card;

	pthread_mutex_lock(&lock);
	card = card_for(object);
	if (card)
		card->holders++;
	pthread_mutex_unlock(&lock);
	return card ? card->name : NULL;
}

void
ps_catalogue_drop(const char *name)
{
	struct card *card;

	pthread_mutex_lock(&lock);
	card = find(name);
	if (card && --card->holders == 0) {
		tdelete(card, &cards, compare_cards);
		free_card(card);
	}
	pthread_mutex_unlock(&lock);
}

int
ps_catalogue_find(const char *name, struct ps_object *object, struct ps_error *err)
{
	struct card *card;

	pthread_mutex_lock(&lock);
	card = find(name);
	if (card) {
		*object = card->object;
		object->url = ps_url_at(object->url, "%s", object->url->path);
	}
	pthread_mutex_unlock(&lock);
	return card && !object->url ? ps_fail_memory(err) : card != NULL;
}

static const char *
keep_masked(const char *name)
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
		text = keep_masked(url->name);
	pthread_mutex_unlock(&lock);
	free(url);
	return text;
}
