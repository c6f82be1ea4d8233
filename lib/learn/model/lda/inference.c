/* A new document's mixture of topics, with the model held fixed; formats/topics.md has the sums. */
#include <inttypes.h>
#include <math.h>

#include "base/util.h"
#include "compute/simd.h"
#include "learn/model/lda/lda.h"
#include "learn/score/evaluation.h"

/* How well the model predicts some tokens.  Those of words that it lacks are only counted. */
struct completion {
	uint64_t rows;
	double likelihood, tokens, unknown;
};

enum {
	ROUNDS = 50,
	PARTIAL_SUMS = 16
};

/* Which of a document's tokens: every other one, in the order of their keys, or all. */
enum part {
	EVEN,
	ODD,
	ALL
};

/* A walk over the words of one row that the model has. */
struct walk {
	const struct ps_operands *operands;
	uint32_t entry, end;
	const float *counts;   /* the present word's, */
	float tokens[ALL + 1]; /* and its tokens in each part */
	double known, unknown; /* tokens so far */
};

static struct walk
start_walk(const struct ps_operands *o, uint32_t row)
{
	return (struct walk){ o, o->x.starts[row], .end = o->x.starts[row + 1] };
}

static bool
next_word(struct walk *w)
{
	const struct ps_sparse_matrix *x = &w->operands->x;
	uint32_t topics = ps_lda_of(w->operands->config)->topics;

	for (; w->entry < w->end; w->entry++) {
		float tokens = x->values ? x->values[w->entry] : 1;

		w->counts =
		    w->operands->weights[PS_LDA_TOPICS] + ps_entry_column(x, w->entry) * topics;
		if (ps_row_is_zero(w->counts, topics)) {
			w->unknown += tokens;
			continue;
		}
		w->tokens[ALL] = tokens;
		w->tokens[ODD] = (float)(floor((w->known + tokens) / 2) - floor(w->known / 2));
		w->tokens[EVEN] = tokens - w->tokens[ODD];
		w->known += tokens;
		w->entry++;
		return true;
	}
	return false;
}

PS_KERNEL_INLINE float
dot(const float *counts, float beta, const float *scaled, uint32_t topics)
{
	float sums[PARTIAL_SUMS] = { 0 };
	uint32_t k = 0;

	for (; k + PARTIAL_SUMS <= topics; k += PARTIAL_SUMS)
		for (uint32_t i = 0; i < PARTIAL_SUMS; i++)
			sums[i] += (counts[k + i] + beta) * scaled[k + i];
	for (uint32_t half = PARTIAL_SUMS / 2; half > 0; half /= 2)
		for (uint32_t i = 0; i < half; i++)
			sums[i] += sums[i + half];
	for (; k < topics; k++)
		sums[0] += (counts[k] + beta) * scaled[k];
	return sums[0];
}

/* Share out a word's tokens among the topics, short of a factor of `scaled`. */
PS_KERNEL(add_shares,
          (const float *restrict counts, const struct ps_lda *lda, float tokens,
           const float *restrict scaled, float *restrict shares),
          (counts, lda, tokens, scaled, shares))
{
	const float beta = lda->beta, factor = tokens / dot(counts, beta, scaled, lda->topics);

	for (uint32_t k = 0, topics = lda->topics; k < topics; k++)
		shares[k] += (counts[k] + beta) * factor;
}

/* Divide by what makes each topic's counts the probabilities of words. */
static void
scale(const struct ps_operands *o, const float *mixture, float *scaled)
{
	const float *totals = o->weights[PS_LDA_TOTALS];
	uint32_t topics = ps_lda_of(o->config)->topics;
	float prior = PS_MAX(totals[topics], 1) * ps_lda_of(o->config)->beta;

	for (uint32_t k = 0; k < topics; k++)
		scaled[k] = mixture[k] / (totals[k] + prior);
}

