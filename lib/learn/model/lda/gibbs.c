#include "learn/model/lda/gibbs.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/bitset.h"
#include "store/rule/topic-pages.h"

enum {
	GROUP = PS_TOPIC_GROUP,
	STREAMS = PS_GIBBS_STREAMS,
	LINE_FLOATS = 16,
	LEAVES = 64, /* topics in a branch of the tree */
	MAX_BRANCHES = PS_MAX_TOPICS / LEAVES + 1
};

/* The share of a row's weight over which a rotation may vary.  A fixed one could go in a cycle. */
#define SPREAD 0.125F

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i */
#define EACH_STREAM(i) _Pragma("GCC unroll 8") for (uint32_t i = 0; i < STREAMS; i++)

/* With an item for each place in a group, or for each stream. */
typedef uint32_t unsigneds __attribute__((vector_size(GROUP * sizeof(uint32_t))));
typedef float floats __attribute__((vector_size(GROUP * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(GROUP * sizeof(int32_t))));
typedef int16_t shorts __attribute__((vector_size(GROUP * sizeof(int16_t))));

_Static_assert(STREAMS == GROUP, "streams and columns are transposed");

/* The draws of a round, one for each stream.  The weights of a row are summed in a column for each
 * place in a group.  The columns lie end to end, and then comes the tree. */
struct round {
	unsigneds generator[4];
	floats columns[STREAMS];
	ints sizes;
	ints old, from; /* the token's topic, and that one's place in the row */
	floats before;  /* the weights before that place in its column */
	floats others;  /* the count there, without the token; or -1 if the row lacks it */
	floats q, q_sum;
	ints to; /* the new place; one outside the row stands for the tree */
};

/* An array with an item for each topic, and padding. */
static void *
by_topic(const struct ps_gibbs *g, size_t item_size, bool *failed)
{
	size_t size = ((size_t)g->branches + 1) * LEAVES * item_size;
	void *items = aligned_alloc(LINE_FLOATS * sizeof(float), size);

	*failed |= !items;
	return items ? memset(items, 0, size) : NULL;
}

int
ps_gibbs_open(struct ps_gibbs *g, uint32_t topics, uint32_t count)
{
	bool failed = false;

	g->topics = topics;
	g->count = count;
	g->branches = (topics + LEAVES - 1) / LEAVES;
	g->own = by_topic(g, sizeof *g->own, &failed);
	g->others = by_topic(g, sizeof *g->others, &failed);
	g->listed = by_topic(g, sizeof *g->listed, &failed);
	for (struct ps_gibbs_stream *s = g->streams; s < g->streams + STREAMS; s++) {
		s->counts = by_topic(g, sizeof *s->counts, &failed);
		s->q = by_topic(g, sizeof *s->q, &failed);
		s->running = by_topic(g, sizeof *s->running, &failed);
		s->marks = calloc(g->branches, sizeof *s->marks);
		s->branch_sums = calloc(g->branches + GROUP, sizeof *s->branch_sums);
		failed |= !s->marks || !s->branch_sums;
	}
	if (failed)
		return -1;
	for (uint32_t topic = topics; topic < g->branches * LEAVES; topic++)
		g->others[topic] = INFINITY; /* so that its q is 0 */
	return 0;
}

void
ps_gibbs_free(struct ps_gibbs *g)
{
	free(g->own);
	free(g->others);
	free(g->listed);
	for (struct ps_gibbs_stream *s = g->streams; s < g->streams + STREAMS; s++) {
		free(s->counts);
		free(s->q);
		free(s->running);
		free(s->marks);
		free(s->branch_sums);
	}
}

/* Add to each item those before it. */
PS_KERNEL_INLINE void
accumulate(floats *sums)
{
	const floats zeros = { 0 };
	floats low;

	*sums += __builtin_shufflevector(*sums, zeros, 8, 0, 1, 2, 12, 4, 5, 6);
	*sums += __builtin_shufflevector(*sums, zeros, 8, 9, 0, 1, 12, 13, 4, 5);
	low = __builtin_shufflevector(*sums, *sums, 3, 3, 3, 3, 7, 7, 7, 7);
	*sums += __builtin_shufflevector(low, zeros, 8, 9, 10, 11, 0, 1, 2, 3);
}

PS_KERNEL_INLINE uint32_t
add_items(const ints *items)
{
	ints sums = *items + __builtin_shufflevector(*items, *items, 4, 5, 6, 7, 0, 1, 2, 3);

	sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1, 6, 7, 4, 5);
	sums += __builtin_shufflevector(sums, sums, 1, 0, 3, 2, 5, 4, 7, 6);
	return (uint32_t)sums[0];
}

