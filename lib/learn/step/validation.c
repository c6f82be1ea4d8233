#include "learn/step/validation.h"

#include <math.h>
#include <stdio.h>

#include "base/util.h"
#include "client/kv/tables.h"
#include "learn/score/evaluation.h"
#include "learn/step/input-check.h"

enum {
	DEFAULT_PATIENCE = 3,
	RANKED_ITEMS = 20,
	RANKED_USERS = 8192,      /* the most, since each costs a product with all the items */
	COPIED_AT_ONCE = 64 << 20 /* bytes */
};

#define MIN_GAIN 2e-5 /* of the loss, for a pass to be worth another that nobody asked for */

/* The model says how its text is read; a label file belongs to the training input alone. */
static struct ps_eval_options
validation_of(const struct ps_trainer *t)
{
	struct ps_eval_options options = { .text = t->options->text,
		                           .inputs = &t->options->validation,
		                           .input_count = 1 };

	options.text.label_file = NULL;
	return options;
}

int
ps_validation_check(const struct ps_trainer *t, struct ps_error *err)
{
	struct ps_eval_options o = validation_of(t);
	const char *outputs[] = { t->options->output, t->options->report, t->options->log,
		                  t->options->trace };
	struct ps_inputs *inputs;
	int status = 0;

	if (!t->options->validation)
		return 0;
	if (ps_inputs_open(&inputs, o.inputs, 1, &o.text, err) < 0)
		return ps_fail_at(err, "--validate");
	if (ps_inputs_is_pipe(inputs))
		status = ps_fail_usage(err, "--validate: a pipe cannot be read after each pass");
	for (size_t i = 0; status == 0 && i < PS_COUNT(outputs); i++)
		if (ps_inputs_refuse_output(inputs, outputs[i], err) < 0)
			status = ps_fail_at(err, "--validate");
	ps_inputs_free(inputs);
	return status;
}

static const char *
best_name(const struct ps_trainer *t, size_t table, char name[PS_NAME_SIZE])
{
	snprintf(name, PS_NAME_SIZE, "solver/best/%s", t->model.shapes[table].name);
	return name;
}

/* Its rows are the states as they lie, which no rule or bound then touches. */
int
ps_validation_prepare(struct ps_trainer *t, struct ps_error *err)
{
	for (size_t i = 0; t->options->validation && i < t->model.table_count; i++) {
		struct ps_table_spec own;
		char name[PS_NAME_SIZE];

		if (ps_table_describe(t->client, t->model.tables[i], &own, err) < 0 ||
		    ps_stage_work_table(t->client, best_name(t, i, name), ps_state_width(&own),
		                        "add", err) < 0)
			return -1;
	}
	return 0;
}

/* A checkpoint of version 1 has none. */
static bool
find_best_tables(const struct ps_trainer *t, int *tables)
{
	char name[PS_NAME_SIZE];
	struct ps_error ignored;

	for (size_t i = 0; i < t->model.table_count; i++) {
		tables[i] = ps_table_open(t->client, best_name(t, i, name), NULL, &ignored);
		if (tables[i] < 0)
			return false;
	}
	return true;
}

struct copy {
	struct ps_buffer keys, states;
	size_t width;
	uint64_t last;
};

static int
take_states(void *context, const uint64_t *keys, size_t count, const float *states)
{
	struct copy *c = context;

	ps_put(&c->keys, keys, count * sizeof *keys);
	ps_put(&c->states, states, count * c->width * sizeof *states);
	c->last = count ? keys[count - 1] : c->last;
	return c->keys.size + c->states.size >= COPIED_AT_ONCE && c->last < UINT64_MAX;
}

