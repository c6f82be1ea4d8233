/* A topic model's options, and the priors that follow from them. */
#include "io/source.h"
#include "learn/model/lda/lda.h"
#include "learn/step/trainer.h"
#include "store/rule/topic-pages.h"

struct options {
	struct ps_lda lda;
	uint32_t burn_in;
	struct ps_df_limits limits;
};

#define OPTION(field, kind) PS_OPTION(struct options, field, kind), .agreement = PS_AGREE_IF_GIVEN
#define PRIOR .least = PS_LDA_MIN_PRIOR, .most = PS_LDA_MAX_PRIOR, .digits = 7

static const struct ps_option rows[] = {
	{ "--topics", "K", "how many there are", OPTION(lda.topics, u32), .least = 2,
	  .most = PS_MAX_TOPICS, .initial = "20" },
	{ "--alpha", "X", "the prior of a document's topics", OPTION(lda.alpha, float), PRIOR,
	  .initial = "0.1" },
	{ "--beta", "X", "the prior of a topic's words", OPTION(lda.beta, float), PRIOR,
	  .initial = "0.01" },
	{ "--burn-in", "N", "passes over which the priors fall to those", OPTION(burn_in, u32),
	  .most = 1000000, .initial = "40" },
	{ "--min-df", "N", "leave out words in fewer documents; below 1, a share; 1 for none",
	  OPTION(limits.min_df, double), .most = 1e15 },
	{ "--max-df", "X",
	  "leave out words in a larger share of them; above 1, a number; 1 for none",
	  OPTION(limits.max_df, double), .most = 1e15 },
	{ 0 },
};

const struct ps_model_options ps_lda_options = { rows, sizeof(struct options) };

/* Under --init the topics have formed already. */
uint32_t
ps_lda_burn_in(const struct ps_train_options *o)
{
	const struct options *own = ps_own_options(o, &ps_lda_options);

	return !o->init || ps_option_given(o->groups, "--burn-in") ? own->burn_in : 0;
}

struct ps_df_limits
ps_lda_df_limits(const struct ps_train_options *o)
{
	const struct options *own = ps_own_options(o, &ps_lda_options);

	return (struct ps_df_limits){
		ps_option_given(o->groups, "--min-df") ? own->limits.min_df : NAN,
		ps_option_given(o->groups, "--max-df") ? own->limits.max_df : NAN,
	};
}

int
ps_lda_configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	const struct options *own = ps_own_options(o, &ps_lda_options);
	struct ps_lda *lda = ps_lda_of(config);

	if (!o->type && o->has_default_passes)
		return ps_fail_usage(err, "%s is a topic model; give --model lda, or --passes",
		                     ps_path_name(o->init));
	if (!o->init)
		*lda = own->lda;
	if (ps_option_given(o->groups, "--topics") && own->lda.topics != lda->topics)
		return ps_fail_usage(err, "--topics %u: %s has %u, which must stay",
		                     own->lda.topics, ps_path_name(o->init), lda->topics);
	if (ps_option_given(o->groups, "--alpha"))
		lda->alpha = own->lda.alpha;
	if (ps_option_given(o->groups, "--beta"))
		lda->beta = own->lda.beta;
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
