/* A list of users or of items: each one's position, and its name if that is known. */
#ifndef PS_LEARN_SCORE_ID_LIST_H
#define PS_LEARN_SCORE_ID_LIST_H

#include <stdio.h>

#include "base/bytes.h"

/* Zero it to start. */
struct ps_id_list {
	size_t count;
	struct ps_buffer positions, starts, text;
};

void ps_id_list_free(struct ps_id_list *list);

/* Add an id, or more text to the last one's name. */
int ps_id_list_add(struct ps_id_list *list, uint64_t position, const char *name,
                   struct ps_error *err);
int ps_id_list_extend_name(struct ps_id_list *list, const char *text, struct ps_error *err);

/* By position. */
int ps_id_list_sort(struct ps_id_list *list, struct ps_error *err);

/* In a sorted list: the id's index, or else the count. */
size_t ps_id_list_find(const struct ps_id_list *list, uint64_t position);

static inline const uint64_t *
ps_id_positions(const struct ps_id_list *list)
{
	return (const void *)list->positions.data;
}

/* Empty if it is not known. */
static inline const char *
ps_id_name(const struct ps_id_list *list, size_t index)
{
	return (const char *)list->text.data + ((const uint64_t *)list->starts.data)[index];
}

/* Print the name, on one line; or else the key. */
void ps_id_print(const struct ps_id_list *list, size_t index, FILE *out);

#endif