/* Copy the rows of the keys that table `listed` has.  Those that `from` lacks become zeros. */
static int
copy_table(struct ps_client *client, int listed, int from, int to, struct ps_error *err)
{
	struct ps_table_spec spec;
	struct copy c = { 0 };
	int more = ps_table_describe(client, from, &spec, err) < 0 ? -1 : 1;

	for (uint64_t first = 0; more > 0; first = c.last + 1) {
		c.width = ps_state_width(&spec);
		c.keys.size = c.states.size = 0;
		more = ps_scan_states(client, listed, first, UINT64_MAX, take_states, &c, err);
		if (c.keys.failed || c.states.failed)
			more = ps_fail_memory(err);
		if (more >= 0 && c.keys.size > 0 && listed != from &&
		    ps_wait(client,
		            ps_pull(client, from, (void *)c.keys.data,
		                    c.keys.size / sizeof(uint64_t), (void *)c.states.data, err),
		            err) < 0)
			more = -1;
		if (more >= 0 && c.keys.size > 0 &&
		    ps_wait(client,
		            ps_put_states(client, to, (void *)c.keys.data,
		                          c.keys.size / sizeof(uint64_t), (void *)c.states.data,
		                          err),
		            err) < 0)
			more = -1;
	}
	ps_buffer_free(&c.keys);
	ps_buffer_free(&c.states);
	return more;
}

static int
copy_tables(struct ps_trainer *t, const int *from, const int *to, struct ps_error *err)
{
	for (size_t i = 0; i < t->model.table_count; i++)
		if (copy_table(t->client, from[i], from[i], to[i], err) < 0)
			return -1;
	return 0;
}

/* A key that was admitted after the best pass must count for nothing again. */
static int
restore_best(struct ps_trainer *t, struct ps_error *err)
{
	for (size_t i = 0; i < t->model.table_count; i++) {
		const struct ps_table_shape *shape = &t->model.shapes[i];
		int table = t->model.tables[i];

		if (shape->by_feature && (shape->admit || t->model.config.bounds.admit) &&
		    copy_table(t->client, table, t->best_tables[i], table, err) < 0)
			return -1;
	}
	return copy_tables(t, t->best_tables, t->model.tables, err);
}

static int
open_evaluation(const struct ps_trainer *t, struct ps_evaluation *e, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;

	if (ps_evaluation_open(e, !ps_loss_is_ranking(config->loss), err) < 0)
		return -1;
	if (ps_loss_is_ranking(config->loss))
		ps_inputs_ignore_other_columns(e->inputs);
	return ps_inputs_set_schema(e->inputs, config->schema, true, err);
}

/* What a user has in this worker's inputs is left out of the ranking. */
static int
read_truth(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_eval_options options = validation_of(t);
	struct ps_evaluation e = { .options = &options };
	struct ps_truth_options truth = { .seen = t->inputs,
		                          .classes = &t->model.config.classes,
		                          .most_users = RANKED_USERS };
	int status = open_evaluation(t, &e, err);

	truth.held_out = e.inputs;
	if (status == 0)
		status = ps_truth_read(&t->truth, &truth, err);
	ps_evaluation_close(&e);
	return status < 0 ? ps_fail_at(err, "--validate") : 0;
}

/* Only one worker measures.  But a pipe can have no other reader once its lane has begun. */
int
ps_validation_start(struct ps_trainer *t, struct ps_error *err)
{
	if (!t->options->validation || !ps_loss_is_ranking(t->model.config.loss))
		return 0;
	return ps_inputs_is_pipe(t->inputs) || ps_job_info(t->client)->leader ? read_truth(t, err)
	                                                                      : 0;
}

/* Such a file would score every pass alike, and so choose the first.  Under bounds, though, a later
 * pass may know more users and items. */
static int
refuse_useless_truth(const struct ps_trainer *t, const struct ps_top_figures *top,
                     struct ps_error *err)
{
	if (top->seen_pairs == top->pairs)
		return ps_fail(err,
		               "its pairs are all in the inputs too; hold some out of training");
	if (ps_is_bounded(t->model.config.bounds))
		return 0;
	if (top->unknown_users == top->users)
		return ps_fail(err, "none of its users is in the inputs; hold out some of each "
		                    "user's rows, and not whole users");
	if (top->seen_pairs + top->unknown_pairs == top->pairs)
		return ps_fail(err, "none of its users' new items is in the inputs");
	return 0;
}

