#include "learn/eval/eval.h"

#include <stdlib.h>

#include "base/time.h"
#include "data/print.h"
#include "learn/eval/load.h"
#include "learn/model/registry.h"

/* How long the rows that show a table's layout are waited for. */
#define SAMPLE_US (100 * PS_MILLISECOND)

static bool
takes_top(const struct ps_model_type *type, const void *user)
{
	return type->print_top && (!user || type->traits & PS_TAKES_USER);
}

static int
open_model(struct ps_evaluation *e, bool predicts, struct ps_error *err)
{
	const struct ps_model_config *config = &e->scorer.model.config;
	const struct ps_eval_options *o = e->options;
	char list[PS_MODEL_LIST_SIZE];

	if (ps_evaluation_open(e, !predicts && !o->top, err) < 0)
		return -1;
	if (predicts)
		ps_inputs_follow(e->inputs, SAMPLE_US, 0);
	if ((o->model ? ps_scorer_load(&e->scorer, o->model, err)
	              : ps_scorer_attach(&e->scorer, o->client, err)) < 0 ||
	    ps_inputs_set_schema(e->inputs, config->schema, true, err) < 0)
		return -1;
	if (o->top ? takes_top(config->type, o->user) : !o->user)
		return 0;
	return ps_fail_usage(err, "%s a model of kind %s",
	                     o->user ? "--user applies only to --top, with"
	                             : "--top applies only to",
	                     ps_model_types_list(takes_top, o->user, " or ", list));
}

static int
evaluate(struct ps_evaluation *e, struct ps_figures *figures, struct ps_error *err)
{
	const struct ps_model_type *type = e->scorer.model.config.type;

	if (!e->options->top && !type->print_figures)
		return ps_evaluation_measure(e, figures, err);
	return (e->options->top ? type->print_top : type->print_figures)(e, err) < 0 ? -1 : 1;
}

int
ps_evaluate(const struct ps_eval_options *options, struct ps_figures *figures, FILE *out,
            struct ps_error *err)
{
	struct ps_evaluation e = { .options = options, .out = out };
	int status = open_model(&e, false, err) < 0 ? -1 : evaluate(&e, figures, err);

	ps_evaluation_close(&e);
	return status;
}

/* The lines of a batch that must wait for its turn. */
struct lines {
	char *text;
	size_t size;
};

static int
flush(FILE *out, struct ps_error *err)
{
	return fflush(out) != 0 || ferror(out) ? ps_fail_errno(err, "writing predictions") : 0;
}

static int
print_rows(struct ps_batch_task *task, FILE *out, struct ps_error *err)
{
	const struct ps_schema *schema = ps_inputs_schema(task->evaluation->inputs);

	for (uint32_t r = 0; r < task->batch->block.rows; r++) {
		const char *id = ps_string_at(task->batch->block.ids, r);

		if (ps_inference_print(&task->inference, schema, r, out, err) < 0)
			return -1;
		if (id[0]) {
			putc('\t', out);
			ps_print_escaped(id, out);
		}
		putc('\n', out);
	}
	return flush(out, err);
}

static int
predict_batch(struct ps_batch_task *task, struct ps_error *err)
{
	struct lines *lines = task->result;
	FILE *out;
	int status;

	if (ps_infer(&task->inference, &task->batch->block, err) < 0)
		return -1;
	if (task->is_next)
		return print_rows(task, task->evaluation->out, err);
	if (!(out = open_memstream(&lines->text, &lines->size)))
		return ps_fail_memory(err);
	status = print_rows(task, out, err);
	return fclose(out) != 0 || !lines->text ? ps_fail_memory(err) : status;
}

static int
write_lines(const struct ps_batch_task *task, void *out, struct ps_error *err)
{
	const struct lines *lines = task->result;

	if (lines->text)
		fwrite(lines->text, 1, lines->size, out);
	return flush(out, err);
}

static void
free_lines(void *lines)
{
	free(((struct lines *)lines)->text);
}

int
ps_print_predictions(const struct ps_eval_options *options, FILE *out, struct ps_error *err)
{
	struct ps_evaluation e = { .options = options, .out = out };
	struct ps_batch_visitor visitor = { 0, sizeof(struct lines), predict_batch, write_lines,
		                            free_lines };
	int status = open_model(&e, true, err);

	if (status == 0) {
		visitor.wants = e.scorer.model.config.type->predicts_by_name ? PS_WANT_NAMES : 0;
		status = ps_evaluation_scan(&e, &visitor, out, err);
	}
	ps_evaluation_close(&e);
	return status;
}