/* From here on `dense` is a constant, so that each kind of row gets a loop of its own. */

PS_KERNEL_INLINE void
refresh_branch(const struct ps_gibbs *g, struct ps_gibbs_stream *s, size_t branch, bool dense)
{
	const float prior = g->order.outer_prior;
	floats sums = { 0 };

	for (size_t at = branch * LEAVES; at < (branch + 1) * LEAVES; at += GROUP) {
		floats totals = __builtin_convertvector(*(const ints *)(g->own + at), floats) +
		                *(const floats *)(g->others + at);
		floats counts = __builtin_convertvector(*(const ints *)(s->counts + at), floats);

		sums += *(floats *)(s->q + at) = (counts + prior) / totals;
	}
	if (dense)
		return;
	accumulate(&sums);
	s->sum += sums[GROUP - 1] - s->branch_sums[branch];
	s->branch_sums[branch] = sums[GROUP - 1];
}

/* Add 1 or -1 to a topic's tokens, and return its q.  A word's row may lack the token that leaves,
 * if a former worker's push displaced its next holder's. */
PS_KERNEL_INLINE float
count_token(const struct ps_gibbs *g, struct ps_gibbs_stream *s, uint32_t topic, int32_t change,
            bool dense)
{
	int32_t count = s->counts[topic] + change;
	float q;

	s->counts[topic] = count = change > 0 ? count : PS_MAX(count, 0);
	q = ((float)count + g->order.outer_prior) /
	    ((float)(g->own[topic] += change) + g->others[topic]);
	if (!dense) {
		double rise = (double)q - s->q[topic];

		s->branch_sums[topic / LEAVES] += rise;
		s->sum += rise;
	}
	return s->q[topic] = q;
}

PS_KERNEL_INLINE void
mark(struct ps_gibbs_stream *s, uint32_t topic)
{
	s->marks[topic / LEAVES] |= UINT64_C(1) << topic % LEAVES;
}

/* The streams jump about too much for the CPU to see what they will read. */
PS_KERNEL_INLINE void
prefetch_tokens(const struct ps_token_order *order, size_t token)
{
	__builtin_prefetch(order->inner_rows + token);
	__builtin_prefetch(order->topics + token);
}

PS_KERNEL_INLINE void
prefetch_outer(const struct ps_token_order *order, uint32_t outer)
{
	const struct ps_topic_count_row row = ps_topic_counts_row(&order->outer, outer);

	prefetch_tokens(order, order->starts[outer]);
	prefetch_tokens(order, order->starts[outer] + PS_CORPUS_PADDING);
	for (uint32_t at = 0; at < *row.size; at += LINE_FLOATS) {
		__builtin_prefetch(row.counts + at);
		__builtin_prefetch(row.topics + at);
	}
}

/* Give the stream the next outer row that has tokens, or return false.  The marks are still those
 * of its last row, and only the branches that either row has are refreshed. */
PS_KERNEL_INLINE bool
take_outer(struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	const uint32_t *starts = g->order.starts;
	struct ps_topic_count_row row;
	uint64_t former[MAX_BRANCHES];

	while (g->taken < g->order.count && starts[g->taken] == starts[g->taken + 1])
		g->taken++;
	if (g->taken == g->order.count)
		return false;
	s->outer = g->taken++;
	prefetch_outer(&g->order, PS_MIN(s->outer + 2, g->order.count - 1));
	s->token = starts[s->outer];
	s->end = starts[s->outer + 1];
	row = ps_topic_counts_row(&g->order.outer, s->outer);
	memcpy(former, s->marks, g->branches * sizeof *former);
	memset(s->marks, 0, g->branches * sizeof *former);
	for (uint32_t i = 0, size = *row.size; i < size; i++) {
		s->counts[row.topics[i]] = (int32_t)row.counts[i];
		mark(s, row.topics[i]);
	}
	for (uint32_t branch = 0; branch < g->branches; branch++)
		if (dense || (former[branch] | s->marks[branch]))
			refresh_branch(g, s, branch, dense);
	return true;
}

