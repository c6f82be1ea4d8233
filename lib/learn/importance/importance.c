#include "learn/importance/importance.h"

#include <stdlib.h>

#include "base/util.h"
#include "data/print.h"
#include "learn/importance/permutation.h"

/* Work is counted in multiplications, of which a core does a few billion a second. */
#define USUAL_WORK 4e10
#define MAX_REPEATED_WORK (USUAL_WORK / 8)
#define MAX_WORK (2 * USUAL_WORK) /* for the fewest rows */

enum {
	ENTRY_WORK = 8,  /* beyond its multiplications */
	SCORE_WORK = 32, /* for its loss */
	MIN_ROWS = 32,
	TASK_WORK = 1 << 19, /* of scoring its rows once, which bounds the weights that it holds */
	MAX_TASK_PAIRS = 1024,
	TASKS_PER_THREAD = 4
};

struct task {
	struct ps_permuter *permuter;
	const struct ps_permuted_losses *losses; /* or NULL, with */
	struct ps_error error;
};

/* The sample's first `rows` rows each meet `repeats` donors.  None of this depends on the threads.
 */
struct job {
	const struct ps_sample *sample;
	uint32_t *donors; /* as many as the sample has rows */
	size_t rows, repeats, task_pairs;
	size_t first_pair; /* of the tasks that are running */
	struct task *tasks;
	size_t task_count;
	struct ps_permuted_losses total;
};

static double
entry_work(const struct ps_model_spec *model)
{
	return ENTRY_WORK + (double)ps_model_spec_feature_width(model);
}

/* For all the variants of a row. */
static double
row_work(const struct ps_model_spec *model, const struct ps_sample *s, size_t row)
{
	bool is_additive = model->config.type->traits & PS_IS_ADDITIVE;
	double fixed = SCORE_WORK * ps_config_outputs(&model->config), entries = s->rows[row].count;
	double variants = 1 + fmin((double)s->column_count, 2 * entries);

	for (size_t t = 0; t < model->table_count; t++)
		fixed += (double)model->shapes[t].rows * model->shapes[t].width;
	return variants * fixed + (is_additive ? 2 : variants) * entries * entry_work(model);
}

static int
plan(struct job *job, const struct ps_evaluation *e, struct ps_error *err)
{
	const struct ps_model_spec *model = &e->scorer.model;
	const struct ps_sample *s = job->sample;
	double rows = (double)s->row_count, entries = (double)s->entry_count / rows;
	double work = 0, repeats;

	for (; job->rows < s->row_count; job->rows++) {
		double more = row_work(model, s, job->rows);

		if (job->rows >= MIN_ROWS && work + more > USUAL_WORK)
			break;
		work += more;
	}
	if (work > MAX_WORK)
		return ps_fail(
		    err,
		    "%s: --importance would take too long for this %s model, on rows of about "
		    "%.0f features; use a linear model, or fewer columns",
		    ps_inputs_name(e->inputs), model->config.type->name, entries);
	repeats = fmin(MAX_REPEATED_WORK / work, PS_SAMPLED_ROWS / rows);
	job->repeats = (size_t)fmin(rows, fmax(repeats, 1));
	job->task_pairs =
	    (size_t)fmin(1 + TASK_WORK / ((1 + 2 * entries) * entry_work(model)), MAX_TASK_PAIRS);
	return 0;
}

/* Systematic resampling: a row is a donor in proportion to its weight, so once if all are equal. */
static void
choose_donors(const struct ps_sample *s, uint32_t *donors)
{
	double total = 0, below = 0;
	uint32_t row = 0;

	for (size_t r = 0; r < s->row_count; r++)
		total += s->rows[r].weight;
	for (size_t i = 0; i < s->row_count; i++) {
		double wanted = ((double)i + 0.5) * total / (double)s->row_count;

		while (row + 1 < s->row_count && below + s->rows[row].weight < wanted)
			below += s->rows[row++].weight;
		donors[i] = row;
	}
}

/* The rows are shuffled already, so each repeat only shifts the donors.  With as many repeats as
 * rows every pair occurs, which gives the mean over all permutations. */
static struct ps_row_pair
pair_at(const struct job *job, size_t index)
{
	const struct ps_sample *s = job->sample;
	size_t row = index % job->rows, repeat = index / job->rows;
	size_t shift = (2 * repeat + 1) * s->row_count / (2 * job->repeats);

	return (struct ps_row_pair){ &s->rows[row],
		                     &s->rows[job->donors[(row + shift) % s->row_count]] };
}

