/* Growing arrays. */
#ifndef PS_BASE_ARRAY_H
#define PS_BASE_ARRAY_H

#include <stddef.h>

/* Make array, of capacity items, hold at least wanted; new items are zero.
 * Return -1 when memory runs out, leaving the array as it was. */
#define PS_RESERVE(array, capacity, wanted)                                                        \
	((wanted) <= (capacity)                                                                    \
	     ? 0                                                                                   \
	     : ps_array_grow(&(array), &(capacity), wanted, sizeof(__typeof__(*(array)))))

int ps_array_grow(void *array_address, size_t *capacity, size_t wanted, size_t item_size);

/* As malloc, for an array that is large and read at random: it asks for huge pages. */
void *ps_allocate_large(size_t size);

/* PS_RESERVE for such an array of floats, whose contents are neither kept nor cleared. */
int ps_reserve_large(float **array, size_t *capacity, size_t wanted);

#endif
