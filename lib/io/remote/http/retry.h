/*
 * Retrying, with exponential backoff:
 *
 *	do
 *		status = try_once(...);
 *	while (ps_retry(&retry, &status, err));
 */
#ifndef PS_IO_REMOTE_HTTP_RETRY_H
#define PS_IO_REMOTE_HTTP_RETRY_H

#include <stdbool.h>

#include "io/channel/cancel.h"

/* In place of -1: a transient failure. */
#define PS_AGAIN (-2)
#define ps_fail_transient(err, ...) (ps_error_set(err, PS_ERROR_FAILURE, 0, __VA_ARGS__), PS_AGAIN)

struct ps_retry {
	const struct ps_cancel *cancel; /* or NULL */
	bool few_tries;                 /* for cleaning up after a failure */
	unsigned failures;              /* in a row */
};

/* Whether to try again, after a pause.  If not, a *status of PS_AGAIN has become -1. */
bool ps_retry(struct ps_retry *retry, int *status, struct ps_error *err);

/* A server has answered.  Until one has, a wrong address is likelier than an outage, and there
 * are fewer tries. */
void ps_retry_note_response(void);

#endif
