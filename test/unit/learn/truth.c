/* Reading held-out pairs for a sample of the users. */
#include "learn/score/truth.h"

#include "../files.h"

enum {
	USERS = 60,
	SAMPLED = 7
};

/* User u has the items from 0 to u * step, twice over. */
static struct ps_inputs *
open_pairs(char *path, int step)
{
	const struct ps_text_options text = { .columns[PS_CATEGORY] = "user,item" };
	FILE *file = fopen(path, "w");
	struct ps_inputs *inputs;

	assert_non_null(file);
	fputs("user,item\n", file);
	for (int turn = 0; turn < 2 * USERS; turn++)
		for (int item = 0; item <= turn % USERS * step; item++)
			fprintf(file, "u%d,i%d\n", turn % USERS, item);
	assert_int_equal(fclose(file), 0);
	assert_ok(ps_inputs_open(&inputs, &path, 1, &text, &error));
	return inputs;
}

static void
a_sample_holds_only_its_users_seen_items(void **state)
{
	static struct ps_model_config config;
	struct ps_truth_options options = { open_pairs("held-out.csv", 1),
		                            open_pairs("seen.csv", 2), .config = &config };
	struct ps_truth all = { 0 }, sample = { 0 };

	(void)state;
	assert_ok(ps_inputs_infer_schema(options.seen, &error));
	config.schema = ps_inputs_encoded_schema(options.seen);
	assert_ok(ps_truth_read(&all, &options, &error));
	options.most_users = SAMPLED;
	assert_ok(ps_truth_read(&sample, &options, &error));
	assert_int_equal(all.seen.users.count, USERS);
	assert_int_equal(sample.seen.users.count, SAMPLED);
	assert_true(ps_keys_ascend(ps_id_positions(&all.seen.users), USERS));
	assert_int_equal(sample.seen.starts[SAMPLED], all.seen.starts[SAMPLED]);
	for (size_t user = 0; user < SAMPLED; user++)
		assert_int_equal(ps_pairs_of(&sample.seen, user).count,
		                 2 * ps_truth_of(&all, user).count - 1);
	ps_truth_free(&all);
	ps_truth_free(&sample);
	ps_inputs_free(options.held_out);
	ps_inputs_free(options.seen);
}

int
main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(
	    a_sample_holds_only_its_users_seen_items) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