/* Move the stream's counts back to their row. */
PS_KERNEL_INLINE void
return_outer(const struct ps_gibbs *g, struct ps_gibbs_stream *s)
{
	const struct ps_topic_count_row row = ps_topic_counts_row(&g->order.outer, s->outer);
	uint32_t size = 0;

	for (uint32_t i = 0, count = ps_bitset_list(s->marks, g->branches, g->listed); i < count;
	     i++) {
		uint16_t topic = g->listed[i];
		int32_t tokens = s->counts[topic];

		row.topics[size] = topic;
		row.counts[size] = (float)tokens;
		size += tokens > 0;
		s->counts[topic] = 0;
	}
	for (uint32_t i = size, last = PS_MAX(size, *row.size); i <= last; i++) {
		row.topics[i] = (uint16_t)g->topics;
		row.counts[i] = 0;
	}
	*row.size = (uint16_t)size;
}

/* Return the first of some weights at which their sum passes *depth, and leave in that how far into
 * it.  If rounding has it passed nowhere, that is the last. */
PS_KERNEL_INLINE uint32_t
pick(const float *weights, uint32_t count, float *depth)
{
	_Alignas(floats) float ends[GROUP + MAX_BRANCHES];
	floats carry = { 0 };
	ints passed = { 0 };
	uint32_t index;

	ends[GROUP - 1] = 0;
	for (size_t at = 0; at < count; at += GROUP) {
		floats sums = *(const floats *)(weights + at);

		accumulate(&sums);
		*(floats *)(ends + GROUP + at) = sums + carry;
		passed -= sums + carry <= *depth;
		carry += __builtin_shufflevector(sums, sums, 7, 7, 7, 7, 7, 7, 7, 7);
	}
	index = PS_MIN(add_items(&passed), count - 1);
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it misses vectors' stores */
	*depth -= ends[GROUP - 1 + index];
	return index;
}

/* Draw in proportion to q alone. */
PS_KERNEL_INLINE uint32_t
draw_from_tree(struct ps_gibbs *g, const struct ps_gibbs_stream *s)
{
	float depth = (float)((double)(int64_t)(ps_random(&g->generator) >> 1) * 0x1p-63 * s->sum);
	_Alignas(floats) float sums[MAX_BRANCHES];
	uint32_t topic;

	for (size_t at = 0; at < g->branches; at += GROUP)
		for (size_t i = 0; i < GROUP; i++)
			sums[at + i] = (float)s->branch_sums[at + i];
	topic = pick(sums, g->branches, &depth) * LEAVES;
	topic += pick(s->q + topic, LEAVES, &depth);
	return PS_MIN(topic, g->topics - 1);
}

/* `running` starts with a group of zeros, and then gets the columns' sums after each group. */
PS_KERNEL_INLINE void
weigh_dense(const struct ps_gibbs *g, struct round *r)
{
	const float prior = g->order.inner_prior;

	for (const struct ps_gibbs_stream *s = g->streams; s < g->streams + STREAMS; s += 2) {
		const floats *counts[2] = { (const floats *)s[0].row.counts,
			                    (const floats *)s[1].row.counts };
		const floats *q[2] = { (const floats *)s[0].q, (const floats *)s[1].q };
		floats *running[2] = { (floats *)s[0].running, (floats *)s[1].running };
		floats sums[2] = { { 0 }, { 0 } };

		for (size_t i = 0, groups = (g->topics + GROUP - 1) / GROUP; i < groups; i++) {
			running[0][i + 1] = sums[0] += (counts[0][i] + prior) * q[0][i];
			running[1][i + 1] = sums[1] += (counts[1][i] + prior) * q[1][i];
		}
		r->columns[s - g->streams] = sums[0];
		r->columns[s - g->streams + 1] = sums[1];
	}
}

