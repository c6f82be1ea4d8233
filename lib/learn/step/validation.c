#include "learn/step/validation.h"

#include <math.h>

#include "base/util.h"
#include "client/kv/tables.h"
#include "learn/score/evaluation.h"
#include "learn/step/best-pass.h"
#include "learn/step/input-check.h"

enum {
	DEFAULT_PATIENCE = 3,
	RANKED_ITEMS = 20,
	RANKED_USERS = 8192 /* the most, since each costs a product with all the items */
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

/* What a user has in this worker's inputs is left out of the ranking. */
static int
read_truth(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_eval_options o = validation_of(t);
	struct ps_truth_options truth = { .seen = t->inputs,
		                          .config = &t->model.config,
		                          .most_users = RANKED_USERS };
	bool failed = ps_inputs_open(&truth.held_out, o.inputs, 1, &o.text, err) < 0 ||
	              ps_truth_read(&t->truth, &truth, err) < 0;

	ps_inputs_free(truth.held_out);
	return failed ? ps_fail_at(err, "--validate") : 0;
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
	bool failed = ps_evaluation_open(&e, true, err) < 0 ||
	              ps_inputs_set_schema(e.inputs, t->model.config.schema, true, err) < 0 ||
	              ps_evaluation_measure(&e, figures, err) < 0;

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
	return ps_best_pass_save(t, err);
}

int
ps_validation_conclude(struct ps_trainer *t, const struct ps_global_step *global_step,
                       struct ps_job_summary *summary, struct ps_error *err)
{
	bool has_best = global_step->best_pass > 0 && ps_best_pass_find(t, t->best_tables);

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
	return ps_best_pass_restore(t, err);
}
