/*
 * usage: count-clocks STALENESS|inf CLOCKS [BOUND]
 *
 * At each clock a lane reads every lane's counters, then adds 1 to its own.  A read at clock c
 * must find c - BOUND or more in every counter, and c in its own; BOUND is STALENESS by default.
 * Lane 0 is the slow one: it takes a step only when the others have gone as far ahead as
 * STALENESS should let them, and have had time to go further.  Each lane prints its number and
 * the most by which a counter lagged.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ps/client.h>

enum {
	COUNTERS = 64, /* for each lane; enough to fall on every shard */
	MAX_LANES = 8,
	PATIENCE_MS = 20000,
	SLOWNESS_MS = 10
};

static struct ps_client *client;
static struct ps_error error;
static uint64_t keys[MAX_LANES * COUNTERS];
static float values[MAX_LANES * COUNTERS];
static uint32_t lane, lanes;
static int table;

static int64_t
check(int64_t result)
{
	if (result < 0)
		errx(1, "%s", error.text);
	return result;
}

/* The lanes tell of their reads through files, which the cluster cannot hold back. */
static const char *
read_mark(uint32_t reader, int64_t clock)
{
	static char name[64];

	snprintf(name, sizeof name, "read-%" PRIu32 "-%" PRId64, reader, clock);
	return name;
}

static void
await_others(int64_t clock)
{
	for (uint32_t other = 1; other < lanes; other++)
		for (int waited = 0; access(read_mark(other, clock), F_OK) < 0; waited++) {
			if (waited == PATIENCE_MS)
				errx(1, "lane %" PRIu32 " was held before clock %" PRId64, other,
				     clock);
			poll(NULL, 0, 1);
		}
	poll(NULL, 0, SLOWNESS_MS);
}

/* Return the most by which a counter lags. */
static int64_t
read_counters(int64_t clock, int64_t bound)
{
	size_t count = (size_t)lanes * COUNTERS;
	int64_t worst = 0;

	check(ps_wait(client, ps_pull(client, table, keys, count, values, &error), &error));
	for (size_t i = 0; i < count; i++) {
		int64_t lag = clock - (int64_t)values[i];
		bool exact = i / COUNTERS == lane || bound == 0;

		if (lag > bound || (exact && lag != 0))
			errx(1,
			     "wrong read: at clock %" PRId64 ", lane %" PRIu32
			     " read %g from lane %zu",
			     clock, lane, values[i], i / COUNTERS);
		worst = lag > worst ? lag : worst;
	}
	close((int)check(creat(read_mark(lane, clock), 0666)));
	return worst;
}

static void
take_step(void)
{
	for (size_t i = 0; i < COUNTERS; i++)
		values[i] = 1;
	check(ps_push(client, table, keys + (size_t)lane * COUNTERS, COUNTERS, values, &error));
	check(ps_wait(client, ps_clock(client, &error), &error));
}

int
main(int argc, char *argv[])
{
	int64_t staleness, clocks, bound, worst = 0;

	if (argc < 3)
		errx(2, "usage: count-clocks STALENESS|inf CLOCKS [BOUND]");
	staleness = strcmp(argv[1], "inf") ? strtol(argv[1], NULL, 10) : PS_ASYNCHRONOUS;
	clocks = strtol(argv[2], NULL, 10);
	bound = argc > 3 ? strtol(argv[3], NULL, 10) : staleness;
	for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
		keys[i] = i;
	check(ps_connect(&client, NULL, &error));
	table = (int)check(ps_table_create(client, "counters", 1, "add", &error));
	lane = (uint32_t)check(ps_join(client, (uint32_t)staleness, &lanes, &error));
	if (lanes > MAX_LANES)
		errx(2, "too many lanes");
	for (int64_t clock = 0; clock < clocks; clock++) {
		int64_t lag = read_counters(clock, bound);

		worst = lag > worst ? lag : worst;
		if (lane == 0)
			await_others(clock + staleness < clocks ? clock + staleness : clocks - 1);
		take_step();
	}
	check(ps_finish(client, &error));
	read_counters(clocks, 0);
	ps_disconnect(client);
	printf("%" PRIu32 "\t%" PRId64 "\n", lane, worst);
	return 0;
}
