/* Reading records as if their text had been converted by another schema of the same table. */
#ifndef PS_DATA_INPUT_ADAPTER_H
#define PS_DATA_INPUT_ADAPTER_H

#include "data/schema/format.h"

/* Set the first two members, which are borrowed, and zero the rest. */
struct ps_adapter {
	const struct ps_schema *wanted;
	const struct ps_text_options *options;
	bool is_needed; /* else the rows are right as they are */
	struct ps_schema stored;
	uint32_t *fields; /* for each stored field, the wanted one, or UINT32_MAX to leave it out */
};

/* Prepare for rows of this encoded schema; fail if they cannot be adapted. */
int ps_adapter_start(struct ps_adapter *a, struct ps_bytes stored, struct ps_error *err);

/* Adapt the last of the rows. */
int ps_adapt_row(const struct ps_adapter *a, struct ps_sparse *rows, struct ps_error *err);

void ps_adapter_free(struct ps_adapter *a);

#endif
