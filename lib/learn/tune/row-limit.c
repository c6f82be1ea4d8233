/* Choosing the size beyond which a row is shrunk.  Without one, a document that is fifty times as
 * long as most would get an absurd prediction, and its gradient would undo all that was learned. */
#include "base/util.h"
#include "learn/core/scales.h"
#include "learn/tune/tune.h"

#define SHORT_ROW 16.0 /* on top of the mean size, since that of a short row varies by chance */
#define LONG_TAIL 4.0  /* the largest row, over that sum */

/* Each is rounded up, so no order changes their sum. */
struct row_sizes {
	struct ps_client *client;
	double count, sum, most;
};

static int
add_rows(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct row_sizes *s = context;

	for (size_t row = 0; row < rows->rows; row++) {
		double size = 0;

		for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
			size += ps_entry_size(rows->values[i]);
		s->count++;
		s->sum += ceil(size);
		s->most = fmax(s->most, ceil(size));
	}
	return ps_job_check(s->client, err);
}

static int
add_all_parts(struct ps_trainer *t, struct row_sizes *sizes, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	struct row_sizes own = { .client = t->client };
	struct ps_scan_options scan = { job->part, job->parts, .visit = add_rows, .context = &own };
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;

	if (ps_inputs_scan(t->inputs, &scan, err) < 0)
		return -1;
	ps_put_f64(&mine, own.count);
	ps_put_f64(&mine, own.sum);
	ps_put_f64(&mine, own.most);
	if (ps_trainer_gather(t, &mine, &all, err) < 0)
		return -1;
	while (!all.failed && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);

		sizes->count += ps_get_f64(&in);
		sizes->sum += ps_get_f64(&in);
		sizes->most = fmax(sizes->most, ps_get_f64(&in));
	}
	return 0;
}

static bool
may_have_long_rows(const struct ps_trainer *t)
{
	const struct ps_schema *schema = ps_inputs_schema(t->inputs);

	return schema->fields == 0
	           ? !t->profile.shape.width
	           : ps_schema_find_kind(schema, PS_WORDS) || ps_schema_find_kind(schema, PS_LIST);
}

int
ps_trainer_choose_row_limit(struct ps_trainer *t, struct ps_model_config *config,
                            struct ps_error *err)
{
	struct row_sizes sizes = { .client = t->client };
	double usual;

	if (!ps_grows_faster_than_values(config) || ps_solver_is_fullbatch(t->options->solver) ||
	    !may_have_long_rows(t))
		return 0;
	if ((t->is_small ? add_rows(&sizes, &t->sample, err) : add_all_parts(t, &sizes, err)) < 0)
		return -1;
	usual = ps_ratio(sizes.sum, sizes.count) + SHORT_ROW;
	if (sizes.most > LONG_TAIL * usual)
		config->row_limit = (float)usual;
	else if (config->loss->has_log_link) /* for rows that come later */
		config->row_limit = (float)(LONG_TAIL * usual);
	return 0;
}
