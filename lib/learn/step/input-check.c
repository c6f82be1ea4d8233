#include "learn/step/input-check.h"

#include "base/hash.h"
#include "data/input/inventory.h"

/* What each worker first tells the others. */
struct summary_message {
	uint32_t first_lane, writes_once;
	uint64_t operands, validation; /* hashes of the paths */
	struct ps_inventory_summary summary;
};

/* What comparing those shows. */
struct comparison {
	bool writes_once;
	bool has_copies;      /* workers that share our lanes have other files than the very same */
	bool has_other_times; /* and those were modified at other times */
	bool lists_differ;    /* a worker with our operands found other files under them */
	bool has_other_validation; /* not all workers give --validate the same path */
};

/* The inventories of the workers that share some lanes. */
struct inventories {
	struct ps_bytes training, validation;
};

static int
open_validation(const struct ps_trainer *t, struct ps_inputs **out, struct ps_error *err)
{
	*out = NULL;
	if (t->options->validation &&
	    ps_inputs_open(out, &t->options->validation, 1, NULL, err) < 0)
		return ps_fail_at(err, "--validate");
	return 0;
}

static int
compare_summaries(struct ps_trainer *t, const struct ps_inputs *validation,
                  struct comparison *found, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	struct summary_message ours = { .first_lane = ps_job_info(t->client)->first_lane,
		                        .writes_once = o->output && !o->save_every };
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;

	for (size_t i = 0; i < o->input_count; i++)
		ours.operands = ps_hash(o->inputs[i], strlen(o->inputs[i]), ours.operands);
	ps_inventory_summarise(t->inputs, &ours.summary);
	if (validation) {
		ours.validation = ps_hash(o->validation, strlen(o->validation), 0);
		ps_inventory_summarise(validation, &ours.summary);
	}
	ps_put(&mine, &ours, sizeof ours);
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	for (struct ps_bytes in; (in = ps_get_blob(&all)).size == sizeof ours;) {
		struct summary_message theirs;

		memcpy(&theirs, in.data, sizeof theirs);
		found->writes_once |= theirs.writes_once;
		found->has_other_validation |= theirs.validation != ours.validation;
		if (theirs.first_lane != ours.first_lane) {
			found->lists_differ |= theirs.operands == ours.operands;
			continue;
		}
		found->has_copies |= theirs.summary.stamps != ours.summary.stamps;
		found->has_other_times |= theirs.summary.versions != ours.summary.versions;
	}
	return 0;
}

/* Hosts may keep different files under one name.  But if one came or went while the workers were
 * listing a folder, each would read all the rest. */
static int
check_listing(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	struct ps_buffer before = { 0 };
	struct ps_inputs *now = NULL;
	bool failed = ps_inventory_put(t->inputs, PS_DIGEST_NONE, &before, err) < 0 ||
	              ps_inputs_open(&now, o->inputs, o->input_count, &o->text, err) < 0 ||
	              ps_inventory_check(now, ps_buffer_bytes(&before), err) < 0;

	ps_inputs_free(now);
	ps_buffer_free(&before);
	return failed ? -1 : 0;
}

static int
put_inventory(const struct ps_inputs *inputs, enum ps_digests digests, struct ps_buffer *out,
              struct ps_error *err)
{
	struct ps_buffer blob = { 0 };
	int status = inputs ? ps_inventory_put(inputs, digests, &blob, err) : 0;

	ps_put_blob(out, blob.data, blob.size);
	ps_buffer_free(&blob);
	return status;
}

/* The first of the workers that share inputs describes them. */
static int
exchange_inventories(struct ps_trainer *t, const struct ps_inputs *validation,
                     const struct comparison *found, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	enum ps_digests digests = found->has_other_times ? PS_DIGEST_ALL
	                          : found->has_copies || t->options->checkpoint_steps
	                              ? PS_DIGEST_IF_SMALL
	                              : PS_DIGEST_NONE;
	struct ps_buffer mine = { 0 }, *inventory = &t->inventory;
	struct ps_bytes all;

	if (job->part == 0) {
		ps_put_u32(&mine, job->first_lane);
		if (put_inventory(t->inputs, digests, &mine, err) < 0 ||
		    put_inventory(validation, found->has_other_validation ? PS_DIGEST_ALL : digests,
		                  &mine, err) < 0) {
			ps_buffer_free(&mine);
			return -1;
		}
	}
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	ps_put_u8(inventory, found->writes_once);
	while (!all.failed && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);

		ps_put(inventory, in.data, in.size);
	}
	ps_job_set_inventory(t->client, ps_buffer_bytes(inventory));
	return inventory->failed ? ps_fail_memory(err) : 0;
}

/* It is empty if the job resumed from a checkpoint of version 1. */
static struct inventories
find_inventories(const struct ps_trainer *t, uint32_t lane)
{
	struct ps_bytes in = ps_job_info(t->client)->inventory;

	ps_get_u8(&in);
	while (!in.failed && in.at < in.size) {
		uint32_t first_lane = ps_get_u32(&in);
		struct inventories inventories = { .training = ps_get_blob(&in) };

		inventories.validation = ps_get_blob(&in);
		if (first_lane == lane)
			return inventories;
	}
	return (struct inventories){ 0 };
}

static int
check_validation(struct ps_trainer *t, uint32_t lane, struct ps_error *err)
{
	struct ps_bytes wanted = find_inventories(t, lane).validation;
	struct ps_inputs *validation;
	int status = open_validation(t, &validation, err);

	if (validation && wanted.size && ps_inventory_check(validation, wanted, err) < 0)
		status = ps_fail_at(err, "--validate");
	ps_inputs_free(validation);
	return status;
}

int
ps_input_check_validation(struct ps_trainer *t, struct ps_error *err)
{
	return check_validation(t, ps_job_info(t->client)->first_lane, err);
}

static int
check_all(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_bytes wanted = find_inventories(t, ps_job_info(t->client)->first_lane).training;

	if (wanted.size && ps_inventory_check(t->inputs, wanted, err) < 0)
		return -1;
	return ps_input_check_validation(t, err);
}

/* If any worker writes one model at the end, that must not depend on when rows came. */
static void
stop_following_if_needed(struct ps_trainer *t)
{
	struct ps_bytes in = ps_job_info(t->client)->inventory;

	if (ps_get_u8(&in))
		ps_inputs_unfollow(t->inputs);
}

int
ps_input_check_agree(struct ps_trainer *t, struct ps_error *err)
{
	struct comparison found = { 0 };
	struct ps_inputs *validation;
	bool failed = open_validation(t, &validation, err) < 0 ||
	              compare_summaries(t, validation, &found, err) < 0 ||
	              (found.lists_differ && check_listing(t, err) < 0) ||
	              exchange_inventories(t, validation, &found, err) < 0;

	ps_inputs_free(validation);
	if (failed)
		return -1;
	stop_following_if_needed(t);
	if ((found.has_copies && check_all(t, err) < 0) ||
	    (found.has_other_validation && check_validation(t, 0, err) < 0))
		return ps_fail_at(err, "worker %u's copy", ps_job_info(t->client)->place);
	return 0;
}

int
ps_input_check_late(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(t->client);

	stop_following_if_needed(t);
	if (check_all(t, err) == 0)
		return 0;
	if (job->part < job->parts)
		return ps_fail_at(err, PS_RESUME_REFUSED);
	ps_job_leave(t->client, NULL); /* the job goes on without a newcomer */
	return ps_fail_at(err, "cannot join");
}
