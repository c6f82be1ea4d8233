/*
 * A matrix product estimates the scores of a few users for a panel of items.  It rounds otherwise
 * than ps_mf_score, so it only tells which items are worth scoring: those that are within the
 * rounding error of a user's best so far.
 */
#include "learn/model/mf/item-index.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "learn/model/mf/mf.h"

enum {
	PANEL = PS_MATMUL_COLUMNS,
	MASK_BITS = 32,
	MASKS = PANEL / MASK_BITS /* for a panel */
};

struct search {
	const struct ps_item_index *index;
	struct ps_item_query *queries;
	size_t count;
	_Alignas(PS_CACHE_LINE) float estimates[PS_QUERIES_AT_ONCE][PANEL];
	float thresholds[PS_QUERIES_AT_ONCE]; /* the least estimate that may be among the best */
	double offsets[PS_QUERIES_AT_ONCE]; /* from a score over the scale to its least estimate */
	size_t passed[PS_QUERIES_AT_ONCE];  /* seen items */
};

static size_t
width_of(const struct ps_item_index *index)
{
	return 1 + index->factors->count;
}

/* The item's floats are PANEL apart. */
static float *
column_of(const struct ps_item_index *index, size_t item)
{
	return index->panels + item / PANEL * PANEL * width_of(index) + item % PANEL;
}

static void
get_embedding(const struct ps_item_index *index, size_t item, float *embedding)
{
	const float *column = column_of(index, item);

	for (size_t k = 0, width = width_of(index); k < width; k++)
		embedding[k] = column[k * PANEL];
}

static double
norm_of(const struct ps_item_index *index, const float *embedding)
{
	double sum = 0;

	for (size_t k = 1; k < width_of(index); k++)
		sum += (double)embedding[k] * embedding[k];
	return sqrt(sum);
}

int
ps_item_index_allocate(struct ps_item_index *index, struct ps_error *err)
{
	size_t panel_size = PANEL * width_of(index) * sizeof(float);
	size_t full = index->items.count / PANEL;

	if (!(index->panels = aligned_alloc(PS_CACHE_LINE, (full + 1) * panel_size)))
		return ps_fail_memory(err);
	memset(column_of(index, full * PANEL), 0, panel_size);
	return 0;
}

void
ps_item_index_free(struct ps_item_index *index)
{
	free(index->panels);
	index->panels = NULL;
}

int
ps_item_index_set(struct ps_item_index *index, size_t item, const float *embedding,
                  struct ps_error *err)
{
	float *column = column_of(index, item);

	if (!ps_all_finite(embedding, width_of(index)))
		return ps_fail(err, "the model's weights for an item are not finite");
	for (size_t k = 0; k < width_of(index); k++)
		column[k * PANEL] = embedding[k];
	index->largest_bias = fmax(index->largest_bias, fabsf(embedding[0]));
	index->largest_norm = fmax(index->largest_norm, norm_of(index, embedding));
	return 0;
}

/* Until they are sorted, a full list of the best is a heap with the worst at its root. */

static bool
is_worse(struct ps_scored_item a, struct ps_scored_item b)
{
	return (a.score < b.score) | ((a.score == b.score) & (a.item > b.item));
}

