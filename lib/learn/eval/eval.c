#include "learn/eval/eval.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread.h"
#include "base/time.h"
#include "data/input/prefetch.h"
#include "data/key-names.h"
#include "data/print.h"
#include "learn/estimate.h"
#include "learn/recommend.h"
#include "learn/topics.h"

/* How long the rows that show a table's layout are waited for. */
#define SAMPLE_US (100 * PS_MILLISECOND)

struct evaluation {
	struct ps_scorer scorer;
	struct ps_inputs *inputs;
	struct ps_prefetcher *feed;
	struct ps_metrics *metrics; /* either this, */
	FILE *predictions;          /* or these two */
	double *probabilities;
	uint64_t entries, unseen, unknown_rows;
	struct ps_classes unknown;
	struct ps_origin first_unknown;
	struct ps_estimator estimator;
	struct ps_completion completion;
};

static void
print_float(FILE *out, const char *before, double value)
{
	char text[PS_NUMBER_SIZE];

	ps_format_float(text, (float)value);
	fputs(before, out);
	fputs(text, out);
}

static void
print_prediction(const struct evaluation *e, const float *scores)
{
	const struct ps_model_config *notes = &e->scorer.blueprint.notes;
	uint32_t width = ps_config_outputs(notes);

	if (ps_prediction(notes->loss, scores, width, e->probabilities) == 1) {
		print_float(e->predictions, "", e->probabilities[0]);
		return;
	}
	ps_print_label(ps_class_label(&notes->classes, ps_best_class(scores, width)),
	               e->predictions);
	for (uint32_t k = 0; k < width; k++)
		print_float(e->predictions, k ? " " : "\t", e->probabilities[k]);
}

static void
end_prediction(const struct evaluation *e, const char *id)
{
	if (id[0])
		putc('\t', e->predictions);
	ps_print_escaped(id, e->predictions);
	putc('\n', e->predictions);
}

static int
estimate_batch(struct evaluation *e, const struct ps_block *block, struct ps_error *err)
{
	if (ps_estimate_block(&e->estimator, block, err) < 0)
		return -1;
	for (uint32_t r = 0; r < block->rows; r++) {
		ps_print_estimates(&e->estimator, ps_inputs_schema(e->inputs), block, r,
		                   e->predictions);
		end_prediction(e, ps_string_at(block->ids, r));
	}
	return 0;
}

