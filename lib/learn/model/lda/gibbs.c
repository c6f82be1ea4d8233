#include "learn/model/lda/gibbs.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/simd.h"

enum {
	GROUP = PS_TOPIC_GROUP,
	LINE_FLOATS = 16,
	MOST_BRANCHES = 256, /* of the tree; and leaves of a branch */
	TREE_BITS = 40       /* of a draw's random ones; the rest choose within the row */
};

#define FROM_TREE UINT32_MAX

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i */
#define EACH_STRAND(i) _Pragma("GCC unroll 4") for (uint32_t i = 0; i < PS_GIBBS_STREAMS; i++)

/* With an item for each place in a group, */
typedef float floats __attribute__((vector_size(GROUP * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(GROUP * sizeof(int32_t))));
typedef int16_t shorts __attribute__((vector_size(GROUP * sizeof(int16_t))));

/* and for each stream. */
typedef float strand_floats __attribute__((vector_size(PS_GIBBS_STREAMS * sizeof(float))));
typedef int32_t strand_ints __attribute__((vector_size(PS_GIBBS_STREAMS * sizeof(int32_t))));

/* An array with an item for each topic, and padding. */
static void *
by_topic(const struct ps_gibbs *s, size_t item_size, bool *failed)
{
	size_t size = ((size_t)s->topics / MOST_BRANCHES + 1) * MOST_BRANCHES * item_size + 64;
	void *items = aligned_alloc(64, size);

	*failed |= !items;
	return items ? memset(items, 0, size) : NULL;
}

int
ps_gibbs_open(struct ps_gibbs *s, uint32_t topics, uint32_t count)
{
	bool failed = false;

	s->topics = topics;
	s->count = count;
	while (1U << s->branch_bits < GROUP || 1U << 2 * s->branch_bits < topics)
		s->branch_bits++;
	s->own = by_topic(s, sizeof *s->own, &failed);
	s->others = by_topic(s, sizeof *s->others, &failed);
	for (struct ps_gibbs_stream *t = s->each; t < s->each + PS_GIBBS_STREAMS; t++) {
		t->counts = by_topic(s, sizeof *t->counts, &failed);
		t->q = by_topic(s, sizeof *t->q, &failed);
		t->running = by_topic(s, sizeof *t->running, &failed);
		t->marks = by_topic(s, 1, &failed);
		t->branch_sums = by_topic(s, sizeof *t->branch_sums, &failed);
	}
	return -failed;
}

void
ps_gibbs_free(struct ps_gibbs *s)
{
	free(s->own);
	free(s->others);
	for (struct ps_gibbs_stream *t = s->each; t < s->each + PS_GIBBS_STREAMS; t++) {
		free(t->counts);
		free(t->q);
		free(t->running);
		free(t->marks);
		free(t->branch_sums);
	}
}

/* From here on `dense` is a constant, so that each kind of row gets a loop of its own. */

PS_KERNEL_INLINE void
refresh(const struct ps_gibbs *s, struct ps_gibbs_stream *t, uint32_t topic, bool dense)
{
	float q =
	    (t->counts[topic] + s->order.outer_prior) / ((float)s->own[topic] + s->others[topic]);

	if (!dense) {
		double change = (double)q - t->q[topic];

		t->branch_sums[topic >> s->branch_bits] += change;
		t->sum += change;
	}
	t->q[topic] = q;
}

PS_KERNEL_INLINE void
mark(struct ps_gibbs_stream *t, uint32_t topic)
{
	t->marks[topic / 64] |= UINT64_C(1) << topic % 64;
}

static void
reset(const struct ps_gibbs *s, struct ps_gibbs_stream *t)
{
	t->token = t->end = 0;
	t->sum = 0;
	for (uint32_t topic = 0; topic < s->topics; topic++) {
		t->branch_sums[topic] = t->q[topic] = 0;
		refresh(s, t, topic, false);
	}
}

/* Give the stream the next outer row that has tokens, or return false. */
PS_KERNEL_INLINE bool
take_outer(struct ps_gibbs *s, struct ps_gibbs_stream *t, bool dense)
{
	const uint32_t *starts = s->order.starts;
	struct ps_topic_count_row row;

	while (s->taken < s->order.count && starts[s->taken] == starts[s->taken + 1])
		s->taken++;
	if (s->taken == s->order.count)
		return false;
	t->outer = s->taken++;
	t->token = starts[t->outer];
	t->end = starts[t->outer + 1];
	row = ps_topic_counts_row(&s->order.outer, t->outer);
	for (uint32_t i = 0, size = *row.size; i < size; i++) {
		t->counts[row.topics[i]] = row.counts[i];
		mark(t, row.topics[i]);
		if (!dense)
			refresh(s, t, row.topics[i], dense);
	}
	for (uint32_t topic = 0, topics = s->topics; dense && topic < topics; topic++)
		refresh(s, t, topic, dense);
	return true;
}

/* Move the stream's counts back to their row. */
PS_KERNEL_INLINE void
return_outer(const struct ps_gibbs *s, struct ps_gibbs_stream *t, bool dense)
{
	const struct ps_topic_count_row row = ps_topic_counts_row(&s->order.outer, t->outer);
	uint32_t size = 0;

	for (uint32_t first = 0; first < s->topics; first += 64) {
		for (uint64_t bits = t->marks[first / 64]; bits; bits &= bits - 1) {
			uint32_t topic = first + (uint32_t)__builtin_ctzll(bits);

			row.topics[size] = (uint16_t)topic;
			row.counts[size] = t->counts[topic];
			size += t->counts[topic] > 0;
			t->counts[topic] = 0;
			if (!dense)
				refresh(s, t, topic, dense);
		}
		t->marks[first / 64] = 0;
	}
	for (uint32_t i = size, last = PS_MAX(size, *row.size); i <= last; i++) {
		row.topics[i] = (uint16_t)s->topics;
		row.counts[i] = 0;
	}
	*row.size = size;
}

/* Return the first of some weights at which their sum passes *depth, and leave in that how far into
 * it.  If rounding has it passed nowhere, that is the last. */
PS_KERNEL_INLINE uint32_t
pick(const float *weights, uint32_t count, float *depth)
{
	const floats zeros = { 0 };
	_Alignas(floats) float ends[MOST_BRANCHES + GROUP];
	floats carry = zeros;
	ints passed = { 0 };
	uint32_t index;

	ends[GROUP - 1] = 0;
	for (size_t at = 0; at < count; at += GROUP) {
		floats sums = *(const floats *)(weights + at), low;

		sums += __builtin_shufflevector(sums, zeros, 8, 0, 1, 2, 12, 4, 5, 6);
		sums += __builtin_shufflevector(sums, zeros, 8, 9, 0, 1, 12, 13, 4, 5);
		low = __builtin_shufflevector(sums, sums, 3, 3, 3, 3, 7, 7, 7, 7);
		sums += __builtin_shufflevector(low, zeros, 8, 9, 10, 11, 0, 1, 2, 3);
		*(floats *)(ends + GROUP + at) = sums + carry;
		passed -= sums + carry <= *depth;
		carry += __builtin_shufflevector(sums, sums, 7, 7, 7, 7, 7, 7, 7, 7);
	}
	passed += __builtin_shufflevector(passed, passed, 4, 5, 6, 7, 0, 1, 2, 3);
	passed += __builtin_shufflevector(passed, passed, 2, 3, 0, 1, 6, 7, 4, 5);
	index = PS_MIN((uint32_t)(passed[0] + passed[1]), count - 1);
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it misses vectors' stores */
	*depth -= ends[GROUP - 1 + index];
	return index;
}

/* Draw in proportion to q alone. */
PS_KERNEL_INLINE uint32_t
draw_from_tree(const struct ps_gibbs *s, const struct ps_gibbs_stream *t)
{
	uint32_t last = s->topics - 1, branches = (last >> s->branch_bits) + 1, topic;
	float depth =
	    (float)((double)(int64_t)(t->bits << (64 - TREE_BITS) >> 1) * 0x1p-63 * t->sum);
	_Alignas(floats) float sums[MOST_BRANCHES];

	for (size_t at = 0; at < branches; at += GROUP)
		for (size_t i = 0; i < GROUP; i++)
			sums[at + i] = (float)t->branch_sums[at + i];
	topic = pick(sums, branches, &depth) << s->branch_bits;
	topic += pick(t->q + topic, 1U << s->branch_bits, &depth);
	return PS_MIN(topic, last);
}

/* Weights are summed in a column for each place in a group, and `running` gets the sums after each
 * group.  A list still has the token, so this leaves it out, and finds its place. */
PS_KERNEL_INLINE void
weigh_list(struct ps_gibbs_stream *t, uint32_t size, int16_t old, floats *sums)
{
	const float *q = t->q, *counts = t->row.counts;
	const uint16_t *k = t->row.topics;
	float *running = t->running;
	shorts below = { 0 };

	*sums = (floats){ 0 };
	for (size_t at = 0; at < size; at += GROUP, k += GROUP) {
		ints less = __builtin_convertvector(*(const shorts *)k == old, ints);

		*sums += (*(const floats *)(counts + at) + __builtin_convertvector(less, floats)) *
		         (floats){ q[k[0]], q[k[1]], q[k[2]], q[k[3]],
			           q[k[4]], q[k[5]], q[k[6]], q[k[7]] };
		*(floats *)(running + at) = *sums;
		below -= *(const shorts *)k < old;
	}
	below += __builtin_shufflevector(below, below, 4, 5, 6, 7, 0, 1, 2, 3);
	below += __builtin_shufflevector(below, below, 2, 3, 0, 1, 6, 7, 4, 5);
	t->from = (uint32_t)(below[0] + below[1]);
}

PS_KERNEL_INLINE void
weigh_dense(const struct ps_gibbs *s, struct ps_gibbs_stream *const *called, floats *sums)
{
	const float prior = s->order.inner_prior, *counts[PS_GIBBS_STREAMS], *q[PS_GIBBS_STREAMS];
	float *running[PS_GIBBS_STREAMS];

	EACH_STRAND(i)
	{
		sums[i] = (floats){ 0 };
		counts[i] = called[i]->row.counts;
		q[i] = called[i]->q;
		running[i] = called[i]->running;
	}
	for (size_t at = 0, size = s->topics; at < size; at += GROUP)
		EACH_STRAND(i)
		{
			sums[i] += (*(const floats *)(counts[i] + at) + prior) *
			           *(const floats *)(q[i] + at);
			*(floats *)(running[i] + at) = sums[i];
		}
}

/* From each stream's columns to each column's streams. */
PS_KERNEL_INLINE void
transpose(const floats *sums, strand_floats *columns)
{
	floats low = __builtin_shufflevector(sums[0], sums[1], 0, 8, 1, 9, 4, 12, 5, 13);
	floats high = __builtin_shufflevector(sums[0], sums[1], 2, 10, 3, 11, 6, 14, 7, 15);
	floats next_low = __builtin_shufflevector(sums[2], sums[3], 0, 8, 1, 9, 4, 12, 5, 13);
	floats next_high = __builtin_shufflevector(sums[2], sums[3], 2, 10, 3, 11, 6, 14, 7, 15);
	floats pairs[] = { __builtin_shufflevector(low, next_low, 0, 1, 8, 9, 4, 5, 12, 13),
		           __builtin_shufflevector(low, next_low, 2, 3, 10, 11, 6, 7, 14, 15),
		           __builtin_shufflevector(high, next_high, 0, 1, 8, 9, 4, 5, 12, 13),
		           __builtin_shufflevector(high, next_high, 2, 3, 10, 11, 6, 7, 14, 15) };

	EACH_STRAND(i)
	{
		columns[i] = __builtin_shufflevector(pairs[i], pairs[i], 0, 1, 2, 3);
		columns[i + 4] = __builtin_shufflevector(pairs[i], pairs[i], 4, 5, 6, 7);
	}
}

/* Give each stream a random point: in which column, or GROUP for the tree, and how far into it. */
PS_KERNEL_INLINE void
choose_columns(const floats *sums, strand_floats trees, strand_floats fractions,
               strand_ints *columns, strand_floats *depths)
{
	strand_floats ends[GROUP], points;
	strand_ints starts = { 0 };

	transpose(sums, ends);
#pragma GCC unroll 8
	for (int c = 1; c < GROUP; c++)
		ends[c] += ends[c - 1];
	points = fractions * (ends[GROUP - 1] + trees);
	*columns = (strand_ints){ 0 };
#pragma GCC unroll 8
	for (int c = 0; c < GROUP; c++) {
		strand_ints passed = ends[c] <= points;

		*columns -= passed;
		starts ^= (starts ^ (strand_ints)ends[c]) & passed;
	}
	*depths = points - (strand_floats)starts;
}

/* For each stream, count the groups that end at or before the depth in its column.  Bisecting
 * together, they mispredict fewer loops' ends. */
PS_KERNEL_INLINE void
descend(struct ps_gibbs_stream *const *called, const uint32_t *sizes, strand_ints columns,
        strand_floats depths, uint32_t *places)
{
	uint32_t bits = GROUP, lasts[PS_GIBBS_STREAMS];

	EACH_STRAND(i)
	{
		places[i] = (uint32_t)columns[i] % GROUP;
		lasts[i] = (sizes[i] - 1) / GROUP * GROUP + places[i];
		bits |= lasts[i];
	}
	for (uint32_t stride = 1U << (31 - __builtin_clz(bits)); stride >= GROUP; stride /= 2)
		EACH_STRAND(i)
		{
			uint32_t probe = PS_MIN(places[i] + stride - GROUP, lasts[i]);

			places[i] += stride & -(uint32_t)(called[i]->running[probe] <= depths[i]);
		}
}

/* Choose each stream's place in its row, or the tree.  No branch here depends on the choice. */
PS_KERNEL_INLINE void
draw(const struct ps_gibbs *s, struct ps_gibbs_stream *const *called, bool dense)
{
	strand_floats trees = { 0 }, depths;
	strand_ints bits = { 0 }, columns;
	floats sums[PS_GIBBS_STREAMS];
	uint32_t sizes[PS_GIBBS_STREAMS], places[PS_GIBBS_STREAMS];

	if (dense)
		weigh_dense(s, called, sums);
	EACH_STRAND(i)
	{
		sizes[i] = dense ? s->topics : PS_MAX(*called[i]->row.size, 1);
		bits[i] = (int32_t)(called[i]->bits >> TREE_BITS);
		if (!dense) {
			weigh_list(called[i], sizes[i], (int16_t)s->order.topics[called[i]->token],
			           &sums[i]);
			trees[i] = s->order.inner_prior * (float)called[i]->sum;
		}
	}
	choose_columns(sums, trees, __builtin_convertvector(bits, strand_floats) * 0x1p-24F,
	               &columns, &depths);
	descend(called, sizes, columns, depths, places);
	EACH_STRAND(i)
	{
		struct ps_gibbs_stream *t = called[i];
		bool is_in_blend =
		    columns[i] < GROUP && places[i] < sizes[i]; /* the second, but for rounding */

		t->to = is_in_blend ? places[i] : dense ? t->from : FROM_TREE;
	}
}

/* Take the stream's token out of the counts. */
PS_KERNEL_INLINE void
lift(const struct ps_gibbs *s, struct ps_gibbs_stream *t, bool dense)
{
	const uint32_t *partners = s->order.partners + t->token;
	uint32_t old = s->order.topics[t->token];
	struct ps_topic_count_row next = ps_topic_counts_row(&s->order.inner, partners[1]);

	for (size_t at = 0; at < (dense ? s->topics : 1); at += 2 * LINE_FLOATS) {
		__builtin_prefetch(next.counts + at);
		__builtin_prefetch(next.counts + at + LINE_FLOATS);
	}
	if (!dense)
		__builtin_prefetch(next.topics);
	t->row = ps_topic_counts_row(&s->order.inner, partners[0]);
	if (dense)
		t->row.counts[t->from = old]--;
	t->counts[old] = PS_MAX(t->counts[old] - 1, 0);
	s->own[old]--;
	refresh(s, t, old, dense);
}

/* Move the token within its list, and return its new topic.  A word's list may lack it, if a former
 * worker's push displaced its next holder's. */
PS_KERNEL_INLINE uint32_t
move_in_list(const struct ps_gibbs *s, const struct ps_gibbs_stream *t)
{
	const struct ps_topic_count_row row = t->row;
	uint32_t to = t->to, topic = to == FROM_TREE ? draw_from_tree(s, t) : row.topics[to];
	bool is_there = row.topics[t->from] == s->order.topics[t->token];

	if (is_there)
		row.counts[t->from]--;
	if (to == FROM_TREE && row.topics[to = ps_topic_count_rank(row, topic)] != topic) {
		if (is_there && row.counts[t->from] == 0)
			ps_topic_count_replace(row, t->from, to, topic);
		else
			ps_topic_count_insert(row, to, topic);
		return topic;
	}
	row.counts[to]++;
	if (is_there && row.counts[t->from] == 0)
		ps_topic_count_remove(row, t->from);
	return topic;
}

PS_KERNEL_INLINE void
put_down(const struct ps_gibbs *s, struct ps_gibbs_stream *t, bool dense)
{
	uint32_t topic = dense ? t->to : move_in_list(s, t);

	if (dense)
		t->row.counts[topic]++;
	mark(t, topic);
	s->order.topics[t->token++] = (uint16_t)topic;
	t->counts[topic]++;
	s->own[topic]++;
	refresh(s, t, topic, dense);
}

/* List the streams that draw in this round.  Of two with one inner row, the later sits out. */
PS_KERNEL_INLINE uint32_t
call_strands(struct ps_gibbs *s, struct ps_gibbs_stream **called, bool dense)
{
	uint32_t inners[PS_GIBBS_STREAMS] = { UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX },
	         count = 0;

#pragma GCC unroll 4
	for (uint32_t i = 0; i < PS_GIBBS_STREAMS; i++) {
		struct ps_gibbs_stream *t = &s->each[i];
		bool clashes = false;

		if (t->token == t->end && (i >= s->count || !take_outer(s, t, dense)))
			continue;
		inners[i] = s->order.partners[t->token];
		for (uint32_t j = 0; j < i; j++)
			clashes |= inners[j] == inners[i];
		if (!clashes)
			called[count++] = t;
	}
	return count;
}

/* Each stage is done for all the streams before the next, so that their waits overlap. */
PS_KERNEL_INLINE void
take_turns(struct ps_gibbs *s, uint64_t generator, bool dense)
{
	struct ps_gibbs_stream *called[PS_GIBBS_STREAMS];

	for (uint32_t count; (count = call_strands(s, called, dense));) {
		for (uint32_t i = 0; i < count; i++) {
			called[i]->bits = ps_random(&generator);
			lift(s, called[i], dense);
		}
		for (uint32_t i = count; i < PS_GIBBS_STREAMS; i++)
			called[i] = called[0]; /* which gets the same draw again */
		draw(s, called, dense);
		for (uint32_t i = 0; i < count; i++) {
			put_down(s, called[i], dense);
			if (called[i]->token == called[i]->end)
				return_outer(s, called[i], dense);
		}
	}
}

PS_KERNEL(draw_dense, (struct ps_gibbs *restrict s, uint64_t seed), (s, seed))
{
	take_turns(s, seed, true);
}

PS_KERNEL(draw_lists, (struct ps_gibbs *restrict s, uint64_t seed), (s, seed))
{
	take_turns(s, seed, false);
}

void
ps_gibbs_draw(struct ps_gibbs *s, const struct ps_token_order *order, uint64_t seed)
{
	s->order = *order;
	s->taken = 0;
	for (uint32_t i = 0; i < s->count; i++)
		reset(s, &s->each[i]);
	(order->inner.is_dense ? draw_dense : draw_lists)(s, seed);
}
