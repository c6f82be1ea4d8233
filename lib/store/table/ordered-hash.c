#include "store/table/ordered-hash.h"

#include <assert.h>

#include "base/util.h"

enum {
	MIN_CAPACITY = 8,
	LARGE = 1 << 16, /* homes, from which memory counts for more than speed */
	DEFAULT_TAIL = 64
};

/* What a table searches until it has slots of its own. */
static const uint64_t no_words[PS_ORDERED_WINDOW * (1 + PS_ORDERED_MAX_PAYLOAD / 8)];

void
ps_ordered_init(struct ps_ordered_hash *s, size_t payload_size, uint32_t range, unsigned range_bits,
                struct ps_arena *arena)
{
	assert(payload_size <= PS_ORDERED_MAX_PAYLOAD);
	assert(range_bits >= 1 && range_bits <= 16 && range >> range_bits == 0);
	*s = (struct ps_ordered_hash){
		.words = (uint64_t *)no_words,
		.stride = 1 + (payload_size + sizeof *s->words - 1) / sizeof *s->words,
		.range = range,
		.range_bits = range_bits,
		.arena = arena,
	};
}

static size_t
size_of(const struct ps_ordered_hash *s)
{
	return (s->end + PS_ORDERED_WINDOW) * s->stride * sizeof *s->words;
}

void
ps_ordered_free(struct ps_ordered_hash *s)
{
	if (s->words != no_words)
		ps_arena_release(s->arena, s->words, size_of(s));
}

void
ps_ordered_check(const struct ps_ordered_hash *s)
{
	assert(s->count <= s->max_count && s->max_count <= s->capacity && s->capacity <= s->end);
	assert(*ps_ordered_slot(s, s->end) == 0); /* every search stops there */
}

size_t
ps_ordered_bisect(const struct ps_ordered_hash *s, size_t slot, uint64_t tag)
{
	size_t end = s->end;

	while (slot < end) {
		size_t middle = slot + (end - slot) / 2;

		if (ps_ordered_precedes(s, middle, tag))
			slot = middle + 1;
		else
			end = middle;
	}
	return slot;
}

static inline void
copy_slot(uint64_t *to, const uint64_t *from, size_t stride)
{
	if (stride == PS_ORDERED_PAIR)
		memcpy(to, from, PS_ORDERED_PAIR * sizeof *to);
	else
		ps_copy_few(to, from, stride * sizeof *to / sizeof(float));
}

bool
ps_ordered_insert(struct ps_ordered_hash *s, size_t slot, uint64_t tag, size_t *budget)
{
	uint64_t *at = ps_ordered_slot(s, slot);
	size_t gap = slot;

	if (s->count == s->max_count)
		return false;
	while (*ps_ordered_slot(s, gap))
		gap++;
	if (gap == s->end || gap - slot > *budget)
		return false;
	if (gap > slot) {
		*budget -= gap - slot;
		memmove(at + s->stride, at, (gap - slot) * s->stride * sizeof *at);
		memset(at, 0, s->stride * sizeof *at);
	}
	*at = tag;
	s->count++;
	return true;
}

/* A large table fills to 85% and then grows by a quarter, so 16-byte slots cost under 24 a key. */
static size_t
max_keys(size_t capacity)
{
	return capacity < LARGE ? capacity * 5 / 8 : capacity * 17 / 20;
}

/* Ranges fill at the same pace.  So that they grow in different requests, each one's sizes are
 * offset by its own fraction of a step: of a doubling while small, then of a quarter. */
static size_t
capacity_for(const struct ps_ordered_hash *s, size_t keys)
{
	size_t capacity;

	for (size_t step = MIN_CAPACITY; step < LARGE; step *= 2) {
		capacity = step + (step * s->range >> s->range_bits);
		if (max_keys(capacity) >= keys)
			return capacity;
	}
	capacity = LARGE + ((size_t)LARGE / 4 * s->range >> s->range_bits);
	while (max_keys(capacity) < keys)
		capacity += capacity / 4;
	return capacity;
}

/* Copy old slots from *from on, while their tags are at most `last`, into slots from `next` on.
 * Return the slot after those used; at to->end, copying may be incomplete.  An empty slot is copied
 * too, but over an empty one, since a branch on it could not be predicted. */
static size_t
copy_run(const struct ps_ordered_hash *old, size_t *from, uint64_t last,
         const struct ps_ordered_hash *to, size_t next)
{
	const struct ps_ordered_hash source = *old, target = *to; /* kept in registers */
	size_t slot = *from;

	for (; slot < source.end && next < target.end; slot++) {
		uint64_t tag = *ps_ordered_slot(&source, slot);
		size_t home = ps_ordered_home(&target, tag);

		if (tag > last)
			break;
		next = PS_MAX(next, home);
		copy_slot(ps_ordered_slot(&target, next), ps_ordered_slot(&source, slot),
		          source.stride);
		next += tag != 0;
	}
	*from = slot;
	return next;
}

/* Return false if the tail is too short. */
static bool
fill(const struct ps_ordered_hash *to, const struct ps_ordered_hash *old, const uint64_t *positions,
     size_t count)
{
	size_t from = 0, next = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t tag = ps_ordered_tag(to, positions[i]);

		next = copy_run(old, &from, tag, to, next);
		if (next == to->end)
			return false;
		next = PS_MAX(next, ps_ordered_home(to, tag));
		*ps_ordered_slot(to, next++) = tag;
	}
	return copy_run(old, &from, UINT64_MAX, to, next) < to->end;
}

/* A long tail is kept while it is in use. */
static size_t
first_tail(const struct ps_ordered_hash *old, size_t max_count)
{
	size_t tail = old->end - old->capacity;

	if (tail > DEFAULT_TAIL && *ps_ordered_slot(old, old->capacity + tail / 8))
		return tail;
	return PS_MIN(max_count + 1, DEFAULT_TAIL);
}

int
ps_ordered_merge(struct ps_ordered_hash *s, const uint64_t *positions, size_t count)
{
	struct ps_ordered_hash grown = *s;

	grown.count += count;
	grown.capacity = capacity_for(s, grown.count);
	grown.max_count = max_keys(grown.capacity);
	for (size_t tail = first_tail(s, grown.max_count);; tail *= 4) {
		grown.end = grown.capacity + tail;
		if (grown.end > UINT32_MAX)
			return -1;
		grown.words = ps_arena_alloc(s->arena, size_of(&grown));
		if (!grown.words)
			return -1;
		if (fill(&grown, s, positions, count))
			break;
		ps_ordered_free(&grown);
	}
	ps_ordered_free(s);
	*s = grown;
	ps_ordered_check(s);
	return 0;
}
