/* Unclocked clients that add to shared counters.  A read must hold every push that anyone had
 * seen acknowledged when it began, and none twice. */
#include <inttypes.h>

#include "sim.h"

enum {
	KEYS = 12,
	MAX_ROUNDS = 400
};

static uint64_t acknowledged[KEYS], issued[KEYS];

static int
keep_rows(void *context, const uint64_t *keys, size_t count, const float *values)
{
	for (size_t i = 0; i < count; i++)
		((float *)context)[keys[i]] += values[i];
	return 0;
}

static int
check_read(struct ps_client *client, int table, uint64_t first, uint64_t last, struct ps_error *err)
{
	uint64_t least[KEYS], keys[KEYS];
	float values[KEYS] = { 0 };

	memcpy(least, acknowledged, sizeof least);
	for (uint64_t key = 0; key < KEYS; key++)
		keys[key] = key;
	if ((chance(0.1) ? ps_scan(client, table, first, last, keep_rows, values, err)
	                 : ps_wait(client,
	                           ps_pull(client, table, keys + first, last - first + 1,
	                                   values + first, err),
	                           err)) < 0)
		return -1;
	for (uint64_t key = first; key <= last; key++)
		if (values[key] < (float)least[key] || values[key] > (float)issued[key])
			violation("counter %" PRIu64 " reads %g; expected from %" PRIu64
			          " to %" PRIu64,
			          key, values[key], least[key], issued[key]);
	sim.counts[READ_CHECKED]++;
	return 0;
}

static int
add_some(struct ps_client *client, int table, struct ps_error *err)
{
	static const float ones[] = { 1, 1, 1 };
	uint64_t keys[PS_COUNT(ones)];
	size_t count = 1 + draw(PS_COUNT(ones));
	int64_t ticket = -1;

	for (size_t i = 0; i < count; i++)
		issued[keys[i] = draw(KEYS)]++;
	if (chance(0.5))
		ticket = ps_push(client, table, keys, count, ones, err);
	else
		for (size_t i = 0; i < count; i++)
			ticket = ps_push(client, table, &keys[i], 1, ones, err);
	if (ps_wait(client, ticket, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		acknowledged[keys[i]]++;
	return 0;
}

void
adder_run(void *process)
{
	struct ps_client *client = connect_client(process);
	struct ps_error error;
	int table = ps_table_create(client, "sums", 1, "add", &error), result = table < 0 ? -1 : 0;

	for (int round = 0; round < MAX_ROUNDS && result == 0 && !job_over; round++) {
		uint64_t first = draw(KEYS), last = first + draw(PS_MIN(KEYS - first, 3));

		result = chance(0.5) ? add_some(client, table, &error)
		                     : check_read(client, table, first, last, &error);
		net_work(process, (int64_t)draw(100 * PS_MILLISECOND));
	}
	if (result < 0)
		client_failed(process, &error);
	ps_disconnect(client);
}

void
adders_verify(struct ps_client *client)
{
	struct ps_error error;
	int table = ps_table_create(client, "sums", 1, "add", &error);

	if (table < 0 || check_read(client, table, 0, KEYS - 1, &error) < 0)
		violation("the counters cannot be read: %s", error.text);
}

void
adders_prepare(void)
{
	memset(acknowledged, 0, sizeof acknowledged);
	memset(issued, 0, sizeof issued);
}
