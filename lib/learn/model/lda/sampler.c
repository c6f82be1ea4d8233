#include "learn/model/lda/sampler.h"

#include <stdlib.h>

enum {
	MANY_TOKENS = 10000, /* among fewer, it would show that streams see n_k late */

	/* What these take, where weighing one topic of an inner row takes 1. */
	COST_OF_TAKING = 12, /* one topic of a document into a stream, and back */
	COST_OF_SORTING = 8  /* a token by its document */
};

int
ps_sampler_open(struct ps_sampler *s, const struct ps_lda *lda, struct ps_corpus *corpus,
                bool is_dense, struct ps_error *err)
{
	s->lda = *lda;
	s->corpus = corpus;
	s->documents = (struct ps_topic_counts){ .topic_count = lda->topics, .is_dense = is_dense };
	s->words = (struct ps_topic_counts){ .topic_count = lda->topics };
	s->starts = calloc((size_t)corpus->documents + 1, sizeof *s->starts);
	if (!s->starts || ps_topic_counts_of_documents(&s->documents, corpus) < 0 ||
	    ps_gibbs_open(&s->gibbs, lda->topics,
	                  corpus->tokens >= MANY_TOKENS ? PS_GIBBS_STREAMS : 1) < 0)
		return ps_fail_memory(err);
	return 0;
}

void
ps_sampler_free(struct ps_sampler *s)
{
	ps_gibbs_free(&s->gibbs);
	ps_topic_counts_free(&s->documents);
	ps_topic_counts_free(&s->words);
	free(s->starts);
	ps_buffer_free(&s->inner_rows);
	ps_buffer_free(&s->places);
	ps_buffer_free(&s->topics);
}

void
ps_sampler_recount(struct ps_sampler *s)
{
	ps_topic_counts_recount(&s->documents, s->corpus);
	memset(s->gibbs.own, 0, s->lda.topics * sizeof *s->gibbs.own);
	for (uint32_t i = 0; i < s->corpus->tokens; i++)
		s->gibbs.own[s->corpus->topics[i]]++;
}

int
ps_sampler_load(struct ps_sampler *s, struct ps_word_slice slice, struct ps_bytes rows,
                struct ps_error *err)
{
	s->slice = slice;
	if (ps_topic_counts_of_words(&s->words, s->corpus->starts + slice.first,
	                             slice.end - slice.first, &rows) < 0)
		return ps_fail_memory(err);
	return ps_bytes_done(&rows) ? 0 : ps_fail(err, "a shard sent malformed counts");
}

bool
ps_sampler_prefers_documents(struct ps_sampler *s)
{
	const struct ps_corpus *c = s->corpus;
	uint64_t by_word = 0, by_document = 0;

	if (s->documents.is_dense)
		return false;
	for (uint32_t w = s->slice.first; w < s->slice.end; w++)
		by_document += (uint64_t)(c->starts[w + 1] - c->starts[w]) *
		               (s->words.places[w - s->slice.first].size + COST_OF_SORTING);
	for (uint32_t i = c->starts[s->slice.first]; i < c->starts[s->slice.end]; i++)
		by_word += s->documents.places[c->document_of[i]].size;
	for (uint32_t d = 0; d < c->documents && by_document < by_word; d++)
		by_document += (uint64_t)s->documents.places[d].size * COST_OF_TAKING;
	return by_document < by_word;
}

/* A counting sort of some tokens by document: set where each document starts, and each token goes.
 */
static void
place_by_document(const uint32_t *restrict document_of, uint32_t count, uint32_t documents,
                  uint32_t *restrict starts, uint32_t *restrict places)
{
	memset(starts, 0, ((size_t)documents + 1) * sizeof *starts);
	for (uint32_t i = 0; i < count; i++)
		places[i] = starts[document_of[i] + 1]++;
	for (uint32_t d = 0; d < documents; d++)
		starts[d + 1] += starts[d];
	for (uint32_t i = 0; i < count; i++)
		places[i] += starts[document_of[i]];
}

static int
sweep_by_document(struct ps_sampler *s, uint64_t seed, struct ps_error *err)
{
	const struct ps_corpus *c = s->corpus;
	const uint32_t *word_starts = c->starts + s->slice.first,
	               words = s->slice.end - s->slice.first;
	const uint32_t first = word_starts[0], count = word_starts[words] - first;
	const size_t padded = (size_t)count + PS_CORPUS_PADDING;
	uint32_t *inner_rows = ps_buffer_zeros(&s->inner_rows, padded * sizeof *inner_rows);
	uint32_t *places = ps_buffer_zeros(&s->places, padded * sizeof *places);
	uint16_t *topics = ps_buffer_zeros(&s->topics, padded * sizeof *topics),
	         *by_word = c->topics + first;

	if (!inner_rows || !places || !topics)
		return ps_fail_memory(err);
	place_by_document(c->document_of + first, count, c->documents, s->starts, places);
	for (uint32_t w = 0, i = 0; w < words; w++)
		for (const uint32_t end = word_starts[w + 1] - first; i < end; i++) {
			__builtin_prefetch(&inner_rows[places[i + PS_CORPUS_PADDING]], 1);
			__builtin_prefetch(&topics[places[i + PS_CORPUS_PADDING]], 1);
			inner_rows[places[i]] = w;
			topics[places[i]] = by_word[i];
		}
	ps_gibbs_draw(&s->gibbs,
	              &(struct ps_token_order){ c->documents, s->starts, inner_rows, topics,
	                                        s->documents, s->words, s->lda.alpha, s->lda.beta },
	              seed);
	for (uint32_t i = 0; i < count; i++)
		by_word[i] = topics[places[i]];
	return 0;
}

int
ps_sampler_sweep(struct ps_sampler *s, bool by_document, uint64_t seed, struct ps_error *err)
{
	const struct ps_corpus *c = s->corpus;

	if (by_document)
		return sweep_by_document(s, seed, err);
	ps_gibbs_draw(&s->gibbs,
	              &(struct ps_token_order){
	                  s->slice.end - s->slice.first, c->starts + s->slice.first, c->document_of,
	                  c->topics, s->words, s->documents, s->lda.beta, s->lda.alpha },
	              seed);
	return 0;
}
