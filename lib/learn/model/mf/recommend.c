/* The items that a matrix factorization scores highest for a user. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/util.h"
#include "data/feature/cell.h"
#include "data/print.h"
#include "learn/model/mf/mf.h"
#include "learn/score/evaluation.h"

/* Consecutive ratings by one user share a name. */
struct rating {
	uint64_t user;
	uint32_t item; /* its place in the list; or the list's size, for none */
	uint32_t name;
};

struct recommender {
	const struct ps_scorer *scorer;
	struct ps_workspace *work;
	const struct ps_model_config *config;
	uint64_t top;
	FILE *out;

	struct ps_items items;
	uint64_t *positions; /* the items', */
	float *rows;         /* and their rows of table w */
	bool *is_rated;
	struct ps_sort_item *best; /* room for twice the items */

	bool has_one_user;
	struct ps_buffer ratings, names;
};

static size_t
row_floats(const struct recommender *r)
{
	return 1 + ps_factors_of(r->config)->count;
}

/* Return the keys' rows of table w, which last until the next call; or NULL. */
static const float *
fetch(struct recommender *r, const uint64_t *positions, size_t count, struct ps_error *err)
{
	static const uint32_t no_rows[1];
	struct ps_block block = { .keys = (uint32_t)count,
		                  .positions = positions,
		                  .starts = no_rows };

	if (ps_scorer_fetch(r->scorer, r->work, &block, err) < 0)
		return NULL;
	return r->work->operands.weights[ps_mf_table_w(r->config)];
}

static int
add_items(void *items, const uint64_t *keys, size_t count, const float *rows)
{
	for (size_t i = 0; i < count; i++)
		ps_items_add(items, keys[i], rows + i * PS_ITEM_FLOATS);
	return 0;
}

static int
list_items(struct recommender *r, struct ps_error *err)
{
	if (ps_scorer_scan(r->scorer, ps_mf_table_items(r->config), add_items, &r->items, err) < 0)
		return -1;
	if (ps_items_sort(&r->items) < 0)
		return ps_fail_memory(err);
	return r->items.count ? 0 : ps_fail(err, "the model has no items");
}

static int
load_items(struct recommender *r, struct ps_error *err)
{
	size_t count = r->items.count, size = row_floats(r) * sizeof(float);

	r->positions = calloc(count, sizeof *r->positions);
	r->rows = calloc(count, size);
	r->is_rated = calloc(count + 1, sizeof *r->is_rated);
	r->best = calloc(2 * count, sizeof *r->best);
	if (!r->positions || !r->rows || !r->is_rated || !r->best)
		return ps_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		r->positions[i] = r->items.list[i].key;
	for (size_t first = 0, chunk; first < count; first += chunk) {
		const float *rows;

		chunk = PS_MIN(count - first, PS_BLOCK_ROWS);
		if (!(rows = fetch(r, r->positions + first, chunk, err)))
			return -1;
		memcpy(r->rows + first * row_floats(r), rows, chunk * size);
	}
	return 0;
}

static uint32_t
find_item(const struct recommender *r, uint64_t key)
{
	const uint64_t *found = ps_find_u64(r->positions, r->items.count, ps_position(key));

	return (uint32_t)(found ? (size_t)(found - r->positions) : r->items.count);
}

static size_t
rating_count(const struct recommender *r)
{
	return r->ratings.size / sizeof(struct rating);
}

static int
add_rating(struct recommender *r, uint64_t user, const char *name, uint32_t item,
           struct ps_error *err)
{
	const struct rating *all = (const void *)r->ratings.data;
	struct rating rating = { user, item, (uint32_t)r->names.size };
	size_t count = rating_count(r);

	if (count > 0 && all[count - 1].user == user)
		rating.name = all[count - 1].name;
	else if (count > 0 && r->has_one_user)
		return 0;
	else
		ps_put(&r->names, name, strlen(name) + 1);
	ps_put(&r->ratings, &rating, sizeof rating);
	if (count >= UINT32_MAX || r->names.size >= UINT32_MAX)
		return ps_fail(err, "too many ratings to hold; split them by user");
	return r->ratings.failed || r->names.failed ? ps_fail_memory(err) : 0;
}

static int
add_ratings(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct recommender *r = context;

	for (size_t row = 0; row < rows->rows; row++) {
		uint32_t item = (uint32_t)r->items.count;
		size_t user = SIZE_MAX;

		for (size_t at = rows->starts[row]; at < rows->starts[row + 1]; at++)
			if (ps_sparse_meta(rows, at).field == PS_USER_FIELD)
				user = at;
			else if (ps_sparse_meta(rows, at).field == PS_ITEM_FIELD)
				item = find_item(r, rows->keys[at]);
		if (user != SIZE_MAX &&
		    add_rating(r, rows->keys[user],
		               ps_sparse_string(rows, ps_sparse_meta(rows, user).name), item,
		               err) < 0)
			return -1;
	}
	return 0;
}

/* The name is hashed as a cell of the users' column would be. */
static int
name_user(struct recommender *r, const struct ps_schema *schema, const char *name,
          struct ps_error *err)
{
	uint64_t key;

