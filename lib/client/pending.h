/* A pending request: a push, a pull or a step whose rows the client has copied and put in order. */
#ifndef PS_CLIENT_PENDING_H
#define PS_CLIENT_PENDING_H

#include "client/core.h"

/* NULL when memory runs out. */
struct ps_pending *ps_pending_new(const struct ps_request_args *args, size_t tables,
                                  struct ps_error *err);

/* Add a table's rows to push, summing those of a repeated key.  On failure p is freed. */
int ps_pending_add_push(struct ps_pending *p, struct ps_row_shape shape, const uint64_t *keys,
                        size_t count, const void *values, bool doubles, struct ps_error *err);

/* Likewise the keys to pull, and where their rows go. */
int ps_pending_add_pull(struct ps_pending *p, struct ps_row_shape shape, const uint64_t *keys,
                        size_t count, void *values, bool doubles, struct ps_error *err);

/* Take p, and return its ticket. */
int64_t ps_pending_submit(struct ps_client *c, struct ps_pending *p, struct ps_error *err);

#endif
