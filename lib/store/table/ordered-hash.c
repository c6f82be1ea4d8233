#include "store/table/ordered-hash.h"

#include <assert.h>

#include "base/util.h"
#include "compute/simd.h"

enum {
	MIN_CAPACITY = 8,
	LARGE = 1 << 16, /* homes, from which memory counts for more than speed */
	DEFAULT_TAIL = 64,
	NEAR_BUCKETS = 8, /* searched in turn, before bisecting */
	AHEAD = 128,      /* keys between a prefetch and its use */
	SLOT_SIZE = PS_ORDERED_WORDS * sizeof(uint64_t)
};

/* What a table searches until it has slots of its own. */
static const uint64_t no_words[PS_ORDERED_BUCKET * PS_ORDERED_WORDS];

void
ps_ordered_init(struct ps_ordered_hash *s, uint32_t range, unsigned range_bits,
                struct ps_arena *arena)
{
	assert(range_bits >= 1 && range_bits <= 16 && range >> range_bits == 0);
	*s = (struct ps_ordered_hash){
		.words = (uint64_t *)no_words,
		.range = range,
		.range_bits = range_bits,
		.arena = arena,
	};
}

static size_t
size_of(const struct ps_ordered_hash *s)
{
	return (s->end + PS_ORDERED_BUCKET) * SLOT_SIZE;
}

void
ps_ordered_free(struct ps_ordered_hash *s)
{
	if (s->words != no_words)
		ps_arena_release(s->arena, s->words, size_of(s));
}

/* Whether the slot is in use, by an earlier position.  From a tag's home on, these slots come
 * first. */
PS_ALWAYS_INLINE bool
precedes(const struct ps_ordered_hash *s, size_t slot, uint64_t tag)
{
	return *ps_ordered_slot(s, slot) > tag;
}

/* The first slot of a bucket that does not precede, or else its last.  Counting has no branch to
 * mispredict, as a search would. */
PS_ALWAYS_INLINE size_t
seek_in_bucket(const struct ps_ordered_hash *s, size_t bucket, uint64_t tag)
{
	return bucket + precedes(s, bucket, tag) + precedes(s, bucket + 1, tag) +
	       precedes(s, bucket + 2, tag);
}

/* Positions that arrive in order, or were chosen to collide, make clusters too long to walk. */
static size_t
bisect(const struct ps_ordered_hash *s, size_t slot, uint64_t tag)
{
	for (size_t end = s->end; slot < end;) {
		size_t middle = slot + (end - slot) / 2;

		if (precedes(s, middle, tag))
			slot = middle + 1;
		else
			end = middle;
	}
	return slot;
}

PS_ALWAYS_INLINE size_t
seek(const struct ps_ordered_hash *s, uint64_t tag)
{
	size_t bucket = ps_ordered_home(s, tag);

	for (int i = 0; i < NEAR_BUCKETS; i++, bucket += PS_ORDERED_BUCKET)
		if (!precedes(s, bucket + PS_ORDERED_BUCKET - 1, tag))
			return seek_in_bucket(s, bucket, tag);
	return bisect(s, bucket, tag);
}

size_t
ps_ordered_seek(const struct ps_ordered_hash *s, uint64_t tag)
{
	return seek(s, tag);
}

/* The slots at which to look first for `count` keys, and the tags of the group's. */
PS_KERNEL(list_first_tries,
          (const struct ps_ordered_hash *table, const struct ps_ordered_lookup *l, size_t count,
           uint32_t *restrict slots, uint64_t *restrict tags),
          (table, l, count, slots, tags))
{
	const struct ps_ordered_hash s = *table;
	const uint64_t *positions = l->positions;
	const uint32_t *hints = l->hints;

	for (size_t i = 0; hints && i < count; i++)
		slots[i] = PS_MIN(hints[i], (uint32_t)s.end);
	for (size_t i = 0; !hints && i < count; i++)
		slots[i] = (uint32_t)ps_ordered_home(&s, ps_ordered_tag(&s, positions[i]));
	for (size_t i = 0, group = l->count; i < group; i++)
		tags[i] = ps_ordered_tag(&s, positions[i]);
}

size_t
ps_ordered_prefetch_first(const struct ps_ordered_hash *table, const uint64_t *positions,
                          size_t count)
{
	const struct ps_ordered_hash s = *table;

	count = PS_MIN(count, AHEAD);
	for (size_t i = 0; i < count; i++)
		ps_ordered_prefetch(&s, ps_ordered_home(&s, ps_ordered_tag(&s, positions[i])));
	return count;
}

void
ps_ordered_lookup_start(const struct ps_ordered_hash *s, struct ps_ordered_lookup *l,
                        const uint64_t *positions, size_t count, const uint32_t *hints)
{
	l->positions = positions;
	l->hints = hints;
	l->count = 0;
	l->left = count;
	l->budget = (int64_t)(4 * s->end + 64 * count);
}

/* Look at one cache line for each key, and list those that are not there.  No branch depends on
 * what is loaded, so the loads never wait for one another. */
