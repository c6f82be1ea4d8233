#include "io/remote/http/retry.h"

#include "base/hash.h"
#include "base/time.h"
#include "base/util.h"
#include "io/local/environment.h"

enum {
	RETRIES = 12,
	FEW_RETRIES = 4,
	FIRST_PAUSE_MS = 100,
	MAX_PAUSE_MS = 15000
};

static atomic_bool has_had_response;

void
ps_retry_note_response(void)
{
	atomic_store(&has_had_response, true);
}

/* The pauses vary, so that a job's workers do not all come back at once. */
static int
back_off(const struct ps_retry *retry, struct ps_error *err)
{
	if (retry->failures > 1) {
		int ms = FIRST_PAUSE_MS << PS_MIN(retry->failures - 2, 10);

		ms = PS_MIN(ms, MAX_PAUSE_MS);
		ms -= (int)(ps_unique() % (unsigned)(ms / 4));
		ps_cancel_wait(retry->cancel, -1, ps_now_us() + ms * PS_MILLISECOND);
	}
	return ps_cancel_check(retry->cancel, err);
}

bool
ps_retry(struct ps_retry *retry, int *status, struct ps_error *err)
{
	uint64_t limit = atomic_load(&has_had_response) ? RETRIES : FEW_RETRIES;

	if (*status != PS_AGAIN)
		return false;
	*status = -1;
	if (ps_env_number("PS_REMOTE_RETRIES", 0, 1000000, &limit, err) < 0)
		return false;
	if (retry->few_tries)
		limit = PS_MIN(limit, FEW_RETRIES);
	if (++retry->failures <= limit)
		return back_off(retry, err) == 0;
	if (limit > 0)
		(void)ps_fail(err, "%s (tried %u times)", err->text, retry->failures);
	return false;
}
