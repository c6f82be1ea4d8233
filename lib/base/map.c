#include "base/map.h"

#include <stdlib.h>

#include "base/util.h"

enum {
	MIN_CAPACITY = 64
};

/* At most two thirds of the slots are in use. */
int
ps_map_reserve(struct ps_map *map, size_t more)
{
	size_t keys = map->count + more, needed = PS_MAX(keys + keys / 2 + 1, MIN_CAPACITY);
	struct ps_map grown = { .capacity = PS_MAX(needed, 2 * map->capacity),
		                .count = map->count };

	if (more <= map->capacity && needed <= map->capacity)
		return 0;
	if (more > SIZE_MAX / 4 || !(grown.slots = calloc(grown.capacity, sizeof *grown.slots)))
		return -1;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*ps_map_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return 0;
}

/* The gap would cut off the rest of its cluster, so those keys are put in again. */
void
ps_map_remove(struct ps_map *map, struct ps_map_slot *slot)
{
	size_t at = (size_t)(slot - map->slots);

	slot->value = 0;
	map->count--;
	while (map->slots[at = (at + 1) % map->capacity].value) {
		struct ps_map_slot moved = map->slots[at];

		map->slots[at].value = 0;
		*ps_map_slot(map, moved.key) = moved;
	}
}

void
ps_map_clear(struct ps_map *map)
{
	if (map->count > 0)
		memset(map->slots, 0, map->capacity * sizeof *map->slots);
	map->count = 0;
}

void
ps_map_free(struct ps_map *map)
{
	free(map->slots);
	*map = (struct ps_map){ 0 };
}
