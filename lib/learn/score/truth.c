#include "learn/score/truth.h"

#include <stdlib.h>

#include "base/util.h"

/* Positions are hashes, so the least are an even sample.  Their order also keeps the sums from
 * depending on that of the rows. */
static int
choose_users(struct ps_truth *truth, size_t most, struct ps_error *err)
{
	const struct ps_id_list *users = &truth->held_out.users;
	uint64_t *positions = calloc(2 * users->count + 1, sizeof *positions);
	size_t count = 0;
	int status = 0;

	if (!positions)
		return ps_fail_memory(err);
	for (size_t user = 0; user < users->count; user++)
		if (ps_pairs_of(&truth->held_out, user).count)
			positions[count++] = ps_id_positions(users)[user];
	ps_sort_keys(positions, positions + count, count);
	for (size_t i = 0; status == 0 && i < PS_MIN(count, most); i++)
		status = ps_pairs_add_user(&truth->seen, positions[i], "", err);
	free(positions);
	return status;
}

int
ps_truth_read(struct ps_truth *truth, const struct ps_truth_options *o, struct ps_error *err)
{
	truth->held_out.classes = &o->config->classes;
	ps_inputs_ignore_other_columns(o->held_out);
	if (ps_inputs_set_schema(o->held_out, o->config->schema, true, err) < 0 ||
	    ps_pairs_read(&truth->held_out, o->held_out, o->is_last, err) < 0 ||
	    choose_users(truth, o->most_users ? o->most_users : SIZE_MAX, err) < 0)
		return -1;
	if (truth->seen.users.count == 0)
		return ps_fail(err, "%s: no row has a user and an item%s",
		               ps_inputs_name(o->held_out),
		               truth->held_out.negative_rows ? ", and a positive label" : "");
	return o->seen ? ps_pairs_read(&truth->seen, o->seen, o->is_last, err) : 0;
}

void
ps_truth_free(struct ps_truth *truth)
{
	ps_pairs_free(&truth->held_out);
	ps_pairs_free(&truth->seen);
}

struct ps_sorted_keys
ps_truth_of(const struct ps_truth *truth, size_t user)
{
	uint64_t position = ps_id_positions(&truth->seen.users)[user];

	return ps_pairs_of(&truth->held_out, ps_map_get(&truth->held_out.numbers, position) - 1);
}
