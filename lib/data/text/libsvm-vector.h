/* The usual features of LIBSVM text, read with AVX2.  libsvm.c reads the rest, and all of them on
 * other CPUs. */
#ifndef PS_DATA_TEXT_LIBSVM_VECTOR_H
#define PS_DATA_TEXT_LIBSVM_VECTOR_H

#include "data/lex/str.h"

/* A row's features so far.  There is room for one to each four bytes of its text, and one more. */
struct ps_features {
	uint64_t *keys;
	float *values;
	size_t count;
	bool is_unsorted;
};

/* Give an empty row the features at the start of the text, perhaps all and perhaps none, and return
 * what follows them.  The text ends its line. */
const char *ps_read_usual_features(struct ps_str text, struct ps_features *row,
                                   struct ps_buffer *scratch);

#endif
