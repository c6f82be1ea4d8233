/* The AUC within groups of rows, such as each user's. */
#include <stdlib.h>

#include "base/sort.h"
#include "base/util.h"
#include "learn/score/roc.h"

enum {
	AHEAD = 16 /* rows between a prefetch and its use */
};

int
ps_groups_add(struct ps_groups *g, const uint64_t *hashes, size_t count, struct ps_error *err)
{
	uint32_t *numbers;

	if (count == 0)
		return 0;
	if (g->by_row.size / sizeof *numbers + count >= UINT32_MAX)
		return ps_fail(err, "--group takes fewer than 2^32 rows");
	numbers = ps_put_space(&g->by_row, count * sizeof *numbers);
	if (!numbers || ps_map_reserve(&g->numbers, count) < 0)
		return ps_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		struct ps_map_slot *slot = ps_map_slot(&g->numbers, hashes[i]);

		__builtin_prefetch(ps_map_home(&g->numbers, hashes[PS_MIN(i + AHEAD, count - 1)]));
		if (hashes[i] && !slot->value)
			ps_map_store(&g->numbers, slot, hashes[i], g->numbers.count + 1);
		numbers[i] = (uint32_t)slot->value;
		g->missing += !hashes[i];
	}
	return 0;
}

/* A counting sort.  It leaves ends[n] at the end of group n, and returns the largest one's size. */
static size_t
gather(const uint32_t *numbers, const uint64_t *rows, size_t count, uint32_t *ends, size_t groups,
       uint64_t *gathered)
{
	uint32_t start = 0, largest = 0;

	for (size_t i = 0; i < count; i++)
		ends[numbers[i]]++;
	for (size_t n = 0; n <= groups; n++) {
		uint32_t size = ends[n];

		ends[n] = start;
		start += size;
		largest = n > 0 ? PS_MAX(largest, size) : 0;
	}
	for (size_t i = 0; i < count; i++)
		gathered[ends[numbers[i]]++] = rows[i];
	return largest;
}

static double
mean_auc(uint64_t *gathered, const uint32_t *ends, size_t groups, uint64_t *scratch)
{
	double sum = 0, weight = 0;

	for (size_t n = 1; n <= groups; n++) {
		uint64_t *rows = gathered + ends[n - 1];
		size_t count = ends[n] - ends[n - 1];
		struct ps_areas areas;

		ps_sort_keys(rows, scratch, count);
		areas = ps_roc_areas(rows, count);
		if (isnan(areas.auc))
			continue;
		sum += (areas.positive + areas.negative) * areas.auc;
		weight += areas.positive + areas.negative;
	}
	return weight > 0 ? sum / weight : NAN;
}

int
ps_groups_auc(struct ps_groups *g, const uint64_t *rows, double *auc, struct ps_error *err)
{
	size_t count = g->by_row.size / sizeof(uint32_t), groups = g->numbers.count;
	uint64_t *gathered, *scratch = NULL;
	uint32_t *ends;
	int status;

	ps_map_free(&g->numbers);
	gathered = calloc(count + 1, sizeof *gathered);
	ends = calloc(groups + 1, sizeof *ends);
	if (gathered && ends) {
		size_t largest =
		    gather((void *)g->by_row.data, rows, count, ends, groups, gathered);

		scratch = malloc((largest + 1) * sizeof *scratch);
	}
	if ((status = scratch ? 0 : ps_fail_memory(err)) == 0)
		*auc = mean_auc(gathered, ends, groups, scratch);
	free(gathered);
	free(ends);
	free(scratch);
	return status;
}

void
ps_groups_free(struct ps_groups *g)
{
	ps_map_free(&g->numbers);
	ps_buffer_free(&g->by_row);
}
