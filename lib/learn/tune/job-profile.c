/* The profile of all the workers' inputs.  If they are small, the leader gets the rows too. */
#include "data/input/row-sample.h"
#include "learn/tune/tune.h"

enum {
	TYPICAL_ROWS = 16 /* for each class, among which a lone label stands out */
};

/* A header that was taken for a row would become a class of its own. */
static int
check_first_label(const struct ps_trainer *t, const struct ps_row_sample *s, struct ps_error *err)
{
	const struct ps_sparse *rows = &s->rows;
	const char *first = ps_sparse_label(rows, 0).word;
	struct ps_input_profile own = { 0 };
	int status;

	if (!first[0] || rows->origins[0].line != 1 || rows->origins[0].byte != 0 ||
	    t->options->classes.count || t->options->init ||
	    ps_inputs_schema(t->inputs)->has_header)
		return 0;
	for (size_t i = 1; i < rows->rows; i++)
		if (strcmp(ps_sparse_label(rows, i).word, first) == 0)
			return 0;
	status = ps_profile_merge(&own, ps_buffer_bytes(&s->profile), err);
	if (status == 0 && own.distinct_labels > 2 &&
	    rows->rows >= TYPICAL_ROWS * (size_t)own.distinct_labels) {
		ps_error_set(
		    err, PS_ERROR_FAILURE, 0,
		    "no other row has the label \"%.80s\"; if this line names the columns, "
		    "give --header, and otherwise list the labels with --classes",
		    first);
		status = ps_inputs_fail_at(t->inputs, &rows->origins[0], err);
	}
	ps_input_profile_free(&own);
	return status;
}

/* Under --init only the leader knows the loss as yet. */
static bool
needs_labels(const struct ps_trainer *t)
{
	const struct ps_train_options *o = t->options;
	const struct ps_loss *loss = o->init ? t->model.config.loss : o->loss;

	return loss ? !ps_loss_is_ranking(loss) : !o->init && !(o->type->traits & PS_TAKES_RANKING);
}

static int
check_labels(const struct ps_trainer *t, const struct ps_row_sample *s, struct ps_error *err)
{
	for (size_t i = 0; needs_labels(t) && i < s->rows.rows; i++)
		if (ps_require_label(ps_sparse_label(&s->rows, i), err) < 0)
			return ps_inputs_fail_at(t->inputs, &s->rows.origins[i], err);
	return s->rows.rows > 0 ? check_first_label(t, s, err) : 0;
}

/* Merge the workers' profiles.  Return 1 if others than the leader have rows. */
static int
exchange(struct ps_trainer *t, const struct ps_row_sample *own, bool has_own, struct ps_error *err)
{
	struct ps_bytes all, last = ps_bytes_of(NULL, 0);
	struct ps_buffer mine = { 0 };
	uint64_t rows = 0, entries = 0;
	bool are_elsewhere = false;

	ps_put_u8(&mine, own->is_small || !has_own);
	ps_put_u8(&mine, own->rows.rows > 0 && !ps_job_info(t->client)->leader);
	ps_put_u64(&mine, own->rows.rows);
	ps_put_u64(&mine, own->rows.entries);
	ps_put_blob(&mine, own->profile.data, own->profile.size);
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	for (t->is_small = true; !all.failed && all.at < all.size;) {
		struct ps_bytes in = ps_get_blob(&all), profile;

		t->is_small &= ps_get_u8(&in) != 0;
		are_elsewhere |= ps_get_u8(&in) != 0;
		rows += ps_get_u64(&in);
		entries += ps_get_u64(&in);
		profile = ps_get_blob(&in);
		/* The parts of one text all bring its profile. */
		if (profile.size == 0 ||
		    (profile.size == last.size && memcmp(profile.data, last.data, last.size) == 0))
			continue;
		if (ps_profile_merge(&t->profile, last = profile, err) < 0)
			return -1;
	}
	t->is_small &= ps_is_small(rows, entries);
	return are_elsewhere;
}

/* What is then learned from the sample does not depend on how the rows were ordered or dealt. */
static int
profile_whole(struct ps_trainer *t, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_dense_shape shape = t->profile.shape;

	ps_input_profile_free(&t->profile);
	t->profile.shape = shape;
	t->profile.flags = ps_labels_are_grouped(rows) ? PS_PROFILE_GROUPED : 0;
	if (!t->options->is_automatic) {
		t->sample = *rows;
		*rows = (struct ps_sparse){ 0 };
	} else if (ps_shuffle_rows(&t->sample, rows, err) < 0) {
		return -1;
	}
	return ps_profile_rows(&t->profile, &t->sample, ps_inputs_schema(t->inputs), err);
}

static int
take_profile(struct ps_trainer *t, struct ps_row_sample *own, struct ps_error *err)
{
	bool has_own = ps_job_info(t->client)->part == 0; /* the others have the same inputs */
	int are_elsewhere;

	if (has_own && (ps_inputs_sample(t->inputs, own, err) < 0 || check_labels(t, own, err) < 0))
		return -1;
	if ((are_elsewhere = exchange(t, own, has_own, err)) < 0)
		return -1;
	if (t->profile.rows == 0)
		return ps_trainer_fail_empty(t, err);
	if (t->is_small && are_elsewhere && ps_trainer_gather_rows(t, &own->rows, err) < 0)
		return -1;
	return t->is_small && ps_job_info(t->client)->leader ? profile_whole(t, &own->rows, err)
	                                                     : 0;
}

int
ps_trainer_profile(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_row_sample own = { .wants_rows = true };
	int status = take_profile(t, &own, err);

	ps_row_sample_free(&own);
	return status;
}