	r->has_one_user = true;
	if (schema->fields < PS_MF_FIELDS)
		return ps_fail(err, "the model's config names no column of users");
	if (ps_category_key(schema, PS_USER_FIELD, name, &key, err) < 0)
		return -1;
	return add_rating(r, key, name, (uint32_t)r->items.count, err);
}

/* A number that falls as the score rises. */
static uint64_t
rank_of(float score)
{
	uint32_t bits;

	memcpy(&bits, &score, sizeof bits);
	return bits >> 31 ? bits : ~bits & INT32_MAX;
}

static float
score_of(const struct recommender *r, const float *user, size_t item)
{
	float bias = r->config->has_bias ? r->work->operands.weights[0][0] : 0;

	return ps_mf_score(ps_factors_of(r->config), bias, user, r->rows + item * row_floats(r));
}

/* Whenever twice as many as are wanted have gathered, the worse half goes, and bounds the rest. */
static size_t
choose_best(struct recommender *r, const float *user)
{
	uint64_t threshold = UINT64_MAX;
	size_t count = 0;

	for (uint32_t i = 0; i < r->items.count; i++) {
		uint64_t rank = r->is_rated[i] ? UINT64_MAX : rank_of(score_of(r, user, i));

		if (rank >= threshold)
			continue;
		r->best[count++] = (struct ps_sort_item){ rank, i };
		if (count < 2 * r->top)
			continue;
		ps_sort(r->best, r->best + count, count);
		count = r->top;
		threshold = r->best[count - 1].key;
	}
	ps_sort(r->best, r->best + count, count);
	return PS_MIN(count, r->top);
}

static void
print_cell(FILE *out, const char *name, uint64_t key)
{
	if (name[0])
		ps_print_escaped(name, out);
	else
		fprintf(out, "%" PRIu64, key);
	putc('\t', out);
}

static int
print_best(struct recommender *r, const struct rating *rating, struct ps_error *err)
{
	const float *user = fetch(r, &(uint64_t){ ps_position(rating->user) }, 1, err);

	if (!user)
		return -1;
	for (size_t i = 0, count = choose_best(r, user); i < count; i++) {
		uint32_t item = r->best[i].index;
		float score = score_of(r, user, item);
		char text[PS_NUMBER_SIZE];
		double prediction;

		if (!isfinite(score))
			return ps_fail(err, "the model's score for an item is not finite");
		ps_prediction(r->config->loss, &score, 1, &prediction);
		ps_format_float(text, (float)prediction);
		print_cell(r->out, (char *)r->names.data + rating->name, rating->user);
		print_cell(r->out, ps_item_name(&r->items, item), ps_key(r->items.list[item].key));
		fprintf(r->out, "%s\n", text);
	}
	return ferror(r->out) ? ps_fail_errno(err, "writing the items") : 0;
}

/* Users come in the order of their first ratings.  `order` has room for twice the ratings. */
static int
print_users(struct recommender *r, struct ps_sort_item *order, struct ps_error *err)
{
	const struct rating *ratings = (const void *)r->ratings.data;
	size_t count = rating_count(r);
	struct ps_sort_item *places = order + count;

	for (uint32_t i = 0; i < count; i++)
		order[i] = (struct ps_sort_item){ ratings[i].user, i };
	ps_sort(order, places, count);
	for (uint32_t at = 0; at < count; at++)
		places[order[at].index].index = at;
	for (size_t i = 0; i < count; i++) {
		size_t first = places[i].index;

		if (first > 0 && order[first - 1].key == ratings[i].user)
			continue;
		memset(r->is_rated, 0, r->items.count * sizeof *r->is_rated);
		for (size_t at = first; at < count && order[at].key == ratings[i].user; at++)
			r->is_rated[ratings[order[at].index].item] = true;
		if (print_best(r, &ratings[i], err) < 0)
			return -1;
	}
	return 0;
}

/* With a user named, no input means none, and not standard input. */
static int
recommend(struct recommender *r, const struct ps_evaluation *e, struct ps_error *err)
{
	const char *user = e->options->user;
	struct ps_scan_options scan = {
		.wants = PS_WANT_NAMES, .is_last = true, .visit = add_ratings, .context = r
	};
	struct ps_sort_item *order;
	int status;

	if (list_items(r, err) < 0 || load_items(r, err) < 0 ||
	    (user && name_user(r, ps_inputs_schema(e->inputs), user, err) < 0) ||
	    ((!user || e->options->input_count) && ps_inputs_scan(e->inputs, &scan, err) < 0))
		return -1;
	if (rating_count(r) == 0)
		return ps_fail(err, "%s: no users to find items for", ps_inputs_name(e->inputs));
	order = calloc(2 * rating_count(r), sizeof *order);
	status = order ? print_users(r, order, err) : ps_fail_memory(err);
	free(order);
	return status;
}

int
ps_mf_recommend(struct ps_evaluation *e, struct ps_error *err)
{
	struct recommender r = { &e->scorer, &e->inference.work, &e->scorer.model.config,
		                 e->options->top, .out = e->out };
	int status = recommend(&r, e, err);

	ps_items_free(&r.items);
	ps_buffer_free(&r.ratings);
	ps_buffer_free(&r.names);
	free(r.positions);
	free(r.rows);
	free(r.is_rated);
	free(r.best);
	return status;
}
