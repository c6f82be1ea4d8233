#include "learn/footprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "client/admin/control.h"
#include "wire/metrics/counters.h"

static void
print_shards(struct ps_client *client, FILE *out)
{
	struct ps_cluster_status status;
	struct ps_error unheard;
	uint64_t keys = 0, memory = 0;
	uint32_t remote = 0, answered_ranges = 0;

	if (ps_cluster_status(client, true, &status, &unheard) < 0)
		return;
	for (const struct ps_shard_status *shard = status.shards;
	     shard < status.shards + status.shard_count; shard++) {
		if (!shard->counters)
			continue;
		answered_ranges += shard->primary_ranges;
		keys += shard->counters->keys;
		memory += shard->counters->memory;
		remote += ps_client_is_remote(client, shard->address);
	}
	fprintf(out, "replicas\t%" PRIu32 "\nremote_shards\t%" PRIu32 "\n", status.replicas,
	        remote);
	if (answered_ranges == status.ranges)
		fprintf(out, "keys\t%" PRIu64 "\nshard_memory\t%" PRIu64 "\n", keys, memory);
	ps_cluster_status_free(&status);
}

/* getrusage would give the peak of whatever program started this one, if that was higher. */
static void
print_peak_memory(FILE *out)
{
	static const char label[] = "VmHWM:";
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	if (!status)
		return;
	while (fgets(line, sizeof line, status))
		if (strncmp(line, label, sizeof label - 1) == 0)
			fprintf(out, "worker_memory\t%llu\n",
			        strtoull(line + sizeof label - 1, NULL, 10) * 1024);
	fclose(status);
}

void
ps_footprint_print(struct ps_client *client, FILE *out)
{
	print_shards(client, out);
	print_peak_memory(out);
	fprintf(out, "cores\t%u\n", ps_usable_cores());
}