/* Set the row's scores to the mixture of a part, and its slopes to that mixture scaled. */
static void
infer(const struct ps_operands *o, uint32_t row, enum part part)
{
	const struct ps_lda *lda = ps_lda_of(o->config);
	float *mixture = o->scores + (size_t)row * lda->topics;
	float *scaled = o->slopes + (size_t)row * lda->topics;

	for (uint32_t k = 0; k < lda->topics; k++)
		mixture[k] = 1 / (float)lda->topics;
	scale(o, mixture, scaled);
	for (int round = 0; round < ROUNDS; round++) {
		double sum = 0;

		memset(mixture, 0, lda->topics * sizeof *mixture);
		for (struct walk w = start_walk(o, row); next_word(&w);)
			if (w.tokens[part] > 0)
				add_shares(w.counts, lda, w.tokens[part], scaled, mixture);
		for (uint32_t k = 0; k < lda->topics; k++)
			sum += mixture[k] = mixture[k] * scaled[k] + lda->alpha;
		for (uint32_t k = 0; k < lda->topics; k++)
			mixture[k] /= (float)sum;
		scale(o, mixture, scaled);
	}
}

void
ps_lda_forward(const struct ps_operands *operands)
{
	for (uint32_t row = 0; row < operands->x.rows; row++)
		infer(operands, row, ALL);
}

/* Predict each half of a row's tokens from the mixture of the other, and add that to *sum.  The
 * row's scores and slopes are overwritten. */
static void
complete(const struct ps_operands *operands, uint32_t row, double weight, struct completion *sum)
{
	const struct ps_lda *lda = ps_lda_of(operands->config);
	const float *scaled = operands->slopes + (size_t)row * lda->topics;
	struct walk w;

	for (enum part part = EVEN; part <= ODD; part++) {
		infer(operands, row, part == EVEN ? ODD : EVEN);
		for (w = start_walk(operands, row); next_word(&w);)
			if (w.tokens[part] > 0)
				sum->likelihood +=
				    weight * w.tokens[part] *
				    log((double)dot(w.counts, lda->beta, scaled, lda->topics));
	}
	sum->tokens += weight * w.known;
	sum->unknown += weight * w.unknown;
}

static int
check_counts(struct ps_workspace *work, const struct ps_block *block, struct ps_error *err)
{
	for (work->bad_row = 0; work->bad_row < block->rows; work->bad_row++)
		if (ps_lda_count_tokens(block, work->bad_row, &(uint32_t){ 0 }, err) < 0)
			return -1;
	return 0;
}

int
ps_lda_infer(struct ps_inference *in, const struct ps_block *block, struct ps_error *err)
{
	return check_counts(&in->work, block, err) < 0 ? -1 : ps_infer_scores(in, block, err);
}

static int
complete_batch(struct ps_batch_task *task, struct ps_error *err)
{
	const struct ps_batch *batch = task->batch;
	struct ps_workspace *work = &task->inference.work;
	struct completion *sum = task->result;

	if (check_counts(work, &batch->block, err) < 0 ||
	    ps_scorer_fetch(task->inference.scorer, work, &batch->block, err) < 0)
		return -1;
	for (uint32_t row = 0; row < batch->block.rows; row++)
		complete(&work->operands, row, ps_block_weight(&batch->block, row), sum);
	sum->rows += batch->block.rows;
	return 0;
}

static int
add_completion(const struct ps_batch_task *task, void *context, struct ps_error *err)
{
	const struct completion *more = task->result;
	struct completion *sum = context;

	(void)err;
	sum->rows += more->rows;
	sum->likelihood += more->likelihood;
	sum->tokens += more->tokens;
	sum->unknown += more->unknown;
	return 0;
}

int
ps_lda_print_perplexity(struct ps_evaluation *e, struct ps_error *err)
{
	const struct ps_batch_visitor visitor = { 0, sizeof(struct completion), complete_batch,
		                                  add_completion, NULL };
	struct completion sum = { 0 };

	if (ps_evaluation_scan(e, &visitor, &sum, err) < 0)
		return -1;
	if (sum.tokens == 0)
		return ps_fail(err, "%s: none of its words is in the model",
		               ps_inputs_name(e->inputs));
	fprintf(e->out, "rows\t%" PRIu64 "\nperplexity\t%.8g\ntokens\t%.0f\nunknown_tokens\t%.0f\n",
	        sum.rows, exp(-sum.likelihood / sum.tokens), sum.tokens, sum.unknown);
	return 0;
}
