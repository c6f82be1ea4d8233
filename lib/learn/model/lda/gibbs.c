#include "learn/model/lda/gibbs.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/simd.h"

enum {
	GROUP = PS_TOPIC_GROUP,
	LINE_FLOATS = 16,
	MAX_BRANCHES = 256, /* of the tree; and leaves of a branch */
	TREE_BITS = 40      /* of a draw's random ones; the rest choose within the row */
};

#define FROM_TREE UINT32_MAX

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i */
#define EACH_STREAM(i) _Pragma("GCC unroll 4") for (uint32_t i = 0; i < PS_GIBBS_STREAMS; i++)

/* With an item for each place in a group, */
typedef float floats __attribute__((vector_size(GROUP * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(GROUP * sizeof(int32_t))));
typedef int16_t shorts __attribute__((vector_size(GROUP * sizeof(int16_t))));

/* and for each stream. */
typedef float stream_floats __attribute__((vector_size(PS_GIBBS_STREAMS * sizeof(float))));
typedef int32_t stream_ints __attribute__((vector_size(PS_GIBBS_STREAMS * sizeof(int32_t))));

/* An array with an item for each topic, and padding. */
static void *
by_topic(const struct ps_gibbs *g, size_t item_size, bool *failed)
{
	size_t size = ((size_t)g->topics / MAX_BRANCHES + 1) * MAX_BRANCHES * item_size + 64;
	void *items = aligned_alloc(64, size);

	*failed |= !items;
	return items ? memset(items, 0, size) : NULL;
}

int
ps_gibbs_open(struct ps_gibbs *g, uint32_t topics, uint32_t count)
{
	bool failed = false;

	g->topics = topics;
	g->count = count;
	while (1U << g->branch_bits < GROUP || 1U << 2 * g->branch_bits < topics)
		g->branch_bits++;
	g->own = by_topic(g, sizeof *g->own, &failed);
	g->others = by_topic(g, sizeof *g->others, &failed);
	for (struct ps_gibbs_stream *s = g->streams; s < g->streams + PS_GIBBS_STREAMS; s++) {
		s->counts = by_topic(g, sizeof *s->counts, &failed);
		s->q = by_topic(g, sizeof *s->q, &failed);
		s->running = by_topic(g, sizeof *s->running, &failed);
		s->marks = by_topic(g, 1, &failed);
		s->branch_sums = by_topic(g, sizeof *s->branch_sums, &failed);
	}
	return -failed;
}

void
ps_gibbs_free(struct ps_gibbs *g)
{
	free(g->own);
	free(g->others);
	for (struct ps_gibbs_stream *s = g->streams; s < g->streams + PS_GIBBS_STREAMS; s++) {
		free(s->counts);
		free(s->q);
		free(s->running);
		free(s->marks);
		free(s->branch_sums);
	}
}

/* From here on `dense` is a constant, so that each kind of row gets a loop of its own. */

PS_KERNEL_INLINE void
refresh(const struct ps_gibbs *g, struct ps_gibbs_stream *s, uint32_t topic, bool dense)
{
	float q =
	    (s->counts[topic] + g->order.outer_prior) / ((float)g->own[topic] + g->others[topic]);

	if (!dense) {
		double change = (double)q - s->q[topic];

		s->branch_sums[topic >> g->branch_bits] += change;
		s->sum += change;
	}
	s->q[topic] = q;
}

PS_KERNEL_INLINE void
mark(struct ps_gibbs_stream *s, uint32_t topic)
{
	s->marks[topic / 64] |= UINT64_C(1) << topic % 64;
}

static void
reset(const struct ps_gibbs *g, struct ps_gibbs_stream *s)
{
	s->token = s->end = 0;
	s->sum = 0;
	for (uint32_t topic = 0; topic < g->topics; topic++) {
		s->branch_sums[topic] = s->q[topic] = 0;
		refresh(g, s, topic, false);
	}
}

/* Give the stream the next outer row that has tokens, or return false. */
PS_KERNEL_INLINE bool
take_outer(struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	const uint32_t *starts = g->order.starts;
	struct ps_topic_count_row row;

	while (g->taken < g->order.count && starts[g->taken] == starts[g->taken + 1])
		g->taken++;
	if (g->taken == g->order.count)
		return false;
	s->outer = g->taken++;
	s->token = starts[s->outer];
	s->end = starts[s->outer + 1];
	row = ps_topic_counts_row(&g->order.outer, s->outer);
	for (uint32_t i = 0, size = *row.size; i < size; i++) {
		s->counts[row.topics[i]] = row.counts[i];
		mark(s, row.topics[i]);
		if (!dense)
			refresh(g, s, row.topics[i], dense);
	}
	for (uint32_t topic = 0, topics = g->topics; dense && topic < topics; topic++)
		refresh(g, s, topic, dense);
	return true;
}

/* Move the stream's counts back to their row. */
PS_KERNEL_INLINE void
return_outer(const struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	const struct ps_topic_count_row row = ps_topic_counts_row(&g->order.outer, s->outer);
	uint32_t size = 0;

	for (uint32_t first = 0; first < g->topics; first += 64) {
		for (uint64_t bits = s->marks[first / 64]; bits; bits &= bits - 1) {
			uint32_t topic = first + (uint32_t)__builtin_ctzll(bits);

			row.topics[size] = (uint16_t)topic;
			row.counts[size] = s->counts[topic];
			size += s->counts[topic] > 0;
			s->counts[topic] = 0;
			if (!dense)
				refresh(g, s, topic, dense);
		}
		s->marks[first / 64] = 0;
	}
	for (uint32_t i = size, last = PS_MAX(size, *row.size); i <= last; i++) {
		row.topics[i] = (uint16_t)g->topics;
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
	_Alignas(floats) float ends[MAX_BRANCHES + GROUP];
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
draw_from_tree(const struct ps_gibbs *g, const struct ps_gibbs_stream *s)
{
	uint32_t last = g->topics - 1, branches = (last >> g->branch_bits) + 1, topic;
	float depth =
	    (float)((double)(int64_t)(s->bits << (64 - TREE_BITS) >> 1) * 0x1p-63 * s->sum);
	_Alignas(floats) float sums[MAX_BRANCHES];

	for (size_t at = 0; at < branches; at += GROUP)
		for (size_t i = 0; i < GROUP; i++)
			sums[at + i] = (float)s->branch_sums[at + i];
	topic = pick(sums, branches, &depth) << g->branch_bits;
	topic += pick(s->q + topic, 1U << g->branch_bits, &depth);
	return PS_MIN(topic, last);
}

/* Weights are summed in a column for each place in a group, and `running` gets the sums after each
 * group.  A list still has the token, so this leaves it out, and finds its place. */
PS_KERNEL_INLINE void
weigh_list(struct ps_gibbs_stream *s, uint32_t size, int16_t old, floats *sums)
{
	const float *q = s->q, *counts = s->row.counts;
	const uint16_t *k = s->row.topics;
	float *running = s->running;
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
	s->from = (uint32_t)(below[0] + below[1]);
}

PS_KERNEL_INLINE void
weigh_dense(const struct ps_gibbs *g, struct ps_gibbs_stream *const *active, floats *sums)
{
	const float prior = g->order.inner_prior, *counts[PS_GIBBS_STREAMS], *q[PS_GIBBS_STREAMS];
	float *running[PS_GIBBS_STREAMS];

	EACH_STREAM(i)
	{
		sums[i] = (floats){ 0 };
		counts[i] = active[i]->row.counts;
		q[i] = active[i]->q;
		running[i] = active[i]->running;
	}
	for (size_t at = 0, size = g->topics; at < size; at += GROUP)
		EACH_STREAM(i)
		{
			sums[i] += (*(const floats *)(counts[i] + at) + prior) *
			           *(const floats *)(q[i] + at);
			*(floats *)(running[i] + at) = sums[i];
		}
}

/* From each stream's columns to each column's streams. */
PS_KERNEL_INLINE void
transpose(const floats *sums, stream_floats *columns)
{
	floats low = __builtin_shufflevector(sums[0], sums[1], 0, 8, 1, 9, 4, 12, 5, 13);
	floats high = __builtin_shufflevector(sums[0], sums[1], 2, 10, 3, 11, 6, 14, 7, 15);
	floats next_low = __builtin_shufflevector(sums[2], sums[3], 0, 8, 1, 9, 4, 12, 5, 13);
	floats next_high = __builtin_shufflevector(sums[2], sums[3], 2, 10, 3, 11, 6, 14, 7, 15);
	floats pairs[] = { __builtin_shufflevector(low, next_low, 0, 1, 8, 9, 4, 5, 12, 13),
		           __builtin_shufflevector(low, next_low, 2, 3, 10, 11, 6, 7, 14, 15),
		           __builtin_shufflevector(high, next_high, 0, 1, 8, 9, 4, 5, 12, 13),
		           __builtin_shufflevector(high, next_high, 2, 3, 10, 11, 6, 7, 14, 15) };

	EACH_STREAM(i)
	{
		columns[i] = __builtin_shufflevector(pairs[i], pairs[i], 0, 1, 2, 3);
		columns[i + 4] = __builtin_shufflevector(pairs[i], pairs[i], 4, 5, 6, 7);
	}
}

/* Give each stream a random point: in which column, or GROUP for the tree, and how far into it. */
PS_KERNEL_INLINE void
choose_columns(const floats *sums, stream_floats trees, stream_floats fractions,
               stream_ints *columns, stream_floats *depths)
{
	stream_floats ends[GROUP], points;
	stream_ints starts = { 0 };

	transpose(sums, ends);
#pragma GCC unroll 8
	for (int c = 1; c < GROUP; c++)
		ends[c] += ends[c - 1];
	points = fractions * (ends[GROUP - 1] + trees);
	*columns = (stream_ints){ 0 };
#pragma GCC unroll 8
	for (int c = 0; c < GROUP; c++) {
		stream_ints passed = ends[c] <= points;

		*columns -= passed;
		starts ^= (starts ^ (stream_ints)ends[c]) & passed;
	}
	*depths = points - (stream_floats)starts;
}

/* For each stream, count the groups that end at or before the depth in its column.  Bisecting
 * together, they mispredict fewer loops' ends. */
PS_KERNEL_INLINE void
bisect(struct ps_gibbs_stream *const *active, const uint32_t *sizes, stream_ints columns,
       stream_floats depths, uint32_t *places)
{
	uint32_t bits = GROUP, lasts[PS_GIBBS_STREAMS];

	EACH_STREAM(i)
	{
		places[i] = (uint32_t)columns[i] % GROUP;
		lasts[i] = (sizes[i] - 1) / GROUP * GROUP + places[i];
		bits |= lasts[i];
	}
	for (uint32_t stride = 1U << (31 - __builtin_clz(bits)); stride >= GROUP; stride /= 2)
		EACH_STREAM(i)
		{
			uint32_t probe = PS_MIN(places[i] + stride - GROUP, lasts[i]);

			places[i] += stride & -(uint32_t)(active[i]->running[probe] <= depths[i]);
		}
}

/* Choose each stream's place in its row, or the tree.  No branch here depends on the choice. */
PS_KERNEL_INLINE void
draw(const struct ps_gibbs *g, struct ps_gibbs_stream *const *active, bool dense)
{
	stream_floats trees = { 0 }, depths;
	stream_ints bits = { 0 }, columns;
	floats sums[PS_GIBBS_STREAMS];
	uint32_t sizes[PS_GIBBS_STREAMS], places[PS_GIBBS_STREAMS];

	if (dense)
		weigh_dense(g, active, sums);
	EACH_STREAM(i)
	{
		sizes[i] = dense ? g->topics : PS_MAX(*active[i]->row.size, 1);
		bits[i] = (int32_t)(active[i]->bits >> TREE_BITS);
		if (!dense) {
			weigh_list(active[i], sizes[i], (int16_t)g->order.topics[active[i]->token],
			           &sums[i]);
			trees[i] = g->order.inner_prior * (float)active[i]->sum;
		}
	}
	choose_columns(sums, trees, __builtin_convertvector(bits, stream_floats) * 0x1p-24F,
	               &columns, &depths);
	bisect(active, sizes, columns, depths, places);
	EACH_STREAM(i)
	{
		struct ps_gibbs_stream *s = active[i];
		bool is_in_row =
		    columns[i] < GROUP && places[i] < sizes[i]; /* the second, but for rounding */

		s->to = is_in_row ? places[i] : dense ? s->from : FROM_TREE;
	}
}

/* Take the stream's token out of the counts. */
PS_KERNEL_INLINE void
remove_token(const struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	const uint32_t *inner_rows = g->order.inner_rows + s->token;
	uint32_t old = g->order.topics[s->token];
	struct ps_topic_count_row next = ps_topic_counts_row(&g->order.inner, inner_rows[1]);

	for (size_t at = 0; at < (dense ? g->topics : 1); at += 2 * LINE_FLOATS) {
		__builtin_prefetch(next.counts + at);
		__builtin_prefetch(next.counts + at + LINE_FLOATS);
	}
	if (!dense)
		__builtin_prefetch(next.topics);
	s->row = ps_topic_counts_row(&g->order.inner, inner_rows[0]);
	if (dense)
		s->row.counts[s->from = old]--;
	s->counts[old] = PS_MAX(s->counts[old] - 1, 0);
	g->own[old]--;
	refresh(g, s, old, dense);
}

/* Move the token within its list, and return its new topic.  A word's list may lack it, if a former
 * worker's push displaced its next holder's. */
PS_KERNEL_INLINE uint32_t
move_in_list(const struct ps_gibbs *g, const struct ps_gibbs_stream *s)
{
	const struct ps_topic_count_row row = s->row;
	uint32_t to = s->to, topic = to == FROM_TREE ? draw_from_tree(g, s) : row.topics[to];
	bool is_there = row.topics[s->from] == g->order.topics[s->token];

	if (is_there)
		row.counts[s->from]--;
	if (to == FROM_TREE && row.topics[to = ps_topic_count_rank(row, topic)] != topic) {
		if (is_there && row.counts[s->from] == 0)
			ps_topic_count_replace(row, s->from, to, topic);
		else
			ps_topic_count_insert(row, to, topic);
		return topic;
	}
	row.counts[to]++;
	if (is_there && row.counts[s->from] == 0)
		ps_topic_count_remove(row, s->from);
	return topic;
}

PS_KERNEL_INLINE void
add_token(const struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	uint32_t topic = dense ? s->to : move_in_list(g, s);

	if (dense)
		s->row.counts[topic]++;
	mark(s, topic);
	g->order.topics[s->token++] = (uint16_t)topic;
	s->counts[topic]++;
	g->own[topic]++;
	refresh(g, s, topic, dense);
}

/* List the streams that draw in this round.  Of two with one inner row, the later sits out. */
PS_KERNEL_INLINE uint32_t
list_active(struct ps_gibbs *g, struct ps_gibbs_stream **active, bool dense)
{
	uint32_t inners[PS_GIBBS_STREAMS] = { UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX },
	         count = 0;

#pragma GCC unroll 4
	for (uint32_t i = 0; i < PS_GIBBS_STREAMS; i++) {
		struct ps_gibbs_stream *s = &g->streams[i];
		bool clashes = false;

		if (s->token == s->end && (i >= g->count || !take_outer(g, s, dense)))
			continue;
		inners[i] = g->order.inner_rows[s->token];
		for (uint32_t j = 0; j < i; j++)
			clashes |= inners[j] == inners[i];
		if (!clashes)
			active[count++] = s;
	}
	return count;
}

/* Each stage is done for all the streams before the next, so that their waits overlap. */
PS_KERNEL_INLINE void
sample(struct ps_gibbs *g, uint64_t generator, bool dense)
{
	struct ps_gibbs_stream *active[PS_GIBBS_STREAMS];

	for (uint32_t count; (count = list_active(g, active, dense));) {
		for (uint32_t i = 0; i < count; i++) {
			active[i]->bits = ps_random(&generator);
			remove_token(g, active[i], dense);
		}
		for (uint32_t i = count; i < PS_GIBBS_STREAMS; i++)
			active[i] = active[0]; /* which gets the same draw again */
		draw(g, active, dense);
		for (uint32_t i = 0; i < count; i++) {
			add_token(g, active[i], dense);
			if (active[i]->token == active[i]->end)
				return_outer(g, active[i], dense);
		}
	}
}

PS_KERNEL(draw_dense, (struct ps_gibbs *restrict g, uint64_t seed), (g, seed))
{
	sample(g, seed, true);
}

PS_KERNEL(draw_lists, (struct ps_gibbs *restrict g, uint64_t seed), (g, seed))
{
	sample(g, seed, false);
}

void
ps_gibbs_draw(struct ps_gibbs *g, const struct ps_token_order *order, uint64_t seed)
{
	g->order = *order;
	g->taken = 0;
	for (uint32_t i = 0; i < g->count; i++)
		reset(g, &g->streams[i]);
	(order->inner.is_dense ? draw_dense : draw_lists)(g, seed);
}
