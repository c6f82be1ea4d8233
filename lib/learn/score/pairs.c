#include "learn/score/pairs.h"

#include <math.h>
#include <stdlib.h>

#include "data/lex/str.h"

#define ABSENT SIZE_MAX

struct reader {
	struct ps_pairs *pairs;
	struct ps_inputs *inputs;
	bool adds_users;
	struct ps_buffer users, items; /* of each pair: an index, and a position */
};

void
ps_pairs_free(struct ps_pairs *pairs)
{
	ps_id_list_free(&pairs->users);
	ps_map_free(&pairs->numbers);
	free(pairs->starts);
	free(pairs->items);
	*pairs = (struct ps_pairs){ 0 };
}

int
ps_pairs_add_user(struct ps_pairs *pairs, uint64_t position, const char *name, struct ps_error *err)
{
	if (ps_id_list_add(&pairs->users, position, name, err) < 0)
		return -1;
	return ps_map_put(&pairs->numbers, position, pairs->users.count) < 0 ? ps_fail_memory(err)
	                                                                     : 0;
}

static size_t
find_entry(const struct ps_sparse *rows, size_t row, enum ps_pair_field field)
{
	for (size_t at = rows->starts[row]; at < rows->starts[row + 1]; at++)
		if (ps_sparse_meta(rows, at).field == field)
			return at;
	return ABSENT;
}

/* Return 1 for a count of 0 or less, or the smaller of two classes; no label is a click. */
static int
is_negative(const struct ps_classes *classes, struct ps_label label, struct ps_error *err)
{
	int index = ps_classes_match(classes, label);
	double count = ps_label_as_count(label);

	if (index >= 0)
		return classes->count == 2 && index == 0;
	if (isnan(count) && label.word[0])
		return ps_fail_token(err, "label", ps_str_of(label.word),
		                     "expected a number, or a word that the model was trained on");
	return count <= 0;
}

static int
read_row(struct reader *r, const struct ps_sparse *rows, size_t row, struct ps_error *err)
{
	struct ps_pairs *pairs = r->pairs;
	size_t user = find_entry(rows, row, PS_USER_FIELD);
	size_t item = find_entry(rows, row, PS_ITEM_FIELD);
	uint64_t position, number;
	int negative;

	pairs->incomplete_rows += user == ABSENT || item == ABSENT;
	if (user == ABSENT)
		return 0;
	negative =
	    pairs->classes ? is_negative(pairs->classes, ps_sparse_label(rows, row), err) : 0;
	if (negative < 0)
		return ps_inputs_fail_at(r->inputs, &rows->origins[row], err);
	if (negative) {
		pairs->negative_rows++;
		return 0;
	}
	position = ps_position(rows->keys[user]);
	number = ps_map_get(&pairs->numbers, position);
	if (!number && r->adds_users) {
		const char *name = ps_sparse_string(rows, ps_sparse_meta(rows, user).name);

		if (ps_pairs_add_user(pairs, position, name, err) < 0)
			return -1;
		number = pairs->users.count;
	}
	if (number && item != ABSENT) {
		ps_put_u32(&r->users, (uint32_t)(number - 1));
		ps_put_u64(&r->items, ps_position(rows->keys[item]));
	}
	return 0;
}

static int
read_rows(void *reader, const struct ps_sparse *rows, struct ps_error *err)
{
	struct reader *r = reader;

	for (size_t row = 0; row < rows->rows; row++)
		if (read_row(r, rows, row, err) < 0)
			return -1;
	return r->users.failed || r->items.failed ? ps_fail_memory(err) : 0;
}

/* Sort each user's items, and close the gaps that repeats leave. */
static void
drop_repeats(struct ps_pairs *pairs, uint64_t *scratch)
{
	size_t kept = 0;

	for (size_t user = 0; user < pairs->users.count; user++) {
		uint64_t *items = pairs->items + pairs->starts[user];
		size_t count = pairs->starts[user + 1] - pairs->starts[user];

		ps_sort_keys(items, scratch, count);
		pairs->starts[user] = kept;
		for (size_t i = 0; i < count; i++)
			if (i == 0 || items[i] != pairs->items[kept - 1])
				pairs->items[kept++] = items[i];
	}
	pairs->starts[pairs->users.count] = kept;
}

/* A counting sort, from the ends of the users' lists back to their starts. */
static int
group_by_user(struct reader *r, struct ps_error *err)
{
	struct ps_pairs *pairs = r->pairs;
	const uint32_t *users = (void *)r->users.data;
	uint64_t *items = (void *)r->items.data;
	size_t count = r->users.size / sizeof *users;

	pairs->starts = calloc(pairs->users.count + 1, sizeof *pairs->starts);
	pairs->items = calloc(count + 1, sizeof *pairs->items);
	if (!pairs->starts || !pairs->items)
		return ps_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		pairs->starts[users[i]]++;
	for (size_t user = 0; user < pairs->users.count; user++)
		pairs->starts[user + 1] += pairs->starts[user];
	for (size_t i = 0; i < count; i++)
		pairs->items[--pairs->starts[users[i]]] = items[i];
	drop_repeats(pairs, items);
	return 0;
}

int
ps_pairs_read(struct ps_pairs *pairs, struct ps_inputs *inputs, bool is_last, struct ps_error *err)
{
	struct reader r = { pairs, inputs, .adds_users = pairs->users.count == 0 };
	const struct ps_scan_options scan = { .wants = r.adds_users ? PS_WANT_NAMES : 0,
		                              .is_last = is_last,
		                              .visit = read_rows,
		                              .context = &r };
	int status = ps_inputs_scan(inputs, &scan, err) < 0 ? -1 : group_by_user(&r, err);

	ps_buffer_free(&r.users);
	ps_buffer_free(&r.items);
	return status;
}
