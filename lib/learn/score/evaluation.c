#include "learn/score/evaluation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "data/print.h"

/* Of one batch, or of all. */
struct sums {
	struct ps_metrics metrics;
	uint64_t entries, unseen;
	struct ps_buffer groups; /* a batch's, with --group: a hash for each row */
};

struct measurement {
	struct sums sums;
	struct ps_unknown_rows unknown;
	struct ps_groups groups;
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

/* Count the entries whose key the model never saw.  The forward pass has zeroed those rows, and a
 * file tells them from weights that are 0.  A value of 0 counts for nothing anyway. */
static int
count_unseen(const struct ps_scorer *s, const struct ps_workspace *work, struct sums *sums)
{
	const struct ps_block *block = work->block;
	const float *values = work->operands.x.values;
	bool *is_unseen = malloc(block->keys + 1), any = false;
	uint64_t unseen = 0;
	size_t table = ps_model_spec_features(&s->model), width = s->model.shapes[table].width;

	if (!is_unseen)
		return -1;
	for (size_t k = 0; k < block->keys; k++)
		any |= is_unseen[k] =
		    ps_row_is_zero(work->operands.weights[table] + k * width, width) &&
		    !ps_weights_has_zero_row(&s->weights[table], block->positions[k]);
	for (uint32_t i = 0; any && i < block->entries; i++)
		unseen += is_unseen[ps_block_index(block, i)] & (!values || values[i] != 0);
	sums->unseen = unseen;
	sums->entries = block->entries;
	free(is_unseen);
	return 0;
}

static bool
has_unknown_label(const struct ps_workspace *work, uint32_t row)
{
	return work->model->config.classes.count && work->targets[row] < 0;
}

bool
ps_note_if_unknown(struct ps_unknown_rows *unknown, const struct ps_batch_task *task, uint32_t row)
{
	if (!has_unknown_label(&task->inference.work, row))
		return false;
	ps_classes_add(&unknown->labels, ps_block_label(&task->batch->block, row));
	if (unknown->count++ == 0)
		unknown->first = task->batch->origins[row];
	return true;
}

int
ps_refuse_unknown(const struct ps_unknown_rows *unknown, const struct ps_evaluation *e,
                  struct ps_error *err)
{
	char known[PS_CLASS_LIST_SIZE], found[PS_CLASS_LIST_SIZE];

	ps_error_set(err, PS_ERROR_FAILURE, 0,
	             "no label is one of the model's classes (%s); the rows have %s",
	             ps_classes_text(&e->scorer.model.config.classes, known),
	             ps_classes_text(&unknown->labels, found));
	return ps_inputs_fail_at(e->inputs, &unknown->first, err);
}

/* With --group, a row's id names its group. */
static int
hash_groups(const struct ps_workspace *work, struct ps_buffer *hashes)
{
	for (uint32_t r = 0; r < work->block->rows; r++) {
		const char *name = ps_string_at(work->block->ids, r);

		if (!has_unknown_label(work, r))
			ps_put_u64(hashes, name[0] ? ps_hash(name, strlen(name), 0) | 1 : 0);
	}
	return hashes->failed ? -1 : 0;
}

static int
measure_batch(struct ps_batch_task *task, struct ps_error *err)
{
	const struct ps_scorer *scorer = task->inference.scorer;
	const struct ps_block *block = &task->batch->block;
	struct ps_workspace *work = &task->inference.work;
	struct sums *sums = task->result;
	struct ps_metrics *metrics = &sums->metrics;

	work->allows_unknown = true;
	if (ps_scorer_fetch(scorer, work, block, err) < 0 ||
	    ps_workspace_set_targets(work, err) < 0 || ps_workspace_forward(work, err) < 0)
		return -1;
	work->bad_row = block->rows;
	if (count_unseen(scorer, work, sums) < 0 ||
	    (task->evaluation->options->text.group && hash_groups(work, &sums->groups) < 0))
		return ps_fail_memory(err);
	metrics->loss = scorer->model.config.loss;
	metrics->width = ps_config_outputs(&scorer->model.config);
	for (uint32_t r = 0; r < block->rows; r++)
		if (!has_unknown_label(work, r) &&
		    ps_metrics_add(metrics, work->operands.scores + (size_t)r * metrics->width,
		                   work->targets[r], ps_block_weight(block, r), err) < 0)
			return -1;
	return 0;
}

static int
add_sums(const struct ps_batch_task *task, void *context, struct ps_error *err)
{
	const struct ps_block *block = &task->batch->block;
	const struct sums *sums = task->result;
	struct measurement *m = context;

	for (uint32_t r = 0; sums->metrics.rows < block->rows && r < block->rows; r++)
		ps_note_if_unknown(&m->unknown, task, r);
	m->sums.entries += sums->entries;
	m->sums.unseen += sums->unseen;
	if (ps_groups_add(&m->groups, (void *)sums->groups.data,
	                  sums->groups.size / sizeof(uint64_t), err) < 0)
		return -1;
	return ps_metrics_merge(&m->sums.metrics, &sums->metrics, err);
}

static void
free_sums(void *result)
{
	struct sums *sums = result;

	ps_metrics_free(&sums->metrics);
	ps_buffer_free(&sums->groups);
}

static int
find_group_auc(const struct ps_evaluation *e, struct measurement *m, double *auc,
               struct ps_error *err)
{
	if (m->groups.missing == m->sums.metrics.rows)
		return ps_fail(err, "%s: --group \"%s\": no row has a value",
		               ps_inputs_name(e->inputs),
		               ps_show(ps_str_of(e->options->text.group)).text);
	return ps_groups_auc(&m->groups, (void *)m->sums.metrics.ranked.data, auc, err);
}

static int
sum_up(const struct ps_evaluation *e, struct measurement *m, struct ps_figures *figures,
       struct ps_error *err)
{
	double group_auc = NAN;

	if (m->sums.metrics.rows == 0)
		return ps_refuse_unknown(&m->unknown, e, err);
	if (m->sums.metrics.importance <= 0)
		return ps_fail(err, "%s: every row has weight 0", ps_inputs_name(e->inputs));
	if (e->options->text.group && find_group_auc(e, m, &group_auc, err) < 0)
		return -1;
	*figures = ps_metrics_figures(&m->sums.metrics, e->curves);
	figures->group_auc = group_auc;
	figures->ungrouped_rows = m->groups.missing;
	/* The shards cannot tell an unseen key from one whose weight l1 has taken away. */
	if (!(e->scorer.client && e->scorer.model.config.tuning.l1 > 0))
		figures->unseen =
		    m->sums.entries ? (double)m->sums.unseen / (double)m->sums.entries : 0;
	figures->unknown_rows = m->unknown.count;
	ps_classes_text(&m->unknown.labels, figures->unknown_labels);
	return 0;
}

int
ps_evaluation_measure(struct ps_evaluation *e, struct ps_figures *figures, struct ps_error *err)
{
	const struct ps_model_config *config = &e->scorer.model.config;
	const struct ps_batch_visitor visitor = { 0, sizeof(struct sums), measure_batch, add_sums,
		                                  free_sums };
	struct measurement m = { .sums.metrics = { config->loss,
		                                   .width = ps_config_outputs(config) } };
	int status = ps_evaluation_scan(e, &visitor, &m, err);

	if (status == 0)
		status = sum_up(e, &m, figures, err);
	free_sums(&m.sums);
	ps_groups_free(&m.groups);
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
