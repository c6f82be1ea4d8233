#include "learn/score/id-list.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "data/print.h"

void
ps_id_list_free(struct ps_id_list *list)
{
	ps_buffer_free(&list->positions);
	ps_buffer_free(&list->starts);
	ps_buffer_free(&list->text);
	list->count = 0;
}

int
ps_id_list_add(struct ps_id_list *list, uint64_t position, const char *name, struct ps_error *err)
{
	if (list->count == UINT32_MAX)
		return ps_fail(err, "too many users or items to hold");
	ps_put_u64(&list->positions, position);
	ps_put_u64(&list->starts, list->text.size);
	ps_put(&list->text, name, strlen(name) + 1);
	if (list->positions.failed || list->starts.failed || list->text.failed)
		return ps_fail_memory(err);
	list->count++;
	return 0;
}

int
ps_id_list_extend_name(struct ps_id_list *list, const char *text, struct ps_error *err)
{
	list->text.size--;
	ps_put(&list->text, text, strlen(text) + 1);
	return list->text.failed ? ps_fail_memory(err) : 0;
}

int
ps_id_list_sort(struct ps_id_list *list, struct ps_error *err)
{
	uint64_t *positions = (void *)list->positions.data, *starts = (void *)list->starts.data;
	struct ps_sort_item *order = calloc(2 * list->count + 1, sizeof *order);

	if (!order)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < list->count; i++)
		order[i] = (struct ps_sort_item){ positions[i], i };
	ps_sort(order, order + list->count, list->count);
	for (size_t i = 0; i < list->count; i++) {
		positions[i] = order[i].key;
		order[i].key = starts[order[i].index];
	}
	for (size_t i = 0; i < list->count; i++)
		starts[i] = order[i].key;
	free(order);
	return 0;
}

size_t
ps_id_list_find(const struct ps_id_list *list, uint64_t position)
{
	const uint64_t *found = ps_find_u64(ps_id_positions(list), list->count, position);

	return found ? (size_t)(found - ps_id_positions(list)) : list->count;
}

void
ps_id_print(const struct ps_id_list *list, size_t index, FILE *out)
{
	const char *name = ps_id_name(list, index);

	if (name[0])
		ps_print_escaped(name, out);
	else
		fprintf(out, "%" PRIu64, ps_key(ps_id_positions(list)[index]));
}
