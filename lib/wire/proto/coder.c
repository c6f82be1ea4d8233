#include "wire/proto/coder.h"

#include <stdlib.h>

#include "base/util.h"

void
ps_code_raw(struct ps_coder c, void *data, size_t size)
{
	const void *from;

	if (c.out)
		ps_put(c.out, data, size);
	else if ((from = ps_get_array(c.in, 1, size)))
		ps_copy(data, from, size);
}

void
ps_code_text(struct ps_coder c, char *text, size_t capacity)
{
	if (c.out)
		ps_put_text(c.out, text);
	else
		ps_get_text(c.in, text, capacity);
}

void
ps_code_blob(struct ps_coder c, struct ps_bytes *blob)
{
	if (c.out)
		ps_put_blob(c.out, blob->data, blob->size);
	else
		*blob = ps_get_blob(c.in);
}

void *
ps_get_list(struct ps_bytes *in, size_t least_size, size_t item_size, uint32_t *count)
{
	void *items;

	*count = ps_get_count(in, least_size);
	items = *count <= PS_MAX_LIST ? calloc(*count + 1, item_size) : NULL;
	if (!items) {
		in->failed = true;
		*count = 0;
	}
	return items;
}

void
ps_code_list(struct ps_coder c, void *array_address, uint32_t *count, size_t least_size,
             size_t item_size)
{
	if (c.out) {
		ps_put_u32(c.out, *count);
	} else {
		void *items = ps_get_list(c.in, least_size, item_size, count);

		memcpy(array_address, &items, sizeof items);
	}
}
