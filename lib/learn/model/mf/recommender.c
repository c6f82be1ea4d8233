#include "learn/model/mf/recommender.h"

#include <stdlib.h>

#include "base/util.h"
#include "learn/model/mf/mf.h"
#include "learn/model/mf/names.h"

enum {
	FETCHED_AT_ONCE = 1024,
	SEARCHES_PER_THREAD = 16, /* in a batch of users */
	MOST_HELD = 1 << 23       /* of their best items */
};

static size_t
width_of(const struct ps_scorer *scorer)
{
	return 1 + ps_factors_of(&scorer->model.config)->count;
}

/* Shards take keys in order of position. */
static int
fetch_some(const struct ps_scorer *scorer, struct ps_workspace *work, const uint64_t *positions,
           uint32_t count, float *embeddings, struct ps_error *err)
{
	static const uint32_t no_rows[1];
	struct ps_sort_item order[2 * FETCHED_AT_ONCE];
	uint64_t sorted[FETCHED_AT_ONCE];
	const struct ps_block block = { .keys = count, .positions = sorted, .starts = no_rows };
	size_t width = width_of(scorer);
	const float *fetched;

	for (uint32_t i = 0; i < count; i++)
		order[i] = (struct ps_sort_item){ positions[i], i };
	ps_sort(order, order + count, count);
	for (size_t i = 0; i < count; i++)
		sorted[i] = order[i].key;
	if (ps_scorer_fetch(scorer, work, &block, err) < 0)
		return -1;
	fetched = ps_mf_embeddings(&work->operands);
	for (size_t i = 0; i < count; i++)
		memcpy(embeddings + order[i].index * width, fetched + i * width,
		       width * sizeof *fetched);
	return 0;
}

int
ps_mf_fetch(const struct ps_scorer *scorer, const uint64_t *positions, size_t count,
            float *embeddings, struct ps_error *err)
{
	struct ps_workspace work = { 0 };
	int status = 0;

	for (size_t first = 0; status == 0 && first < count; first += FETCHED_AT_ONCE)
		status = fetch_some(scorer, &work, positions + first,
		                    (uint32_t)PS_MIN(count - first, FETCHED_AT_ONCE),
		                    embeddings + first * width_of(scorer), err);
	ps_workspace_free(&work);
	return status;
}

static int
fill_index(struct ps_recommender *r, struct ps_error *err)
{
	const struct ps_sorted_keys items = r->index.items;
	size_t width = width_of(r->scorer);
	float *embeddings = calloc(FETCHED_AT_ONCE, width * sizeof *embeddings);
	int status = embeddings ? 0 : ps_fail_memory(err);

	for (size_t first = 0; status == 0 && first < items.count; first += FETCHED_AT_ONCE) {
		size_t count = PS_MIN(items.count - first, FETCHED_AT_ONCE);

		status = ps_mf_fetch(r->scorer, items.positions + first, count, embeddings, err);
		for (size_t i = 0; status == 0 && i < count; i++)
			status =
			    ps_item_index_set(&r->index, first + i, embeddings + i * width, err);
	}
	free(embeddings);
	return status;
}

int
ps_recommender_open(struct ps_recommender *r, const struct ps_scorer *scorer, struct ps_error *err)
{
	const struct ps_model_config *config = &scorer->model.config;

	*r = (struct ps_recommender){ scorer, .index.factors = ps_factors_of(config) };
	if (ps_names_load(&r->items, scorer, PS_ITEM_FIELD, err) < 0 ||
	    (config->has_bias &&
	     ps_scorer_read_rows(scorer, 0, &ps_key_0, 1, &r->index.bias, err) < 0))
		return -1;
	if (r->items.count == 0)
		return ps_fail(err, "the model has no items");
	r->index.items = (struct ps_sorted_keys){ ps_id_positions(&r->items), r->items.count };
	return ps_item_index_allocate(&r->index, err) < 0 ? -1 : fill_index(r, err);
}

void
ps_recommender_close(struct ps_recommender *r)
{
	ps_id_list_free(&r->items);
	ps_item_index_free(&r->index);
}

/* The users whose answers are held at once. */
struct batch {
	const struct ps_recommender *recommender;
	size_t top, count;
	size_t share; /* of them, for each search */
	float *embeddings;
	struct ps_scored_item *best;
	struct ps_item_query *queries;
	struct outcome {
		int status;
		struct ps_error error;
	} * outcomes;
};

static size_t
divide_up(size_t count, size_t by)
{
	return (count + by - 1) / by;
}

static void
search(void *batch, size_t index)
{
	const struct batch *b = batch;
	struct outcome *outcome = &b->outcomes[index];
	size_t first = index * b->share;

	outcome->status = ps_item_index_search(&b->recommender->index, b->queries + first,
	                                       PS_MIN(b->count - first, b->share), &outcome->error);
}

static int
answer_batch(struct batch *b, const struct ps_pairs *seen, size_t first, struct ps_error *err)
{
	const struct ps_scorer *scorer = b->recommender->scorer;
	size_t searches = divide_up(b->count, b->share);

	if (ps_mf_fetch(scorer, ps_id_positions(&seen->users) + first, b->count, b->embeddings,
	                err) < 0)
		return -1;
	for (size_t i = 0; i < b->count; i++)
		b->queries[i] = (struct ps_item_query){ b->embeddings + i * width_of(scorer),
			                                ps_pairs_of(seen, first + i),
			                                { b->best + i * b->top, .room = b->top } };
	ps_thread_pool_run(ps_process_pool(), search, b, searches);
	for (size_t i = 0; i < searches; i++)
		if (b->outcomes[i].status < 0) {
			*err = b->outcomes[i].error;
			return -1;
		}
	return 0;
}

/* Return how many users it has room for, or 0 if memory ran out. */
static size_t
allocate_batch(struct batch *b, size_t users)
{
	size_t threads = ps_thread_pool_size(ps_process_pool());
	size_t room =
	    PS_MIN(threads * SEARCHES_PER_THREAD * PS_QUERIES_AT_ONCE, MOST_HELD / b->top);

	room = PS_MAX(PS_MIN(room, users), 1);
	b->share = PS_MIN(divide_up(room, threads), PS_QUERIES_AT_ONCE);
	b->embeddings = calloc(room, width_of(b->recommender->scorer) * sizeof *b->embeddings);
	b->best = calloc(room, b->top * sizeof *b->best);
	b->queries = calloc(room, sizeof *b->queries);
	b->outcomes = calloc(divide_up(room, b->share), sizeof *b->outcomes);
	return b->embeddings && b->best && b->queries && b->outcomes ? room : 0;
}

int
ps_recommend(const struct ps_recommender *r, const struct ps_pairs *seen, size_t top,
             ps_answer_visitor *visit, void *context, struct ps_error *err)
{
	struct batch b = { r, .top = PS_MIN(top, r->items.count) };
	size_t users = seen->users.count, room = allocate_batch(&b, users);
	int status = room ? 0 : ps_fail_memory(err);

	for (size_t first = 0; status == 0 && first < users; first += room) {
		b.count = PS_MIN(users - first, room);
		status = answer_batch(&b, seen, first, err);
		for (size_t i = 0; status == 0 && i < b.count; i++)
			status = visit(context, first + i, &b.queries[i], err);
	}
	free(b.embeddings);
	free(b.best);
	free(b.queries);
	free(b.outcomes);
	return status;
}
