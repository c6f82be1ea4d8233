/* A snapshot as a tree of JSON values, which the other formats for programs are made from. */
#ifndef PS_STAT_JSON_H
#define PS_STAT_JSON_H

#include <jansson.h>

#include "stat/snapshot.h"

/* Both give a new reference, or NULL when memory runs out. */
json_t *ps_json_of_snapshot(const struct ps_stat_snapshot *snapshot);

/* Paths and messages may hold any bytes, and JSON only UTF-8. */
json_t *ps_json_of_text(const char *text);

/* Append a value on one line, and release it.  NULL sets out->failed. */
void ps_json_put(struct ps_buffer *out, json_t *value);

#endif
