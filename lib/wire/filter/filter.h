/* Filters: ways to send less.  A set of them is one number; 0 means that none was chosen. */
#ifndef PS_WIRE_FILTER_FILTER_H
#define PS_WIRE_FILTER_FILTER_H

#include "base/error.h"
#include "wire/proto/lane.h"

enum ps_filter {
	PS_FILTER_KKT = 1 << 0, /* the solver's own: it leaves keys out of its steps */
	PS_FILTER_KEYS = 1 << 1,
	PS_FILTER_COMPACT = 1 << 2,
	PS_FILTER_ZEROS = 1 << 3,
	PS_FILTER_CHANGES = 1 << 4,
	PS_FILTER_LZ4 = 1 << 5,
	PS_FILTER_Q16 = 1 << 6,
	PS_FILTER_Q8 = 1 << 7,
	PS_FILTER_TOPK = 1 << 8,
	PS_FILTER_THRESHOLD = 1 << 9,

	PS_FILTER_GRAIN = 1 << 13,   /* "changes" was named, so it may round */
	PS_FILTER_DEFAULT = 1 << 14, /* also use those that suit the link */
	PS_FILTER_NONE = 1 << 15
};

/* The parameter of topk or threshold, in thousandths. */
#define PS_FILTER_LEVEL_SHIFT 16
#define PS_FILTER_LEVEL (UINT32_MAX << PS_FILTER_LEVEL_SHIFT)

#define PS_FILTERS_LOSSLESS                                                                        \
	(PS_FILTER_KEYS | PS_FILTER_COMPACT | PS_FILTER_ZEROS | PS_FILTER_CHANGES | PS_FILTER_LZ4)
#define PS_FILTERS_QUANTISING (PS_FILTER_Q16 | PS_FILTER_Q8)
#define PS_FILTERS_SPARSIFYING (PS_FILTER_TOPK | PS_FILTER_THRESHOLD)

/* Those that act only on a step with lossy_push, and all that can change a result. */
#define PS_FILTERS_LOSSY_PUSH (PS_FILTERS_QUANTISING | PS_FILTERS_SPARSIFYING | PS_FILTER_LEVEL)
#define PS_FILTERS_LOSSY (PS_FILTERS_LOSSY_PUSH | PS_FILTER_GRAIN)

struct ps_filter_entry {
	const char *name;
	uint32_t bits;
	enum ps_figure figure;   /* the bytes that it saved, in both directions */
	uint32_t excludes;       /* a list may name only one of these */
	double level, max_level; /* its parameter's default and bound; 0 if it takes none */
};

enum {
	PS_FILTER_COUNT = PS_FIGURE_PROBES - PS_FIGURE_SAVED_BY_KKT
};

extern const struct ps_filter_entry ps_filter_table[PS_FILTER_COUNT];

/* Read "none", or names with commas.  A usage error does not say where the text came from. */
int ps_filters_parse(const char *text, uint32_t *filters, struct ps_error *err);

/* The same for $PS_FILTERS; 0 if it is unset or empty. */
int ps_filters_of_environment(uint32_t *filters, struct ps_error *err);

static inline double
ps_filters_level(uint32_t filters)
{
	return (double)(filters >> PS_FILTER_LEVEL_SHIFT) / 1000;
}

/* The figure for the zeros that a push omits: they count for the sparsifier, if there is one. */
static inline enum ps_figure
ps_figure_of_pushed_zeros(uint32_t filters)
{
	return filters & PS_FILTER_TOPK        ? PS_FIGURE_SAVED_BY_TOPK
	       : filters & PS_FILTER_THRESHOLD ? PS_FIGURE_SAVED_BY_THRESHOLD
	                                       : PS_FIGURE_SAVED_BY_ZEROS;
}

#endif
