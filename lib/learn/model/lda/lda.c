/* LDA as a kind of model: its tables, its options and what it takes for a document. */
#include "learn/model/lda/lda.h"

#include "base/util.h"
#include "io/source.h"
#include "learn/mixture.h"
#include "learn/step/trainer.h"
#include "store/rule/topic-pages.h"

enum {
	USUAL_PASSES = 200,
	USUAL_BURN_IN = 40
};

static const struct ps_lda usual = { .topics = 20, .alpha = 0.1F, .beta = 0.01F };

static size_t
tables(const struct ps_model_config *notes, struct ps_table_shape *shapes)
{
	shapes[PS_LDA_TOPICS] = (struct ps_table_shape){ .name = PS_TOPICS_TABLE,
		                                         .width = notes->lda.topics,
		                                         .by_feature = true,
		                                         .rule = "topics" };
	shapes[PS_LDA_TOTALS] = (struct ps_table_shape){ .name = "totals",
		                                         .width = notes->lda.topics + 1,
		                                         .rule = "set" };
	shapes[PS_LDA_WORDS] = (struct ps_table_shape){
		.name = "words", .width = PS_WORD_FLOATS, .is_aside = true, .rule = "name"
	};
	return PS_LDA_WORDS + (notes->schema.size > 0);
}

const struct ps_model_type ps_lda_model = { .name = "lda",
	                                    .tables = tables,
	                                    .score = ps_mixture_score };

void
ps_lda_encode(const struct ps_lda *lda, struct ps_buffer *out)
{
	ps_put_u32(out, lda->topics);
	ps_put_f32(out, lda->alpha);
	ps_put_f32(out, lda->beta);
}

static bool
is_prior(float prior)
{
	return prior >= (float)PS_LDA_LEAST_PRIOR && prior <= (float)PS_LDA_MOST_PRIOR;
}

void
ps_lda_decode(struct ps_lda *lda, struct ps_bytes *in)
{
	lda->topics = ps_get_u32(in);
	lda->alpha = ps_get_f32(in);
	lda->beta = ps_get_f32(in);
	in->failed |= lda->topics < 2 || lda->topics > PS_LDA_MOST_TOPICS ||
	              !is_prior(lda->alpha) || !is_prior(lda->beta);
}

int
ps_lda_check_options(const struct ps_train_options *o, const struct ps_model_type *learner,
                     struct ps_error *err)
{
	const char *misfit = ps_option_for_gradients(o);
	const struct ps_lda *lda = &o->lda;

	if (learner == &ps_lda_model)
		return misfit ? ps_fail_usage(err, "%s does not apply to --model lda", misfit) : 0;
	if (lda->topics || lda->alpha || lda->beta || o->has_burn_in)
		return ps_fail_usage(err, "%s applies only to --model lda",
		                     lda->topics  ? "--topics"
		                     : lda->alpha ? "--alpha"
		                     : lda->beta  ? "--beta"
		                                  : "--burn-in");
	return 0;
}

/* Under --init the topics have formed already. */
void
ps_lda_choose_passes(struct ps_train_options *o)
{
	o->has_usual_passes = !o->passes;
	if (!o->passes && o->learner == &ps_lda_model)
		o->passes = USUAL_PASSES;
	if (!o->has_burn_in)
		o->burn_in = o->init ? 0 : USUAL_BURN_IN;
}

void
ps_lda_print(const struct ps_train_options *o, FILE *out)
{
	const struct ps_lda *lda = &o->lda;

	if (o->has_burn_in)
		fprintf(out, "--burn-in %u\n", o->burn_in);
	if (lda->topics)
		fprintf(out, "--topics %u\n", lda->topics);
	if (lda->alpha)
		fprintf(out, "--alpha %.7g\n", lda->alpha);
	if (lda->beta)
		fprintf(out, "--beta %.7g\n", lda->beta);
}

int
ps_lda_settle(const struct ps_train_options *o, struct ps_lda *lda, struct ps_error *err)
{
	if (!o->learner && o->has_usual_passes)
		return ps_fail_usage(err, "%s is a topic model; give --model lda, or --passes",
		                     ps_path_name(o->init));
	if (!o->init)
		*lda = usual;
	else if (o->lda.topics && o->lda.topics != lda->topics)
		return ps_fail_usage(err, "--topics %u: %s has %u, which must stay", o->lda.topics,
		                     ps_path_name(o->init), lda->topics);
	lda->topics = o->lda.topics ? o->lda.topics : lda->topics;
	lda->alpha = o->lda.alpha ? o->lda.alpha : lda->alpha;
	lda->beta = o->lda.beta ? o->lda.beta : lda->beta;
	return 0;
}

/* Under small priors the first topics to form tend to stay, good or bad.  So the priors start as
 * large as a mean count, and fall by the same factor on each pass.  Where alpha is nearly that
 * large already, topics form freely and a long burn-in only delays them. */
struct ps_lda
ps_lda_priors(const struct ps_lda *lda, uint32_t burn_in, uint64_t pass, double document_tokens,
              double word_tokens)
{
	double alpha_ratio = fmax(document_tokens / lda->topics / lda->alpha, 1);
	double beta_ratio = fmax(word_tokens / lda->topics / lda->beta, 1);
	double passes = burn_in * fmin(log10(alpha_ratio), 1), done = (double)pass - 1;
	double left = done < passes ? 1 - done / passes : 0;

	return (struct ps_lda){ lda->topics, (float)(lda->alpha * pow(alpha_ratio, left)),
		                (float)(lda->beta * pow(beta_ratio, left)) };
}

static int
require_count(const char *what, float value, struct ps_error *err)
{
	if (value >= 0 && value == truncf(value))
		return 0;
	return ps_fail(err, "%s %.9g: a topic model takes counts of words, which are whole numbers",
	               what, value);
}

int
ps_lda_count_tokens(const struct ps_block *block, uint32_t row, uint32_t *tokens,
                    struct ps_error *err)
{
	float weight = ps_block_weight(block, row);
	double sum = 0;

	if (require_count("weight", weight, err) < 0)
		return -1;
	for (uint32_t e = block->starts[row]; e < block->starts[row + 1]; e++) {
		if (require_count("value", ps_block_value(block, e), err) < 0)
			return -1;
		sum += ps_block_value(block, e);
	}
	sum *= weight;
	if (sum > PS_LDA_LONGEST)
		return ps_fail(err, "a document of %.0f tokens; the most is %d, so split it", sum,
		               PS_LDA_LONGEST);
	*tokens = (uint32_t)sum;
	return 0;
}
