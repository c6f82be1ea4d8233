/* The options that name columns, and what they make of a table's. */
#ifndef PS_DATA_SCHEMA_COLUMN_OPTIONS_H
#define PS_DATA_SCHEMA_COLUMN_OPTIONS_H

#include "data/schema/format.h"

/* Whether some option gives a column by name, so that there must be a header. */
bool ps_options_name_columns(const struct ps_text_options *options);

/* Whether one gives the column that has this key in the schema. */
bool ps_options_name_column(const struct ps_text_options *options, const struct ps_schema *s,
                            uint64_t key);

/* Whether --ignore gives the name of what holds a column of this name. */
bool ps_options_ignore_parent(const struct ps_text_options *options, struct ps_str name);

/* Whether a column of this name is taken for the label when no option gives one. */
bool ps_is_usual_label(const char *name);

/* The column with this name or number; or NULL, with an error that names the option. */
const struct ps_column *ps_column_select(const struct ps_schema *schema, const char *option,
                                         const char *text, struct ps_error *err);

/* Where not all columns are known: add those that the list names, and that are not there. */
int ps_columns_add_named(struct ps_schema *columns, const char *list, enum ps_kind kind,
                         struct ps_error *err);

/* Give the kind to the columns that its option lists.  If strict, each must be there. */
int ps_columns_assign(struct ps_schema *columns, const struct ps_text_options *options,
                      enum ps_kind kind, bool strict, struct ps_error *err);

/* Give a table's columns the kinds that the options name; the profile is to infer the others. */
int ps_columns_assign_all(struct ps_schema *columns, const struct ps_text_options *options,
                          bool is_beside_model, struct ps_error *err);

/* For each column, whether the option of this kind lists it; or NULL.  The caller frees it. */
bool *ps_columns_named(const struct ps_schema *schema, const struct ps_text_options *options,
                       enum ps_kind kind);

/* Put columns that all have kinds in the order of their fields, and add the crosses. */
int ps_columns_arrange(struct ps_schema *schema, const struct ps_text_options *options,
                       struct ps_error *err);

/* Fail if two columns that are in use have one name. */
int ps_columns_check_names(const struct ps_schema *columns, struct ps_error *err);

/* Refuse options that contradict a schema that came from elsewhere. */
int ps_columns_check_options(const struct ps_schema *schema, const struct ps_text_options *options,
                             struct ps_error *err);

/* Whether --categorical names the first so many fields, in their order, and no others. */
bool ps_categories_come_first(const struct ps_schema *s, const struct ps_text_options *options,
                              size_t count);

/* new-columns.c: append the features of found that a model's schema lacks, as new fields, and give
 * its open columns the kinds that they have there.  What is undecided there is undecided here. */
int ps_schema_extend(struct ps_schema *schema, const struct ps_schema *found,
                     const struct ps_text_options *options, struct ps_error *err);

#endif
