/* Turning inputs into record streams. */
#ifndef PS_DATA_PARTITION_H
#define PS_DATA_PARTITION_H

#include "data/input/inputs.h"

struct ps_partition_options {
	uint32_t part, parts; /* of the inputs, to read */
	const char *folder;   /* NULL: one stream, to standard output */
	uint32_t files;       /* in the folder */
	bool no_names;
};

#define PS_COUNTED_LABELS 8
#define PS_LABEL_SIZE 48

struct ps_partition_summary {
	uint64_t rows, entries, bytes;
	uint64_t unlabelled, worded;
	double least_label, most_label; /* of the numbers */
	size_t label_count;             /* one more than PS_COUNTED_LABELS if there are many */
	struct ps_label_count {
		double number;
		char word[PS_LABEL_SIZE];
		uint64_t rows;
	} labels[PS_COUNTED_LABELS];
};

int ps_partition(struct ps_inputs *inputs, const struct ps_partition_options *options,
                 struct ps_partition_summary *summary, struct ps_error *err);

#endif