static void
run_task(void *context, size_t index)
{
	const struct job *job = context;
	struct task *task = &job->tasks[index];
	size_t first = job->first_pair + index * job->task_pairs;
	size_t count = PS_MIN(job->task_pairs, job->rows * job->repeats - first);
	struct ps_row_pair pairs[MAX_TASK_PAIRS];

	for (size_t i = 0; i < count; i++)
		pairs[i] = pair_at(job, first + i);
	task->losses = ps_permute(task->permuter, pairs, (uint32_t)count, &task->error);
}

static int
run_tasks(struct job *job, struct ps_error *err)
{
	size_t left = job->rows * job->repeats - job->first_pair;
	size_t count = PS_MIN((left + job->task_pairs - 1) / job->task_pairs, job->task_count);

	ps_thread_pool_run(ps_process_pool(), run_task, job, count);
	for (const struct task *task = job->tasks; task < job->tasks + count; task++) {
		if (!task->losses) {
			*err = task->error;
			return -1;
		}
		job->total.weight += task->losses->weight;
		job->total.loss += task->losses->loss;
		for (size_t c = 0; c < job->sample->column_count; c++)
			job->total.increases[c] += task->losses->increases[c];
	}
	job->first_pair += count * job->task_pairs;
	return 0;
}

/* A cluster's client is for one thread. */
static int
run_job(struct job *job, const struct ps_evaluation *e, struct ps_error *err)
{
	size_t count =
	    e->scorer.client ? 1 : TASKS_PER_THREAD * ps_thread_pool_size(ps_process_pool());

	job->tasks = calloc(count, sizeof *job->tasks);
	job->donors = calloc(job->sample->row_count, sizeof *job->donors);
	job->total.increases = calloc(job->sample->column_count + 1, sizeof(double));
	if (!job->tasks || !job->donors || !job->total.increases)
		return ps_fail_memory(err);
	while (job->task_count < count)
		if (!(job->tasks[job->task_count++].permuter = ps_permuter_new(e, job->sample)))
			return ps_fail_memory(err);
	if (plan(job, e, err) < 0)
		return -1;
	choose_donors(job->sample, job->donors);
	while (job->first_pair < job->rows * job->repeats)
		if (run_tasks(job, err) < 0)
			return -1;
	return 0;
}

static void
free_job(struct job *job)
{
	for (size_t i = 0; i < job->task_count; i++)
		ps_permuter_free(job->tasks[i].permuter);
	free(job->tasks);
	free(job->donors);
	free(job->total.increases);
}

struct line {
	const char *column;
	double figure;
};

static int
compare_lines(const void *a, const void *b)
{
	const struct line *x = a, *y = b;

	return x->figure != y->figure ? (x->figure < y->figure) - (x->figure > y->figure)
	                              : strverscmp(x->column, y->column);
}

static int
print_lines(const struct job *job, const struct ps_loss *loss, FILE *out, struct ps_error *err)
{
	const struct ps_permuted_losses *t = &job->total;
	struct line *lines = calloc(job->sample->column_count + 1, sizeof *lines);
	double before = ps_loss_figure(loss, t->loss / t->weight);
	size_t count = 0;

	if (!lines)
		return ps_fail_memory(err);
	for (size_t c = 0; c < job->sample->column_count; c++) {
		double after = ps_loss_figure(loss, fmax(t->loss + t->increases[c], 0) / t->weight);

		if (job->sample->columns[c])
			lines[count++] = (struct line){ job->sample->columns[c], after - before };
	}
	qsort(lines, count, sizeof *lines, compare_lines);
	for (size_t i = 0; i < count; i++) {
		ps_print_escaped(lines[i].column, out);
		fprintf(out, "\t%.6g\n", lines[i].figure);
	}
	free(lines);
	return 0;
}

int
ps_evaluation_print_importance(struct ps_evaluation *e, struct ps_importance_summary *summary,
                               struct ps_error *err)
{
	struct ps_sample sample = { 0 };
	struct job job = { .sample = &sample };
	bool failed = ps_sample_take(&sample, e, err) < 0 ||
	              ps_sample_find_columns(&sample, err) < 0 || run_job(&job, e, err) < 0 ||
	              print_lines(&job, e->scorer.model.config.loss, e->out, err) < 0;

	*summary = (struct ps_importance_summary){ sample.all_rows, job.rows,
		                                   sample.column_count + sample.unlisted_columns,
		                                   sample.column_count,
		                                   .unknown_rows = sample.unknown.count };
	ps_classes_text(&sample.unknown.labels, summary->unknown_labels);
	free_job(&job);
	ps_sample_free(&sample);
	return failed ? -1 : 0;
}