static int
measure_ranking(struct ps_trainer *t, struct ps_figures *figures, struct ps_error *err)
{
	const struct ps_scorer scorer = { .model = t->model, .client = t->client };
	struct ps_top_figures top;

	if (t->truth.seen.users.count == 0 && read_truth(t, err) < 0)
		return -1;
	if (t->model.config.type->measure_top(&scorer, &t->truth, RANKED_ITEMS, &top, err) < 0 ||
	    refuse_useless_truth(t, &top, err) < 0)
		return ps_fail_at(err, "--validate");
	*figures = ps_no_figures();
	figures->recall = top.recall;
	figures->ndcg = top.ndcg;
	return 0;
}

static int
measure_rows(struct ps_trainer *t, struct ps_figures *figures, struct ps_error *err)
{
	struct ps_eval_options options = validation_of(t);
	struct ps_evaluation e = { &options, .scorer = { .model = t->model, .client = t->client } };
	bool failed =
	    open_evaluation(t, &e, err) < 0 || ps_evaluation_measure(&e, figures, err) < 0;

	ps_evaluation_close(&e);
	return failed ? ps_fail_at(err, "--validate") : 0;
}

static int
measure(struct ps_trainer *t, uint64_t passes, double *loss, struct ps_error *err)
{
	struct ps_figures figures;

	if ((ps_loss_is_ranking(t->model.config.loss) ? measure_ranking : measure_rows)(t, &figures,
	                                                                                err) < 0 ||
	    ps_input_check_validation(t, err) < 0)
		return -1;
	*loss = ps_validation_loss(&figures);
	if (t->hooks->validated)
		t->hooks->validated(t->hooks->context, passes, &figures);
	return 0;
}

/* The copy is whole before the delta is pushed, so the lane's next holder can make it again. */
int
ps_validate(struct ps_trainer *t, uint64_t passes, const struct ps_global_step *pulled,
            struct ps_global_step *delta, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	double since = (double)passes - pulled->best_pass, loss;
	int best[PS_MAX_TABLES];

	if (measure(t, passes, &loss, err) < 0)
		return -1;
	if (pulled->best_pass > 0 && (float)loss >= pulled->best) {
		if (since >= (o->patience ? o->patience : DEFAULT_PATIENCE))
			delta->last_pass = (float)passes;
		return 0;
	}
	if (o->has_default_passes && !o->patience && pulled->best_pass > 0 && since == 1 &&
	    loss > (1 - MIN_GAIN) * pulled->best)
		delta->last_pass = (float)passes;
	delta->best = (float)loss - pulled->best;
	delta->best_pass = (float)since;
	return find_best_tables(t, best) ? copy_tables(t, t->model.tables, best, err) : 0;
}

int
ps_validation_conclude(struct ps_trainer *t, const struct ps_global_step *global_step,
                       struct ps_job_summary *summary, struct ps_error *err)
{
	bool has_best = global_step->best_pass > 0 && find_best_tables(t, t->best_tables);

	summary->best_pass = summary->passes;
	summary->validation_loss = INFINITY;
	if (!(has_best && global_step->last_pass > 0) &&
	    measure(t, summary->passes, &summary->validation_loss, err) < 0)
		return -1;
	t->writes_best = has_best && global_step->best <= (float)summary->validation_loss;
	if (t->writes_best) {
		summary->best_pass = (uint32_t)global_step->best_pass;
		summary->validation_loss = global_step->best;
	}
	/* A job that takes checkpoints must stay as it ended, for --resume to go on from there. */
	if (!t->writes_best || t->options->checkpoint_steps ||
	    (t->options->output && ps_client_embedded(t->client)))
		return 0;
	return restore_best(t, err);
}