static int
measure_rows(struct evaluation *e, const struct ps_batch *batch, struct ps_error *err)
{
	const struct ps_model_config *notes = &e->scorer.blueprint.notes;
	const struct ps_workspace *work = &e->scorer.work;
	int64_t unseen = ps_scorer_count_unseen(&e->scorer);

	if (unseen < 0)
		return ps_fail_memory(err);
	e->unseen += (uint64_t)unseen;
	e->entries += batch->block.entries;
	for (uint32_t r = 0; r < batch->block.rows; r++) {
		if (notes->classes.count && work->targets[r] < 0) {
			ps_classes_add(&e->unknown, ps_block_label(&batch->block, r));
			if (e->unknown_rows++ == 0)
				e->first_unknown = batch->origins[r];
		} else if (ps_metrics_add(
		               e->metrics,
		               work->operands.scores + (size_t)r * ps_config_outputs(notes),
		               work->targets[r], ps_block_weight(&batch->block, r), err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int
score_batch(struct evaluation *e, const struct ps_batch *batch, struct ps_error *err)
{
	struct ps_workspace *work = &e->scorer.work;
	size_t width = ps_config_outputs(&e->scorer.blueprint.notes);

	work->allows_unknown = true;
	if (ps_scorer_fetch(&e->scorer, &batch->block, err) < 0)
		return -1;
	if ((e->metrics && ps_workspace_set_targets(work, err) < 0) ||
	    ps_workspace_forward(work, err) < 0)
		return ps_inputs_fail_at(e->inputs, &batch->origins[work->bad_row], err);
	if (e->metrics)
		return measure_rows(e, batch, err);
	for (size_t r = 0; r < batch->block.rows; r++) {
		print_prediction(e, work->operands.scores + r * width);
		end_prediction(e, ps_string_at(batch->block.ids, r));
	}
	return 0;
}

static int
infer_batch(struct evaluation *e, const struct ps_batch *batch, struct ps_error *err)
{
	struct ps_workspace *work = &e->scorer.work;
	size_t topics = e->scorer.blueprint.notes.lda.topics;

	if (ps_topics_check(e->inputs, batch, err) < 0 ||
	    ps_scorer_fetch(&e->scorer, &batch->block, err) < 0)
		return -1;
	if (!e->predictions) {
		ps_topics_complete(&e->scorer, &e->completion);
		return 0;
	}
	if (ps_workspace_forward(work, err) < 0)
		return ps_inputs_fail_at(e->inputs, &batch->origins[work->bad_row], err);
	for (size_t r = 0; r < batch->block.rows; r++) {
		for (size_t k = 0; k < topics; k++)
			print_float(e->predictions, k ? " " : "",
			            work->operands.scores[r * topics + k]);
		end_prediction(e, ps_string_at(batch->block.ids, r));
	}
	return 0;
}

static int
use_batch(struct evaluation *e, const struct ps_batch *batch, struct ps_error *err)
{
	if ((e->estimator.scorer                    ? estimate_batch(e, &batch->block, err)
	     : e->scorer.blueprint.notes.lda.topics ? infer_batch(e, batch, err)
	                                            : score_batch(e, batch, err)) < 0)
		return -1;
	if (e->predictions && (fflush(e->predictions) != 0 || ferror(e->predictions)))
		return ps_fail_errno(err, "writing predictions");
	return 0;
}

static int
use_all_rows(struct evaluation *e, struct ps_error *err)
{
	const struct ps_prefetch_options options = { .parts = 1,
		                                     .passes = 1,
		                                     .batch_entries = PS_BLOCK_ENTRIES,
		                                     .cores = ps_default_threads(),
		                                     .wants =
		                                         e->estimator.scorer ? PS_WANT_NAMES : 0 };
	const struct ps_batch *batch;
	enum ps_prefetch_status status;
	bool any = false;

	if (ps_prefetch_open(&e->feed, e->inputs, &options, err) < 0)
		return -1;
	while ((status = ps_prefetch_wait(e->feed, &batch, err)) == PS_PREFETCH_BATCH) {
		if (use_batch(e, batch, err) < 0)
			return -1;
		ps_prefetch_release(e->feed, batch);
		any = true;
	}
	if (status == PS_PREFETCH_ERROR)
		return -1;
	return any ? 0 : ps_fail(err, "%s: no rows to score", ps_inputs_name(e->inputs));
}

/* Return 1 if that is all that was asked. */
static int
ask_sketch(struct evaluation *e, const struct ps_eval_options *o, FILE *out, struct ps_error *err)
{
	e->estimator.scorer = &e->scorer;
	if (e->predictions)
		return use_all_rows(e, err);
	if (o->input_count > 0)
		return ps_fail_usage(err, "a sketch takes an INPUT only with --predict");
	if (o->top)
		return ps_print_frequent(&e->estimator, o->top, out, err) < 0 ? -1 : 1;
	return ps_print_sketch(&e->estimator, out, err) < 0 ? -1 : 1;
}

/* The same for a topic model. */
static int
ask_topics(struct evaluation *e, const struct ps_eval_options *o, FILE *out, struct ps_error *err)
{
	if (o->top)
		return ps_topics_print_words(&e->scorer, o, out, err) < 0 ? -1 : 1;
	if (use_all_rows(e, err) < 0)
		return -1;
	if (e->predictions)
		return 0;
	return ps_topics_print_perplexity(&e->completion, ps_inputs_name(e->inputs), out, err) < 0
	           ? -1
	           : 1;
}

/* With a user named, no input means none, and not standard input. */
static int
list_best_items(struct evaluation *e, const struct ps_eval_options *o, FILE *out,
                struct ps_error *err)
{
	struct ps_inputs *ratings = o->user && o->input_count == 0 ? NULL : e->inputs;

	return ps_recommend(&e->scorer, o->user, ratings, o->top, out, err) < 0 ? -1 : 1;
}

static int
run(struct evaluation *e, const struct ps_eval_options *o, FILE *out, struct ps_error *err)
{
	const struct ps_model_config *notes = &e->scorer.blueprint.notes;
	struct ps_text_options text = o->text;

	for (size_t t = 0; t < PS_MOST_TABLES; t++)
		e->scorer.weights[t].lists_zeros = !e->predictions && !o->top;
	text.any_label = e->predictions != NULL || o->top;
	if (ps_inputs_open(&e->inputs, o->inputs, o->input_count, &text, err) < 0 ||
	    ps_inputs_refuse_output(e->inputs, o->output, err) < 0)
		return -1;
	if (e->predictions)
		ps_inputs_follow(e->inputs, SAMPLE_US, 0);
	if ((o->model ? ps_scorer_load(&e->scorer, o->model, err)
	              : ps_scorer_attach(&e->scorer, o->client, err)) < 0 ||
	    ps_inputs_set_schema(e->inputs, notes->schema, true, err) < 0)
		return -1;
	if (o->top && notes->learner == &ps_mf_model)
		return list_best_items(e, o, out, err);
	if (o->user)
		return ps_fail_usage(err, "--user applies only to --top, with a model of kind mf");
	if (notes->lda.topics)
		return ask_topics(e, o, out, err);
	if (ps_notes_are_sketch(notes))
		return ask_sketch(e, o, out, err);
	if (o->top)
		return ps_fail_usage(err,
		                     "--top applies only to a model of kind sketch, lda or mf");
	if (e->predictions)
		e->probabilities = calloc(ps_config_outputs(notes), sizeof *e->probabilities);
	else
		e->metrics = ps_metrics_new(notes->loss, ps_config_outputs(notes));
	return e->probabilities || e->metrics ? use_all_rows(e, err) : ps_fail_memory(err);
}

static void
release(struct evaluation *e, struct ps_skipped_rows *skipped)
{
	ps_prefetch_close(e->feed);
	if (skipped && e->inputs)
		ps_inputs_skipped(e->inputs, skipped);
	ps_inputs_free(e->inputs);
	ps_estimator_free(&e->estimator);
	ps_scorer_free(&e->scorer);
	ps_metrics_free(e->metrics);
	free(e->probabilities);
}

static int
sum_up(struct evaluation *e, struct ps_figures *figures, struct ps_error *err)
{
	const struct ps_model_config *notes = &e->scorer.blueprint.notes;
	char known[PS_CLASSES_TEXT];

	*figures = ps_metrics_figures(e->metrics);
	/* The shards cannot tell an unseen key from one whose weight l1 has taken away. */
	if (!(e->scorer.client && notes->tuning.l1 > 0))
		figures->unseen = e->entries ? (double)e->unseen / (double)e->entries : 0;
	figures->unknown_rows = e->unknown_rows;
	ps_classes_text(&e->unknown, figures->unknown_labels);
	if (figures->rows == 0) {
		ps_error_set(err, PS_ERROR_FAILURE, 0,
		             "no label is one of the model's classes (%s); the rows have %s",
		             ps_classes_text(&notes->classes, known), figures->unknown_labels);
		return ps_inputs_fail_at(e->inputs, &e->first_unknown, err);
	}
	if (isnan(figures->accuracy) && isnan(figures->rmse))
		return ps_fail(err, "%s: every row has weight 0", ps_inputs_name(e->inputs));
	return 0;
}

int
ps_evaluate(const struct ps_eval_options *options, struct ps_figures *figures, FILE *out,
            struct ps_error *err)
{
	struct evaluation e = { 0 };
	int status = run(&e, options, out, err);

	if (status == 0)
		status = sum_up(&e, figures, err);
	release(&e, options->skipped);
	return status;
}

int
ps_print_predictions(const struct ps_eval_options *options, FILE *out, struct ps_error *err)
{
	struct evaluation e = { .predictions = out };
	int status = run(&e, options, out, err);

	release(&e, options->skipped);
	return status;
}
