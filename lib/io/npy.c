#include "io/npy.h"

#include <stdio.h>

enum {
	PREFIX_SIZE = 10,
	TEXT_SIZE = 128 - PREFIX_SIZE /* any shape fits, and the rows are aligned */
};

int
ps_npy_write_header(struct ps_output *out, size_t rows, size_t columns, struct ps_error *err)
{
	static const unsigned char prefix[PREFIX_SIZE] = { 0x93, 'N', 'U', 'M',       'P',
		                                           'Y',  1,   0,   TEXT_SIZE, 0 };
	char text[TEXT_SIZE];
	int size = snprintf(text, sizeof text,
	                    "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }", rows,
	                    columns);

	memset(text + size, ' ', sizeof text - (size_t)size);
	text[sizeof text - 1] = '\n';
	if (ps_output_write(out, prefix, sizeof prefix, err) < 0)
		return -1;
	return ps_output_write(out, text, sizeof text, err);
}
