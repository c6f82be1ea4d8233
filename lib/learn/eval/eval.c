#include "learn/eval/eval.h"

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

static int
predict_batch(struct ps_evaluation *e, const struct ps_batch *batch, void *context,
              struct ps_error *err)
{
	const struct ps_schema *schema = ps_inputs_schema(e->inputs);

	(void)context;
	if (ps_infer(&e->inference, &batch->block, err) < 0)
		return -1;
	for (uint32_t r = 0; r < batch->block.rows; r++) {
		const char *id = ps_string_at(batch->block.ids, r);

		if (ps_inference_print(&e->inference, schema, r, e->out, err) < 0)
			return -1;
		if (id[0])
			putc('\t', e->out);
		ps_print_escaped(id, e->out);
		putc('\n', e->out);
	}
	return fflush(e->out) != 0 || ferror(e->out) ? ps_fail_errno(err, "writing predictions")
	                                             : 0;
}

int
ps_print_predictions(const struct ps_eval_options *options, FILE *out, struct ps_error *err)
{
	struct ps_evaluation e = { .options = options, .out = out };
	int status = open_model(&e, true, err);

	if (status == 0)
		status = ps_evaluation_scan(
		    &e, e.scorer.model.config.type->predicts_by_name ? PS_WANT_NAMES : 0,
		    predict_batch, NULL, err);
	ps_evaluation_close(&e);
	return status;
}
