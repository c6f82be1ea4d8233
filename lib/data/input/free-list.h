/* Structs that keep their memory from one use to the next.  Any thread may take or give one. */
#ifndef PS_DATA_INPUT_FREE_LIST_H
#define PS_DATA_INPUT_FREE_LIST_H

#include <pthread.h>
#include <stddef.h>

/* The first member of such a struct. */
struct ps_free_item {
	struct ps_free_item *next;
	pthread_t user;
	void (*destroy)(void *item); /* frees what its members hold */
};

struct ps_free_list {
	pthread_mutex_t lock;
	struct ps_free_item *first;
};

#define PS_EMPTY_FREE_LIST ((struct ps_free_list){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Take one, if possible one that is in this thread's cache.  A new one is zeros; or NULL. */
void *ps_free_list_take(struct ps_free_list *list, size_t size, void (*destroy)(void *item));
void ps_free_list_give(struct ps_free_list *list, struct ps_free_item *item);

/* Free those that are in the list. */
void ps_free_list_clear(struct ps_free_list *list);

#endif
