#include "data/input/free-list.h"

#include <stdlib.h>

enum {
	MAX_SEARCHED = 16
};

static struct ps_free_item **
find_own(struct ps_free_list *list)
{
	struct ps_free_item **link = &list->first;

	for (int i = 0; *link && i < MAX_SEARCHED; i++, link = &(*link)->next)
		if (pthread_equal((*link)->user, pthread_self()))
			return link;
	return &list->first;
}

void *
ps_free_list_take(struct ps_free_list *list, size_t size, void (*destroy)(void *item))
{
	struct ps_free_item **link, *item;

	pthread_mutex_lock(&list->lock);
	link = find_own(list);
	if ((item = *link))
		*link = item->next;
	pthread_mutex_unlock(&list->lock);
	if (!item && (item = calloc(1, size)))
		item->destroy = destroy;
	return item;
}

void
ps_free_list_give(struct ps_free_list *list, struct ps_free_item *item)
{
	item->user = pthread_self();
	pthread_mutex_lock(&list->lock);
	item->next = list->first;
	list->first = item;
	pthread_mutex_unlock(&list->lock);
}

void
ps_free_list_clear(struct ps_free_list *list)
{
	struct ps_free_item *item, *next;

	pthread_mutex_lock(&list->lock);
	item = list->first;
	list->first = NULL;
	pthread_mutex_unlock(&list->lock);
	for (; item; item = next) {
		next = item->next;
		item->destroy(item);
		free(item);
	}
}
