/* The structs of Apache Arrow's C data and C stream interfaces, whose layout its specification
 * fixes. */
#ifndef PS_DATA_ARROW_ABI_H
#define PS_DATA_ARROW_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifndef ARROW_C_DATA_INTERFACE /* which Arrow's own header defines */

struct ArrowSchema {
	const char *format, *name, *metadata;
	int64_t flags, n_children;
	struct ArrowSchema **children, *dictionary;
	void (*release)(struct ArrowSchema *);
	void *private_data;
};

struct ArrowArray {
	int64_t length, null_count, offset, n_buffers, n_children;
	const void **buffers;
	struct ArrowArray **children, *dictionary;
	void (*release)(struct ArrowArray *);
	void *private_data;
};

struct ArrowArrayStream {
	int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
	int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
	const char *(*get_last_error)(struct ArrowArrayStream *);
	void (*release)(struct ArrowArrayStream *);
	void *private_data;
};

#endif

/* Any of the three, unless it is released already or zeroed. */
#define PS_ARROW_RELEASE(object) ((object)->release ? (object)->release(object) : (void)0)

/* How far a time zone is ahead of UTC, from one moment to before another; all in seconds. */
struct ps_zone_span {
	int64_t from, until, offset;
};

/* What C's library does slowly or not at all, and Arrow's has. */
struct ps_arrow_runtime {
	/* The fewest digits that read back exactly, in at most 32 bytes.  Return the length. */
	size_t (*format_double)(char *text, double value);

	/* Return -1 for an unknown zone. */
	int (*find_span)(const char *zone, int64_t moment, struct ps_zone_span *span);
};

#endif