PS_ALWAYS_INLINE size_t
try_first_lines(const struct ps_ordered_hash *s, struct ps_ordered_lookup *restrict l,
                const uint32_t *tries, size_t listed, const uint64_t *tags, bool is_hinted)
{
	size_t missed = 0;

#pragma GCC unroll 2
	for (size_t i = 0, count = l->count; i < count; i++) {
		size_t slot = is_hinted ? tries[i] : seek_in_bucket(s, tries[i], tags[i]);

		if (i + AHEAD < listed)
			ps_ordered_prefetch(s, tries[i + AHEAD]);
		l->slots[i] = (uint32_t)slot;
		l->payloads[i] = ps_ordered_slot(s, slot)[1];
		l->absent[missed] = (uint16_t)i;
		missed += *ps_ordered_slot(s, slot) != tags[i];
	}
	return missed;
}

/* Whether a key has overflowed its bucket or is about to be inserted, the next one is needed. */
static inline size_t
seek_missed(const struct ps_ordered_hash *s, struct ps_ordered_lookup *restrict l,
            const uint64_t *tags, size_t missed)
{
	size_t absent = 0;

	for (size_t k = 0; k < missed; k++)
		ps_ordered_prefetch(s, l->slots[l->absent[k]] + PS_ORDERED_BUCKET);
	for (size_t k = 0; k < missed; k++) {
		uint16_t i = l->absent[k];
		size_t slot = seek(s, tags[i]);
		bool is_absent = *ps_ordered_slot(s, slot) != tags[i];

		l->slots[i] = (uint32_t)slot;
		l->payloads[i] = ps_ordered_slot(s, slot)[1] & ((uint64_t)is_absent - 1);
		l->absent[absent] = i;
		absent += is_absent;
	}
	return absent;
}

bool
ps_ordered_lookup_next(const struct ps_ordered_hash *table, struct ps_ordered_lookup *l)
{
	const struct ps_ordered_hash s = *table; /* kept in registers */
	uint32_t tries[PS_ORDERED_GROUP + AHEAD];
	uint64_t tags[PS_ORDERED_GROUP];
	bool is_first = l->count == 0;
	size_t listed, missed;

	if (l->left == l->count)
		return false;
	l->positions += l->count;
	l->hints = l->hints ? l->hints + l->count : NULL;
	l->left -= l->count;
	l->count = PS_MIN(l->left, PS_ORDERED_GROUP);
	listed = PS_MIN(l->left, PS_COUNT(tries));
	list_first_tries(table, l, listed, tries, tags);
	for (size_t i = 0; is_first && i < PS_MIN(listed, AHEAD); i++)
		ps_ordered_prefetch(&s, tries[i]);

	missed = l->hints ? try_first_lines(&s, l, tries, listed, tags, true)
	                  : try_first_lines(&s, l, tries, listed, tags, false);
	l->absent_count = seek_missed(&s, l, tags, missed);
	return true;
}

void
ps_ordered_store(const struct ps_ordered_hash *table, const struct ps_ordered_lookup *l)
{
	const struct ps_ordered_hash s = *table;

#pragma GCC unroll 4
	for (size_t i = 0, count = l->count; i < count; i++)
		ps_ordered_slot(&s, l->slots[i])[1] = l->payloads[i];
}

/* Put a tag in a slot, moving the rest of its cluster on by one; return the last slot changed. */
static inline size_t
shift_in(const struct ps_ordered_hash *s, size_t slot, uint64_t tag)
{
	for (uint64_t payload = 0;; slot++) {
		uint64_t *words = ps_ordered_slot(s, slot), old_tag = words[0],
		         old_payload = words[1];

		words[0] = tag;
		words[1] = payload;
		if (!(tag = old_tag))
			return slot;
		payload = old_payload;
	}
}

size_t
ps_ordered_insert(struct ps_ordered_hash *table, struct ps_ordered_lookup *l)
{
	const struct ps_ordered_hash s = *table;
	size_t most = PS_MIN(l->absent_count, s.max_count - s.count), done = 0;

	for (; done < most && l->budget > 0 && !*ps_ordered_slot(&s, s.end - 1); done++) {
		size_t i = l->absent[done], slot = l->slots[i];
		size_t last = shift_in(&s, slot, ps_ordered_tag(&s, l->positions[i]));

		l->budget -= (int64_t)(last - slot);
		for (i++; i < l->count && l->slots[i] <= last; i++, l->budget--)
			l->slots[i] =
			    (uint32_t)ps_ordered_seek(&s, ps_ordered_tag(&s, l->positions[i]));
	}
	table->count += done;
	assert(table->count <= table->max_count);
	return done;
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

/* Copy old slots from *from on, as far as the tag `last`, into slots from `next` on.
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

		if (-tag > -last)
			break;
		next = PS_MAX(next, home);
		memcpy(ps_ordered_slot(&target, next), ps_ordered_slot(&source, slot), SLOT_SIZE);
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
	return copy_run(old, &from, 1, to, next) < to->end;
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
	assert(s->count <= s->max_count && s->max_count <= s->capacity);
	assert(*ps_ordered_slot(s, s->end) == 0); /* every search stops there */
	return 0;
}
