/*
 * The key-value client; ps-client(3) is its manual.
 *
 *	ps_connect(&client, NULL, &err);
 *	table = ps_table_create(client, "w", 1, "adagrad rate=0.1", &err);
 *	ps_wait(client, ps_pull(client, table, keys, count, weights, &err), &err);
 *	ps_push(client, table, keys, count, gradients, &err);
 *	ps_finish(client, &err);
 *	ps_disconnect(client);
 *
 * A call that fails returns -1 and fills *err.  One thread uses a client at a time.
 */
#ifndef PS_CLIENT_H
#define PS_CLIENT_H

#include <stddef.h>
#include <stdint.h>

#include <ps/error.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ps_client;

/* The staleness that never waits. */
#define PS_ASYNCHRONOUS UINT32_MAX

/* Connect to the cluster at address, or at $PS_CLUSTER for NULL; with neither, embed a shard.
 * On success the caller owns *out and passes it to ps_disconnect; else it is NULL. */
PS_API int ps_connect(struct ps_client **out, const char *address, struct ps_error *err);

/* Release the client without waiting: call ps_finish first.  NULL is allowed. */
PS_API void ps_disconnect(struct ps_client *client);

/* Return the number of the table with this name, creating it if need be; one that exists must
 * match.  rule is add, sgd, sgdm, adagrad, rowwise, ftrl, adam or one that the shards have loaded,
 * then settings: "ftrl rate=0.1 l1=1". */
PS_API int ps_table_create(struct ps_client *client, const char *name, uint32_t width,
                           const char *rule, struct ps_error *err);

/* Return the number of a table that exists, and set *width unless width is NULL. */
PS_API int ps_table_open(struct ps_client *client, const char *name, uint32_t *width,
                         struct ps_error *err);

/* Start to apply count rows of values to keys, and return a ticket.  Both arrays are copied.
 * Keys may come in any order; the rows of a repeated key are summed.  A push counts once. */
PS_API int64_t ps_push(struct ps_client *client, int table, const uint64_t *keys, size_t count,
                       const float *values, struct ps_error *err);

/* Start to read count rows into values, and return a ticket.  keys is copied; values must stay
 * valid until the ticket has been waited for.  An absent key reads as its initial value. */
PS_API int64_t ps_pull(struct ps_client *client, int table, const uint64_t *keys, size_t count,
                       float *values, struct ps_error *err);

/* Wait for a ticket and all before it.  Given -1, return -1 and leave *err as it is. */
PS_API int ps_wait(struct ps_client *client, int64_t ticket, struct ps_error *err);

/* Called with rows borrowed for the call.  Return 0 to go on, or a positive number to stop. */
typedef int ps_scan_fn(void *context, const uint64_t *keys, size_t count, const float *values);

/* Pass the stored rows with first <= key <= last to visit, in key order.
 * Return 0, or the number with which visit stopped. */
PS_API int ps_scan(struct ps_client *client, int table, uint64_t first, uint64_t last,
                   ps_scan_fn *visit, void *context, struct ps_error *err);

/* The same three calls for doubles.  A table under add holds doubles, so these count exactly up to
 * 2^53.  Either kind of call works on any table. */
typedef int ps_scan_double_fn(void *context, const uint64_t *keys, size_t count,
                              const double *values);

PS_API int64_t ps_push_double(struct ps_client *client, int table, const uint64_t *keys,
                              size_t count, const double *values, struct ps_error *err);
PS_API int64_t ps_pull_double(struct ps_client *client, int table, const uint64_t *keys,
                              size_t count, double *values, struct ps_error *err);
PS_API int ps_scan_double(struct ps_client *client, int table, uint64_t first, uint64_t last,
                          ps_scan_double_fn *visit, void *context, struct ps_error *err);

/* Tables as sparse vectors, computed on by the shards.  A vector is the weights of a table's stored
 * rows with first <= key <= last.  Each call waits for all tickets, and then for its own end. */
struct ps_norms {
	uint64_t rows, nonzeros;
	double l1, l2, max;
};

PS_API int ps_vector_norms(struct ps_client *client, int x, uint64_t first, uint64_t last,
                           struct ps_norms *norms, struct ps_error *err);
PS_API int ps_vector_dot(struct ps_client *client, int x, int y, uint64_t first, uint64_t last,
                         double *dot, struct ps_error *err);

/* y += a * x, and x *= a.  Each counts once.  No rule runs, and the rest of its state is kept. */
PS_API int ps_vector_axpy(struct ps_client *client, double a, int x, int y, uint64_t first,
                          uint64_t last, struct ps_error *err);
PS_API int ps_vector_scale(struct ps_client *client, double a, int x, uint64_t first, uint64_t last,
                           struct ps_error *err);

/* Become one lane of a job, and wait until all the cluster's workers have.  From here on pushes
 * are held until ps_clock, and a pull at clock c includes every lane's pushes of clock
 * c - staleness - 1 and earlier.  Return this lane's number, and set *lanes unless NULL. */
PS_API int ps_join(struct ps_client *client, uint32_t staleness, uint32_t *lanes,
                   struct ps_error *err);

/* Send this clock's pushes as one step and advance the clock.  Return a ticket. */
PS_API int64_t ps_clock(struct ps_client *client, struct ps_error *err);

/* Wait until every push is acknowledged.  After ps_join, end the lane and wait for the others. */
PS_API int ps_finish(struct ps_client *client, struct ps_error *err);

#ifdef __cplusplus
}
#endif

#endif