static void
sift_down(struct ps_scored_item *heap, size_t count, size_t at, struct ps_scored_item moving)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
		if (!is_worse(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void
make_heap(struct ps_top_items *top)
{
	for (size_t at = top->count / 2; at-- > 0;)
		sift_down(top->best, top->count, at, top->best[at]);
}

static void
offer(struct ps_top_items *top, size_t item, float score)
{
	const struct ps_scored_item offered = { (uint32_t)item, score };

	if (top->count < top->room) {
		top->best[top->count++] = offered;
		if (top->count == top->room)
			make_heap(top);
	} else if (is_worse(top->best[0], offered)) {
		sift_down(top->best, top->count, 0, offered);
	}
}

static void
sort_best(struct ps_top_items *top)
{
	make_heap(top);
	for (size_t end = top->count; end-- > 1;) {
		const struct ps_scored_item last = top->best[end];

		top->best[end] = top->best[0];
		sift_down(top->best, end, 0, last);
	}
}

/* Items come in order, so the seen are passed once. */
static bool
is_seen(struct search *s, size_t query, size_t item)
{
	const struct ps_sorted_keys seen = s->queries[query].seen;
	uint64_t position = s->index->items.positions[item];
	size_t *at = &s->passed[query];

	while (*at < seen.count && seen.positions[*at] < position)
		++*at;
	return *at < seen.count && seen.positions[*at] == position;
}

static void
score_item(struct search *s, size_t query, size_t item)
{
	const struct ps_item_index *index = s->index;
	struct ps_top_items *top = &s->queries[query].top;
	float embedding[1 + PS_MAX_FACTORS];

	if (item >= index->items.count || is_seen(s, query, item))
		return;
	get_embedding(index, item, embedding);
	offer(top, item,
	      ps_mf_score(index->factors, index->bias, s->queries[query].user, embedding));
	if (top->count == top->room)
		s->thresholds[query] =
		    (float)((double)top->best[0].score / index->factors->scale - s->offsets[query]);
}

/* For each query, a bit for each estimate that reaches its threshold. */
PS_KERNEL(compare, (const struct search *restrict s, uint32_t *restrict masks), (s, masks))
{
	uint32_t bits[MASK_BITS];

	for (size_t i = 0; i < MASK_BITS; i++)
		bits[i] = 1U << i;
	for (size_t query = 0; query < s->count; query++)
		PS_FOR_TILE(part, MASKS) {
			const float *estimates = s->estimates[query] + part * MASK_BITS;
			uint32_t mask = 0;

			for (size_t i = 0; i < MASK_BITS; i++)
				mask |= bits[i] & -(uint32_t)(estimates[i] >= s->thresholds[query]);
			masks[query * MASKS + part] = mask;
		}
}

static void
search_panel(struct search *s, const float *users, size_t first)
{
	size_t width = width_of(s->index);
	uint32_t masks[PS_QUERIES_AT_ONCE * MASKS];

	ps_matmul(&(struct ps_matmul){ s->count, PANEL, width, users, width, 1,
	                               column_of(s->index, first), PANEL, s->estimates[0], PANEL });
	compare(s, masks);
	for (size_t i = 0; i < s->count * MASKS; i++)
		for (uint32_t mask = masks[i]; mask; mask &= mask - 1)
			score_item(s, i / MASKS,
			           first + i % MASKS * MASK_BITS + (size_t)__builtin_ctz(mask));
}

/* Set the user's row of the product.  A sum of n terms errs by at most n/2 epsilons of their sizes'
 * sum, and a score and its estimate are two such sums. */
static int
start_query(struct search *s, size_t query, float *row, struct ps_error *err)
{
	const struct ps_item_index *index = s->index;
	const struct ps_factors *f = index->factors;
	const float *user = s->queries[query].user;
	double constant = (double)f->centre / f->scale + index->bias + user[0];
	double size = fabs((double)f->centre / f->scale) + fabsf(index->bias) + fabsf(user[0]) +
	              index->largest_bias +
	              f->pair_scale * norm_of(index, user) * index->largest_norm;

	row[0] = 1;
	for (size_t k = 1; k <= f->count; k++)
		row[k] = f->pair_scale * user[k];
	if (!(size * fmax(f->scale, 1) < FLT_MAX) || !ps_all_finite(row, 1 + f->count))
		return ps_fail(err, "the model's score for an item is not finite");
	s->offsets[query] = constant + (f->count + 16) * (FLT_EPSILON * size + FLT_MIN);
	s->thresholds[query] = -INFINITY;
	s->passed[query] = s->queries[query].top.count = 0;
	return 0;
}

int
ps_item_index_search(const struct ps_item_index *index, struct ps_item_query *queries, size_t count,
                     struct ps_error *err)
{
	struct search s = { index, queries, .count = count };
	float *users = calloc(count, width_of(index) * sizeof *users);
	int status = users ? 0 : ps_fail_memory(err);

	assert(count <= PS_QUERIES_AT_ONCE);
	for (size_t query = 0; status == 0 && query < count; query++)
		status = start_query(&s, query, users + query * width_of(index), err);
	for (size_t first = 0; status == 0 && first < index->items.count; first += PANEL)
		search_panel(&s, users, first);
	for (size_t query = 0; status == 0 && query < count; query++)
		sort_best(&queries[query].top);
	free(users);
	return status;
}

PS_KERNEL(find_cosines,
          (const float *restrict panel, const float *restrict embedding, size_t width, double norm,
           float *restrict cosines),
          (panel, embedding, width, norm, cosines))
{
	double products[PANEL] = { 0 }, squares[PANEL] = { 0 };

	for (size_t k = 1; k < width; k++)
		for (size_t i = 0; i < PANEL; i++) {
			double factor = panel[k * PANEL + i];

			products[i] += factor * embedding[k];
			squares[i] += factor * factor;
		}
	for (size_t i = 0; i < PANEL; i++)
		cosines[i] = squares[i] > 0 ? (float)(products[i] / (norm * sqrt(squares[i]))) : 0;
}

bool
ps_item_index_similar(const struct ps_item_index *index, size_t item, struct ps_top_items *top)
{
	float embedding[1 + PS_MAX_FACTORS], cosines[PANEL];
	double norm;

	get_embedding(index, item, embedding);
	if ((norm = norm_of(index, embedding)) == 0)
		return false;
	top->count = 0;
	for (size_t first = 0; first < index->items.count; first += PANEL) {
		find_cosines(column_of(index, first), embedding, width_of(index), norm, cosines);
		for (size_t other = first; other < PS_MIN(first + PANEL, index->items.count);
		     other++)
			if (other != item)
				offer(top, other, cosines[other - first]);
	}
	sort_best(top);
	return true;
}
