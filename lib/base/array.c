#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"

#define HUGE_PAGE ((size_t)2 << 20)

int
ps_array_grow(void *array_address, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = PS_MAX(wanted, *capacity + *capacity / 2);
	char *items;

	if (grown > SIZE_MAX / 2 / item_size)
		return -1;
	memcpy(&items, array_address, sizeof items);
	items = realloc(items, grown * item_size);
	if (!items)
		return -1;
	memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
	memcpy(array_address, &items, sizeof items);
	*capacity = grown;
	return 0;
}

void *
ps_allocate_large(size_t size)
{
	void *memory;

	if (size < 2 * HUGE_PAGE)
		return malloc(size);
	if (posix_memalign(&memory, HUGE_PAGE, size) != 0)
		return NULL;
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

int
ps_reserve_large(float **array, size_t *capacity, size_t wanted)
{
	size_t grown = PS_MAX(wanted, *capacity + *capacity / 2);

	if (wanted <= *capacity)
		return 0;
	free(*array);
	*array = grown > SIZE_MAX / 2 / sizeof **array ? NULL
	                                               : ps_allocate_large(grown * sizeof **array);
	*capacity = *array ? grown : 0;
	return *array ? 0 : -1;
}
