/* Tables as lines of text, in and out.  Memory is bounded, whatever the input's length. */
#ifndef PS_CLIENT_KV_LINES_H
#define PS_CLIENT_KV_LINES_H

#include <stdio.h>

#include <ps/client.h>

/* Apply each "key value..." line of standard input as one update.  At a bad line, all the lines
 * before it are applied and no others; the error says so. */
int ps_lines_push(struct ps_client *client, const char *name, struct ps_error *err);

/* Print "key<TAB>value value..." for each key of standard input, before waiting for more. */
int ps_lines_pull(struct ps_client *client, const char *name, FILE *out, struct ps_error *err);

/* Print the stored rows with first <= key <= last likewise. */
int ps_lines_scan(struct ps_client *client, const char *name, uint64_t first, uint64_t last,
                  FILE *out, struct ps_error *err);

/* Print "name<TAB>width<TAB>rule" for each table. */
int ps_lines_tables(struct ps_client *client, FILE *out, struct ps_error *err);

#endif
