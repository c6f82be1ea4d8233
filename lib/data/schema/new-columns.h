/* Giving a model's schema the columns that a table has gained. */
#ifndef PS_DATA_SCHEMA_NEW_COLUMNS_H
#define PS_DATA_SCHEMA_NEW_COLUMNS_H

#include "data/schema/schema.h"

/* Append the features of found that the schema lacks, as new fields, and give the schema's open
 * columns the kinds that they have there.  What is undecided there is undecided here. */
int ps_schema_extend(struct ps_schema *schema, const struct ps_schema *found,
                     const struct ps_text_options *options, struct ps_error *err);

#endif
