/* LDA as a kind of model: its tables and its stored settings. */
#include "learn/model/lda/lda.h"

#include "learn/model/lda/vocabulary.h"
#include "learn/step/trainer.h"
#include "store/rule/topic-pages.h"

static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	uint32_t topics = ps_lda_of(config)->topics;

	shapes[PS_LDA_TOPICS] = (struct ps_table_shape){ PS_TOPICS_TABLE, topics,
		                                         .by_feature = true, .rule = "topics" };
	shapes[PS_LDA_TOTALS] = (struct ps_table_shape){ "totals", topics + 1, .rule = "set" };
	shapes[PS_LDA_WORDS] =
	    (struct ps_table_shape){ "words", PS_WORD_FLOATS, .is_metadata = true, .rule = "name" };
	return PS_LDA_WORDS + (config->schema.size > 0);
}

static void
encode(const struct ps_model_config *config, struct ps_buffer *out)
{
	const struct ps_lda *lda = ps_lda_of(config);

	ps_put_u32(out, lda->topics);
	ps_put_f32(out, lda->alpha);
	ps_put_f32(out, lda->beta);
}

static bool
is_prior(float prior)
{
	return prior >= (float)PS_LDA_MIN_PRIOR && prior <= (float)PS_LDA_MAX_PRIOR;
}

static bool
decode(struct ps_model_config *config, struct ps_bytes *in)
{
	struct ps_lda *lda = ps_lda_of(config);

	lda->topics = ps_get_u32(in);
	lda->alpha = ps_get_f32(in);
	lda->beta = ps_get_f32(in);
	in->failed |= lda->topics < 2 || lda->topics > PS_MAX_TOPICS || !is_prior(lda->alpha) ||
	              !is_prior(lda->beta);
	return true;
}

static const struct ps_config_field field = { 11, encode, decode };

static uint32_t
outputs(const struct ps_model_config *config)
{
	return ps_lda_of(config)->topics;
}

static void
report(const struct ps_trainer *t, const struct ps_job_summary *summary, FILE *out)
{
	(void)t;
	fprintf(out, "tokens\t%.0f\nlog_likelihood\t%.12g\n", summary->total.weight,
	        -summary->total.loss);
}

const struct ps_model_type ps_lda_model = {
	.name = "lda",
	.options = { &ps_lda_options },
	.passes = 200,
	.fields = { &field },
	.tables = tables,
	.work_prefix = "lda/",
	.outputs = outputs,
	.forward = ps_lda_forward,
	.configure = ps_lda_configure,
	.scan_inputs = ps_lda_choose_vocabulary,
	.algorithm = &ps_lda_algorithm,
	.report = report,
	.infer = ps_lda_infer,
	.print_figures = ps_lda_print_perplexity,
	.print_top = ps_lda_print_top,
};
