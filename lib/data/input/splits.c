/* Dealing the input files into parts, as splits. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "data/input/split-reader.h"

#define IMBALANCE 1.125 /* whole files may give a part this much of an even share */

enum {
	SHORT_SPLIT = 256 << 10, /* so that the shuffle buffer draws on dozens of places */
	MAX_SPLITS = 1 << 16,
	INTERLEAVED = 64, /* splits for each part */
	SLACKS = 16       /* in a split */
};

static void
add(struct ps_splits *splits, struct ps_split split)
{
	splits->failed |= PS_RESERVE(splits->items, splits->room, splits->count + 1) < 0;
	if (!splits->failed)
		splits->items[splits->count++] = split;
}

uint64_t
ps_split_size(const struct ps_split *split, const struct ps_files *files)
{
	return PS_MIN(split->stop, files->items[split->input].size) - split->start;
}

static uint32_t
lightest(const uint64_t *loads, uint32_t parts)
{
	uint32_t best = 0;

	for (uint32_t part = 1; part < parts; part++)
		if (loads[part] < loads[best])
			best = part;
	return best;
}

/* Give each file to the part that has least.  Return whether that comes out balanced. */
static bool
deal_files(struct ps_splits *splits, const struct ps_files *files, uint32_t part, uint32_t parts)
{
	uint64_t *loads = calloc(parts, sizeof *loads), total = 0, heaviest = 0;
	bool shares_pipe = false;

	splits->failed |= !loads;
	for (uint32_t i = 0; loads && i < files->count; i++) {
		uint32_t owner = lightest(loads, parts);

		loads[owner] += files->items[i].size;
		total += files->items[i].size;
		heaviest = PS_MAX(heaviest, loads[owner]);
		shares_pipe |= files->items[i].is_pipe && parts > 1;
		if (owner == part)
			add(splits, PS_WHOLE_FILE(i));
	}
	free(loads);
	return !shares_pipe && (double)heaviest * parts <= (double)total * IMBALANCE;
}

static uint64_t
boundary(uint64_t total, uint32_t part, uint32_t parts)
{
	return (uint64_t)((unsigned __int128)total * part / parts);
}

/* Cut the files that can be split, laid end to end, into equal byte ranges; take turns at the
 * others. */
static void
deal_byte_ranges(struct ps_splits *splits, const struct ps_inputs *in, uint32_t part,
                 uint32_t parts, uint32_t rounds)
{
	const struct ps_files *files = &in->files;
	uint64_t total = 0, base = 0;

	for (uint32_t i = 0; i < files->count; i++)
		total += ps_inputs_can_split(in, i) ? files->items[i].size : 0;
	for (uint32_t i = 0; i < files->count; i++) {
		uint64_t end = base + (ps_inputs_can_split(in, i) ? files->items[i].size : 0);
		struct ps_split split = PS_WHOLE_FILE(i);

		for (uint32_t k = part; end > base && k < rounds * parts; k += parts) {
			uint64_t from = boundary(total, k, rounds * parts);
			uint64_t to = boundary(total, k + 1, rounds * parts);

			split.is_interleaved = rounds > 1;
			split.slack = total / ((uint64_t)rounds * parts * SLACKS);
			split.start = PS_MIN(PS_MAX(from, base), end) - base;
			split.stop = PS_MIN(PS_MAX(to, base), end) - base;
			if (split.start < split.stop)
				add(splits, split);
		}
		base = end;
		/* Each file starts with another part, or short ones would all go to one. */
		split.turn = (uint32_t)(((uint64_t)part + parts - i % parts) % parts);
		split.turns = parts;
		if (!ps_inputs_can_split(in, i))
			add(splits, split);
	}
}

/* Keep the first length bytes of the split at index in its place, and append the others. */
static void
cut_short(struct ps_splits *splits, size_t index, uint64_t size, uint64_t length)
{
	for (; size > length && !splits->failed; size -= length) {
		struct ps_split rest = splits->items[index];

		rest.start += length;
		splits->items[index].stop = rest.start;
		index = splits->count;
		add(splits, rest);
	}
}

/* Cut the splits short where they can be, or else shuffle their row groups, and put all in an order
 * that depends on the seed. */
static void
shuffle(struct ps_splits *splits, const struct ps_inputs *in, uint64_t seed)
{
	const struct ps_files *files = &in->files;
	uint64_t total = 0, length;

	for (size_t i = 0; i < splits->count; i++)
		total += ps_split_size(&splits->items[i], files);
	length = PS_MAX(SHORT_SPLIT, total / MAX_SPLITS);
	for (size_t i = 0, count = splits->count; i < count; i++)
		if (files->items[splits->items[i].input].is_parquet)
			splits->items[i].seed = ps_random(&seed) | 1;
		else if (ps_inputs_can_split(in, splits->items[i].input))
			cut_short(splits, i, ps_split_size(&splits->items[i], files), length);
	for (size_t left = splits->count; left > 1; left--) {
		struct ps_split *drawn = &splits->items[ps_scale(ps_random(&seed), left)];
		struct ps_split last = splits->items[left - 1];

		splits->items[left - 1] = *drawn;
		*drawn = last;
	}
}

int
ps_splits_assign(struct ps_splits *splits, const struct ps_inputs *in,
                 const struct ps_split_reader_options *o, struct ps_error *err)
{
	bool interleaves =
	    o->interleave && o->parts > 1 && in->files.count / o->parts < INTERLEAVED / 8;

	if (o->part >= o->parts)
		return ps_fail_usage(err, "there is no part %u of %u", o->part, o->parts);
	if (interleaves || in->files.count < o->parts ||
	    !deal_files(splits, &in->files, o->part, o->parts)) {
		splits->count = 0;
		deal_byte_ranges(splits, in, o->part, o->parts, interleaves ? INTERLEAVED : 1);
	}
	if (o->shuffle)
		shuffle(splits, in, o->seed);
	return splits->failed ? ps_fail_memory(err) : 0;
}
