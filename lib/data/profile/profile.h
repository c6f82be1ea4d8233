/* What the rows of the inputs look like, as a whole.  formats/profile.md specifies the bytes. */
#ifndef PS_DATA_PROFILE_PROFILE_H
#define PS_DATA_PROFILE_PROFILE_H

#include <limits.h>
#include <math.h>

#include "data/record/sparse.h"
#include "data/schema/schema.h"

/* Values up to this size suit the solvers as they are, and so do those down to the second. */
#define PS_PLAIN_VALUE 8.0F
#define PS_TINY_VALUE 0x1p-10F

enum {
	PS_PROFILED_LABELS = 64
};

enum ps_profile_flag {
	PS_PROFILE_GROUPED = 1, /* the labels depend on where the rows lie */
	PS_PROFILE_FRACTIONS = 2,
	PS_PROFILE_WORDS = 4
};

struct ps_moments {
	double count, mean, variance, least, most;
};

/* A column of numbers, or another key whose values are not plain. */
struct ps_key_profile {
	uint64_t position;
	struct ps_moments values, logarithms; /* the latter of sign(x) ln(1 + |x|) */
	double skew;
};

struct ps_label_share {
	uint64_t hash;
	double weight;
};

/* Zero it to start. */
struct ps_input_profile {
	double rows;               /* that were seen */
	double features;           /* the sum of their squared values, each at most 1 */
	struct ps_moments weights; /* of the rows that have any */
	struct ps_moments labels;  /* of those that are numbers, by weight */
	uint32_t flags, distinct_labels;
	struct ps_dense_shape shape;
	uint32_t share_count; /* 0 if there are too many labels */
	struct ps_label_share shares[PS_PROFILED_LABELS];
	uint8_t fields[PS_MAX_FIELDS / CHAR_BIT];
	struct ps_key_profile *keys; /* in ascending order of position */
	size_t key_count, key_room;
};

void ps_input_profile_free(struct ps_input_profile *p);

/* row-stats.c: fill a zeroed profile, all but its shape and whether it is grouped. */
int ps_profile_rows(struct ps_input_profile *p, const struct ps_sparse *rows,
                    const struct ps_schema *schema, struct ps_error *err);

/* Whether runs of these rows differ in their labels far more than by chance. */
bool ps_labels_are_grouped(const struct ps_sparse *rows);

uint64_t ps_label_hash(struct ps_label label);

/* The share of the rows' weight that the label with this hash has; 0 if it was not seen. */
double ps_profile_share(const struct ps_input_profile *p, uint64_t hash);

static inline bool
ps_profile_has_field(const struct ps_input_profile *p, uint32_t field)
{
	return p->fields[field / CHAR_BIT] >> field % CHAR_BIT & 1;
}

void ps_profile_encode(const struct ps_input_profile *p, struct ps_buffer *out);

/* Add an encoded profile of other rows. */
int ps_profile_merge(struct ps_input_profile *p, struct ps_bytes other, struct ps_error *err);

/* Let the first take in the second. */
void ps_moments_merge(struct ps_moments *m, struct ps_moments other);

static inline double
ps_root_mean_square(struct ps_moments m)
{
	return sqrt(m.variance + m.mean * m.mean);
}

static inline void
ps_moments_add(struct ps_moments *m, double value, double weight)
{
	ps_moments_merge(m, (struct ps_moments){ weight, value, 0, value, value });
}

#endif
