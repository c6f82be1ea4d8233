#include "learn/score/evaluation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/thread.h"
#include "data/print.h"

struct measurement {
	struct ps_metrics metrics;
	uint64_t entries, unseen, unknown_rows;
	struct ps_classes unknown;
	struct ps_origin first_unknown;
};

int
ps_evaluation_open(struct ps_evaluation *e, bool needs_labels, struct ps_error *err)
{
	const struct ps_eval_options *o = e->options;
	struct ps_text_options text = o->text;

	e->inference.scorer = &e->scorer;
	for (size_t t = 0; t < PS_MAX_TABLES; t++)
		e->scorer.weights[t].lists_zeros = needs_labels;
	text.any_label = !needs_labels;
	if (ps_inputs_open(&e->inputs, o->inputs, o->input_count, &text, err) < 0)
		return -1;
	return ps_inputs_refuse_output(e->inputs, o->output, err);
}

void
ps_evaluation_close(struct ps_evaluation *e)
{
	if (e->options->skipped && e->inputs)
		ps_inputs_skipped(e->inputs, e->options->skipped);
	ps_inputs_free(e->inputs);
	ps_inference_free(&e->inference);
	ps_scorer_free(&e->scorer);
}

static int
visit_all(struct ps_evaluation *e, struct ps_prefetcher *prefetcher, ps_batch_visitor *visit,
          void *context, struct ps_error *err)
{
	uint32_t *bad_row = &e->inference.work.bad_row;
	const struct ps_batch *batch;
	enum ps_prefetch_status status;
	bool any = false;

	while ((status = ps_prefetch_wait(prefetcher, &batch, err)) == PS_PREFETCH_BATCH) {
		*bad_row = batch->block.rows;
		if (visit(e, batch, context, err) < 0)
			return *bad_row < batch->block.rows
			           ? ps_inputs_fail_at(e->inputs, &batch->origins[*bad_row], err)
			           : -1;
		ps_prefetch_release(prefetcher, batch);
		any = true;
	}
	if (status == PS_PREFETCH_ERROR)
		return -1;
	return any ? 0 : ps_fail(err, "%s: no rows to score", ps_inputs_name(e->inputs));
}

int
ps_evaluation_scan(struct ps_evaluation *e, unsigned wants, ps_batch_visitor *visit, void *context,
                   struct ps_error *err)
{
	const struct ps_prefetch_options options = { .parts = 1,
		                                     .passes = 1,
		                                     .batch_entries = PS_BLOCK_ENTRIES,
		                                     .pool = ps_process_pool(),
		                                     .wants = wants };
	struct ps_prefetcher *prefetcher = NULL;
	int status = ps_prefetch_open(&prefetcher, e->inputs, &options, err);

	if (status == 0)
		status = visit_all(e, prefetcher, visit, context, err);
	ps_prefetch_close(prefetcher);
	return status;
}

/* Count the entries whose key the model never saw.  The forward pass has zeroed those rows, and a
 * file tells them from weights that are 0.  A value of 0 counts for nothing anyway. */
static int
count_unseen(const struct ps_scorer *s, const struct ps_workspace *work, struct measurement *m)
{
	const struct ps_block *block = work->block;
	const float *values = work->operands.x.values;
	bool *is_unseen = malloc(block->keys + 1);
	size_t table = ps_model_spec_features(&s->model), width = s->model.shapes[table].width;

	if (!is_unseen)
		return -1;
	for (size_t k = 0; k < block->keys; k++)
		is_unseen[k] = ps_row_is_zero(work->operands.weights[table] + k * width, width) &&
		               !ps_weights_has_zero_row(&s->weights[table], block->positions[k]);
	for (uint32_t i = 0; i < block->entries; i++)
		m->unseen += is_unseen[ps_block_index(block, i)] && (!values || values[i] != 0);
	m->entries += block->entries;
	free(is_unseen);
	return 0;
}

static int
measure_batch(struct ps_evaluation *e, const struct ps_batch *batch, void *context,
              struct ps_error *err)
{
	const struct ps_model_config *config = &e->scorer.model.config;
	struct ps_workspace *work = &e->inference.work;
	struct measurement *m = context;

	work->allows_unknown = true;
	if (ps_scorer_fetch(&e->scorer, work, &batch->block, err) < 0 ||
	    ps_workspace_set_targets(work, err) < 0 || ps_workspace_forward(work, err) < 0)
		return -1;
	work->bad_row = batch->block.rows;
	if (count_unseen(&e->scorer, work, m) < 0)
		return ps_fail_memory(err);
	for (uint32_t r = 0; r < batch->block.rows; r++) {
		const float *scores = work->operands.scores + (size_t)r * ps_config_outputs(config);

		if (config->classes.count && work->targets[r] < 0) {
			ps_classes_add(&m->unknown, ps_block_label(&batch->block, r));
			if (m->unknown_rows++ == 0)
				m->first_unknown = batch->origins[r];
		} else if (ps_metrics_add(&m->metrics, scores, work->targets[r],
		                          ps_block_weight(&batch->block, r), err) < 0) {
			return -1;
		}
	}
	return 0;
}

static int
sum_up(const struct ps_evaluation *e, struct measurement *m, struct ps_figures *figures,
       struct ps_error *err)
{
	const struct ps_model_config *config = &e->scorer.model.config;
	char known[PS_CLASS_LIST_SIZE];

	*figures = ps_metrics_figures(&m->metrics);
	/* The shards cannot tell an unseen key from one whose weight l1 has taken away. */
	if (!(e->scorer.client && config->tuning.l1 > 0))
		figures->unseen = m->entries ? (double)m->unseen / (double)m->entries : 0;
	figures->unknown_rows = m->unknown_rows;
	ps_classes_text(&m->unknown, figures->unknown_labels);
	if (figures->rows == 0) {
		ps_error_set(err, PS_ERROR_FAILURE, 0,
		             "no label is one of the model's classes (%s); the rows have %s",
		             ps_classes_text(&config->classes, known), figures->unknown_labels);
		return ps_inputs_fail_at(e->inputs, &m->first_unknown, err);
	}
	if (isnan(figures->accuracy) && isnan(figures->rmse))
		return ps_fail(err, "%s: every row has weight 0", ps_inputs_name(e->inputs));
	return 0;
}

int
ps_evaluation_measure(struct ps_evaluation *e, struct ps_figures *figures, struct ps_error *err)
{
	const struct ps_model_config *config = &e->scorer.model.config;
	struct measurement m = { .metrics = { config->loss, .width = ps_config_outputs(config) } };
	int status = ps_evaluation_scan(e, 0, measure_batch, &m, err);

	if (status == 0)
		status = sum_up(e, &m, figures, err);
	ps_buffer_free(&m.metrics.ranked);
	return status;
}

void
ps_print_key(const struct ps_schema *schema, uint64_t position, uint32_t field, const char *text,
             FILE *out)
{
	const struct ps_column *column = ps_schema_find(schema, ps_key(position));

	if (column && column->kind == PS_NUMBER)
		ps_print_escaped(column->name, out);
	else if (text[0])
		ps_print_name(schema, ps_key(position), field, text, out);
	else
		fprintf(out, "%" PRIu64, ps_key(position));
}