/* A list still has the token, so this leaves it out, and finds its place. */
PS_KERNEL_INLINE void
weigh_list(const struct ps_gibbs_stream *s, struct round *r, uint32_t i)
{
	const floats *counts = (const floats *)s->row.counts;
	const float *q = s->q;
	const uint16_t *k = s->row.topics, *end = k + r->sizes[i];
	const int16_t old = (int16_t)r->old[i];
	floats *running = (floats *)s->running, sums = { 0 };
	shorts below = { 0 };

	do {
		ints less = __builtin_convertvector(*(const shorts *)k == old, ints);

		*++running = sums += (*counts++ + __builtin_convertvector(less, floats)) *
		                     (floats){ q[k[0]], q[k[1]], q[k[2]], q[k[3]],
			                       q[k[4]], q[k[5]], q[k[6]], q[k[7]] };
		below -= *(const shorts *)k < old;
	} while ((k += GROUP) < end);
	r->columns[i] = sums;
	below += __builtin_shufflevector(below, below, 4, 5, 6, 7, 0, 1, 2, 3);
	below += __builtin_shufflevector(below, below, 2, 3, 0, 1, 6, 7, 4, 5);
	below += __builtin_shufflevector(below, below, 1, 0, 3, 2, 5, 4, 7, 6);
	r->from[i] = below[0];
}

/* Note what lies at each token's own place. */
PS_KERNEL_INLINE void
locate(const struct ps_gibbs *g, struct round *r, bool dense)
{
	for (uint32_t i = 0; i < STREAMS; i++) {
		const struct ps_gibbs_stream *s = &g->streams[i];
		int32_t from = r->from[i];

		if (!s->held)
			continue;
		r->before[i] = s->running[from];
		if (!dense)
			r->others[i] =
			    s->row.topics[from] == r->old[i] ? s->row.counts[from] - 1 : -1;
	}
}

