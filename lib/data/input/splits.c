#include "data/input/splits.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

#define IMBALANCE 1.125 /* whole files may give a part this much of its due */

enum {
	SHORT_STRETCH = 256 << 10, /* so that a shuffle's window draws on dozens of places */
	MOST_STRETCHES = 1 << 16,
	INTERLEAVED = 64 /* pieces for each part */
};

static bool
is_plain(const struct ps_file *file)
{
	return !file->is_pipe && !file->is_compressed;
}

static int
add(struct ps_splits *pieces, struct ps_split piece)
{
	if (PS_RESERVE(pieces->items, pieces->room, pieces->count + 1) < 0)
		return -1;
	pieces->items[pieces->count++] = piece;
	return 0;
}

uint64_t
ps_split_size(const struct ps_split *piece, const struct ps_files *files)
{
	return PS_MIN(piece->stop, files->items[piece->input].size) - piece->start;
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

/* Give each file to the part that has least.  Return 1 if that comes out balanced. */
static int
deal_whole(struct ps_splits *pieces, const struct ps_files *files, uint32_t part, uint32_t parts)
{
	uint64_t *loads = calloc(parts, sizeof *loads), total = 0, heaviest = 0;
	int status = loads ? 1 : -1;

	for (uint32_t i = 0; status > 0 && i < files->count; i++) {
		uint32_t owner = lightest(loads, parts);

		loads[owner] += files->items[i].size;
		total += files->items[i].size;
		heaviest = PS_MAX(heaviest, loads[owner]);
		if (files->items[i].is_pipe && parts > 1)
			status = 0;
		else if (owner == part && add(pieces, PS_WHOLE_FILE(i)) < 0)
			status = -1;
	}
	free(loads);
	return status <= 0 ? status : (double)heaviest * parts <= (double)total * IMBALANCE;
}

static uint64_t
boundary(uint64_t total, uint32_t part, uint32_t parts)
{
	return (uint64_t)((unsigned __int128)total * part / parts);
}

static bool
can_cut(const struct ps_files *files, uint32_t input, bool may_cut)
{
	return may_cut && is_plain(&files->items[input]);
}

/* Cut the plain files, laid end to end, into equal stretches; take turns at the others. */
static int
deal_cut(struct ps_splits *pieces, const struct ps_files *files, bool may_cut, uint32_t part,
         uint32_t parts, uint32_t rounds)
{
	uint64_t total = 0, base = 0;

	for (uint32_t i = 0; i < files->count; i++)
		total += can_cut(files, i, may_cut) ? files->items[i].size : 0;
	for (uint32_t i = 0; i < files->count; i++) {
		uint64_t end = base + (can_cut(files, i, may_cut) ? files->items[i].size : 0);
		struct ps_split piece = PS_WHOLE_FILE(i);

		for (uint32_t k = part; end > base && k < rounds * parts; k += parts) {
			uint64_t from = boundary(total, k, rounds * parts);
			uint64_t to = boundary(total, k + 1, rounds * parts);

			piece.start = PS_MIN(PS_MAX(from, base), end) - base;
			piece.stop = PS_MIN(PS_MAX(to, base), end) - base;
			if (piece.start < piece.stop && add(pieces, piece) < 0)
				return -1;
		}
		base = end;
		/* Each file starts with another part, or short ones would all go to one. */
		piece.turn = (uint32_t)(((uint64_t)part + parts - i % parts) % parts);
		piece.turns = parts;
		if (!can_cut(files, i, may_cut) && add(pieces, piece) < 0)
			return -1;
	}
	return 0;
}

int
ps_splits_assign(struct ps_splits *pieces, const struct ps_files *files, bool may_cut,
                 uint32_t part, uint32_t parts, struct ps_error *err)
{
	int status;

	if (parts == 0 || part >= parts)
		return ps_fail_usage(err, "there is no part %u of %u", part, parts);
	status = files->count >= parts ? deal_whole(pieces, files, part, parts) : 0;
	if (status == 0) {
		pieces->count = 0;
		status = deal_cut(pieces, files, may_cut, part, parts, 1);
	}
	return status < 0 ? ps_fail_memory(err) : 0;
}

int
ps_splits_interleave(struct ps_splits *pieces, const struct ps_files *files, bool may_cut,
                     uint32_t part, uint32_t parts, struct ps_error *err)
{
	if (parts < 2 || files->count / parts >= INTERLEAVED / 8)
		return ps_splits_assign(pieces, files, may_cut, part, parts, err);
	return deal_cut(pieces, files, may_cut, part, parts, INTERLEAVED) < 0 ? ps_fail_memory(err)
	                                                                      : 0;
}

/* Keep the first stretch of the piece at index in its place, and append the others. */
static int
cut_short(struct ps_splits *pieces, size_t index, uint64_t size, uint64_t stretch)
{
	for (; size > stretch; size -= stretch) {
		struct ps_split rest = pieces->items[index];

		rest.start += stretch;
		pieces->items[index].stop = rest.start;
		index = pieces->count;
		if (add(pieces, rest) < 0)
			return -1;
	}
	return 0;
}

int
ps_splits_shuffle(struct ps_splits *pieces, const struct ps_files *files, bool may_cut,
                  uint64_t seed, struct ps_error *err)
{
	uint64_t total = 0, stretch;

	for (size_t i = 0; i < pieces->count; i++)
		total += ps_split_size(&pieces->items[i], files);
	stretch = PS_MAX(SHORT_STRETCH, total / MOST_STRETCHES);
	for (size_t i = 0, count = pieces->count; i < count; i++)
		if (may_cut && is_plain(&files->items[pieces->items[i].input]) &&
		    cut_short(pieces, i, ps_split_size(&pieces->items[i], files), stretch) < 0)
			return ps_fail_memory(err);
	for (size_t left = pieces->count; left > 1; left--) {
		struct ps_split *drawn = &pieces->items[ps_scale(ps_random(&seed), left)];
		struct ps_split last = pieces->items[left - 1];

		pieces->items[left - 1] = *drawn;
		*drawn = last;
	}
	return 0;
}