PS_KERNEL_INLINE void
transpose(floats *m)
{
	floats pairs[GROUP], fours[GROUP];

#pragma GCC unroll 4
	for (int i = 0; i < GROUP; i += 2) {
		pairs[i] = __builtin_shufflevector(m[i], m[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
		pairs[i + 1] = __builtin_shufflevector(m[i], m[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
	}
#pragma GCC unroll 4
	for (int i = 0; i < GROUP; i += 2) {
		const floats *p = pairs + i / 4 * 4 + i / 2 % 2;

		fours[i] = __builtin_shufflevector(p[0], p[2], 0, 1, 8, 9, 4, 5, 12, 13);
		fours[i + 1] = __builtin_shufflevector(p[0], p[2], 2, 3, 10, 11, 6, 7, 14, 15);
	}
#pragma GCC unroll 4
	for (int i = 0; i < GROUP / 2; i++) {
		m[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
		m[i + 4] =
		    __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
	}
}

/* A random fraction for each stream, by xoshiro128+ (Blackman and Vigna, 2018). */
PS_KERNEL_INLINE void
draw_fractions(unsigneds *state, floats *fractions)
{
	const unsigneds shifted = state[1] << 9;

	*fractions = __builtin_convertvector((ints)((state[0] + state[3]) >> 8), floats) * 0x1p-24F;
	state[2] ^= state[0];
	state[3] ^= state[1];
	state[1] ^= state[2];
	state[0] ^= state[3];
	state[2] ^= shifted;
	state[3] = state[3] << 11 | state[3] >> 21;
}

/* A mask of the items where a is less.  Without AVX, GCC would compare them one at a time. */
#define IS_BELOW(a, b) ((ints)((a) - (b)) >> 31)

/* Change the items of x at which the mask is set. */
#define SET_WHERE(mask, x, value) ((x) = (floats)(((ints)(x) & ~(mask)) | ((ints)(value) & (mask))))

/* Give each stream a random point, given where its columns end.  A token is taken to lie somewhere
 * within its topic's weight.  If that and the point are both in the row, the point is put about
 * half way round the row from there. */
PS_KERNEL_INLINE void
choose_points(const struct ps_gibbs *g, struct round *r, const floats *ends, floats *points,
              bool dense)
{
	const float prior = g->order.inner_prior;
	const floats total = ends[GROUP - 1];
	floats start = { 0 }, share, rotated;

	draw_fractions(r->generator, &share);
	draw_fractions(r->generator, points);
	share *= r->others + prior;
	*points *= dense ? total : total + prior * r->q_sum;
#pragma GCC unroll 8
	for (int c = 1; c < GROUP; c++)
		SET_WHERE(IS_BELOW(c - 1, r->from & (GROUP - 1)), start, ends[c - 1]);
	rotated = start + (r->before + share * r->q + (1 - SPREAD) / 2 * total + SPREAD * *points);
	SET_WHERE(~IS_BELOW(rotated, total), rotated, rotated - total);
	if (dense)
		*points = rotated;
	else
		SET_WHERE(IS_BELOW(share, r->others) & IS_BELOW(*points, total), *points, rotated);
}

/* For each stream, count the groups that end at or before the depth in its column. */
PS_KERNEL_INLINE void
bisect(const struct ps_gibbs *g, struct round *r, const ints *columns, const floats *depths)
{
	const ints lasts = (r->sizes + GROUP - 1) / GROUP * GROUP + (*columns & (GROUP - 1));
	uint32_t bits = GROUP, places[STREAMS];

	EACH_STREAM(i)
	{
		places[i] = (uint32_t)(*columns)[i] % GROUP;
		bits |= (uint32_t)r->sizes[i];
	}
	for (uint32_t stride = 1U << (31 - __builtin_clz(bits)); stride >= GROUP; stride /= 2)
		EACH_STREAM(i)
		{
			uint32_t probe = PS_MIN(places[i] + stride, (uint32_t)lasts[i]);

			places[i] +=
			    stride & -(uint32_t)(g->streams[i].running[probe] <= (*depths)[i]);
		}
	EACH_STREAM(i)
	r->to[i] = (int32_t)places[i] | -((*columns)[i] / GROUP);
}

/* Choose each stream's place in its row, or the tree.  No branch here depends on the choice. */
PS_KERNEL_INLINE void
choose(const struct ps_gibbs *g, struct round *r, bool dense)
{
	floats ends[GROUP], points, starts = { 0 };
	ints columns = { 0 };

	EACH_STREAM(i)
	ends[i] = r->columns[i];
	transpose(ends);
#pragma GCC unroll 8
	for (int c = 1; c < GROUP; c++)
		ends[c] += ends[c - 1];
	choose_points(g, r, ends, &points, dense);
#pragma GCC unroll 8
	for (int c = 0; c < GROUP; c++) {
		ints passed = ~IS_BELOW(points, ends[c]);

		columns -= passed;
		SET_WHERE(passed, starts, ends[c]);
	}
	points -= starts;
	bisect(g, r, &columns, &points);
}

/* Move the token within its list, and return its new topic. */
PS_KERNEL_INLINE uint32_t
move_in_list(struct ps_gibbs *g, const struct round *r, uint32_t i)
{
	const struct ps_topic_count_row row = g->streams[i].row;
	uint32_t from = (uint32_t)r->from[i], to = (uint32_t)r->to[i], topic;
	bool is_listed = to < (uint32_t)r->sizes[i], was_alone = r->others[i] == 0;

	topic = is_listed ? row.topics[to] : draw_from_tree(g, &g->streams[i]);
	if (r->others[i] >= 0)
		row.counts[from] = r->others[i];
	if (!is_listed && row.topics[to = ps_topic_count_rank(row, topic)] != topic) {
		if (was_alone)
			ps_topic_count_replace(row, from, to, topic);
		else
			ps_topic_count_insert(row, to, topic);
		return topic;
	}
	row.counts[to]++;
	if (was_alone && to != from)
		ps_topic_count_remove(row, from);
	return topic;
}

/* Hold the inner row of the stream's next token, unless another stream does. */
PS_KERNEL_INLINE void
hold_inner(const struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	const struct ps_topic_counts *inner = &g->order.inner;
	const uint32_t *rows = g->order.inner_rows + s->token;
	const struct ps_topic_count_row next = ps_topic_counts_row(inner, rows[1]);
	struct ps_topic_count_place *place = &inner->places[rows[0]];

	if (place->is_held)
		return;
	prefetch_tokens(&g->order, s->token + PS_CORPUS_PADDING);
	__builtin_prefetch(&inner->places[rows[2]]);
	for (size_t at = 0; at < (dense ? g->topics : 1); at += 2 * LINE_FLOATS) {
		__builtin_prefetch(next.counts + at);
		__builtin_prefetch(next.counts + at + LINE_FLOATS);
	}
	if (!dense)
		__builtin_prefetch(next.topics);
	s->row = ps_topic_counts_row(inner, rows[0]);
	s->held = place;
	place->is_held = true;
}

/* Take the stream's token out of the counts, but for those of a list. */
PS_KERNEL_INLINE void
remove_token(struct ps_gibbs *g, struct round *r, uint32_t i, bool dense)
{
	struct ps_gibbs_stream *s = &g->streams[i];
	const uint32_t old = g->order.topics[s->token];

	r->sizes[i] = s->held->size;
	r->old[i] = r->from[i] = (int32_t)old;
	if (dense)
		r->others[i] = --s->row.counts[old];
	r->q[i] = count_token(g, s, old, -1, dense);
	r->q_sum[i] = dense ? 0 : (float)s->sum;
}

PS_KERNEL_INLINE void
add_token(struct ps_gibbs *g, const struct round *r, uint32_t i, bool dense)
{
	struct ps_gibbs_stream *s = &g->streams[i];
	uint32_t topic = dense ? (uint32_t)r->to[i] : move_in_list(g, r, i);

	if (dense) {
		topic = topic < g->topics ? topic : (uint32_t)r->old[i]; /* by rounding */
		s->row.counts[topic]++;
	}
	mark(s, topic);
	count_token(g, s, topic, 1, dense);
	s->held->is_held = false;
	s->held = NULL;
	g->order.topics[s->token++] = (uint16_t)topic;
	if (s->token == s->end)
		return_outer(g, s);
}

PS_KERNEL_INLINE void
reset(const struct ps_gibbs *g, struct ps_gibbs_stream *s, bool dense)
{
	s->token = s->end = 0;
	s->sum = 0;
	s->row.counts = s->q; /* weigh_dense needs some */
	memset(s->marks, 0, g->branches * sizeof *s->marks);
	memset(s->branch_sums, 0, g->branches * sizeof *s->branch_sums);
	for (uint32_t branch = 0; branch < g->branches; branch++)
		refresh_branch(g, s, branch, dense);
}

/* Each stage is done for all the streams before the next, so that their waits overlap. */
PS_KERNEL_INLINE void
sample(struct ps_gibbs *g, bool dense)
{
	struct ps_gibbs_stream *streams = g->streams;
	struct round r = { 0 };

	for (uint32_t i = 0; i < STREAMS; i++) {
		reset(g, &streams[i], dense);
		for (size_t k = 0; k < PS_COUNT(r.generator); k++)
			r.generator[k][i] = (uint32_t)ps_random(&g->generator);
	}
	for (;;) {
		bool has_tokens = false;

		for (uint32_t i = 0; i < g->count; i++)
			if (streams[i].token < streams[i].end ||
			    take_outer(g, &streams[i], dense)) {
				hold_inner(g, &streams[i], dense);
				has_tokens = true;
			}
		if (!has_tokens)
			return;
		for (uint32_t i = 0; i < STREAMS; i++)
			if (streams[i].held)
				remove_token(g, &r, i, dense);
		if (dense)
			weigh_dense(g, &r);
		for (uint32_t i = 0; !dense && i < STREAMS; i++)
			if (streams[i].held)
				weigh_list(&streams[i], &r, i);
		locate(g, &r, dense);
		choose(g, &r, dense);
		for (uint32_t i = 0; i < STREAMS; i++)
			if (streams[i].held)
				add_token(g, &r, i, dense);
	}
}

PS_KERNEL(draw_dense, (struct ps_gibbs *restrict g), (g))
{
	sample(g, true);
}

PS_KERNEL(draw_lists, (struct ps_gibbs *restrict g), (g))
{
	sample(g, false);
}

void
ps_gibbs_draw(struct ps_gibbs *g, const struct ps_token_order *order, uint64_t seed)
{
	g->order = *order;
	g->generator = seed;
	g->taken = 0;
	(order->inner.is_dense ? draw_dense : draw_lists)(g);
}
