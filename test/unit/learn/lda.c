/* The sampler against the posterior that it should draw from, and its reading of sparse rows. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "learn/model/lda/sampler.h"
#include "store/rule/topic-pages.h"

enum {
	DOCUMENTS = 2,
	WORDS = 3,
	TOKENS = 5,
	MAX_TOPICS = 20
};

enum way {
	DENSE,
	BY_WORD,
	BY_DOCUMENT
};

static uint32_t lengths[DOCUMENTS] = { 3, 2 }, starts[WORDS + 1] = { 0, 3, 4, 5 };
static uint32_t document_of[TOKENS + PS_CORPUS_PADDING] = { 0, 0, 1, 0, 1 };
static const uint32_t words[TOKENS] = { 0, 0, 0, 1, 2 };

/* Each topic's tokens of other words.  Streams need many, since they see the totals late. */
static float crowd;

/* Another lane's tokens, which stay put: of word 0 in topic 1, and of word 2 in the last. */
static uint32_t
foreign(const struct ps_lda *lda, uint32_t word, uint32_t topic)
{
	return word == 0 && topic == 1 ? 2 : word == 2 && topic == lda->topics - 1;
}

/* Up to a constant, by seating the tokens one after another. */
static double
posterior(const struct ps_lda *lda, const uint16_t *topics)
{
	double p = 1;

	for (size_t i = 0; i < TOKENS; i++) {
		double in_document = lda->alpha, total = crowd + WORDS * lda->beta;
		double of_word = lda->beta + (double)foreign(lda, words[i], topics[i]);

		for (uint32_t w = 0; w < WORDS; w++)
			total += foreign(lda, w, topics[i]);
		for (size_t j = 0; j < i; j++) {
			in_document += topics[j] == topics[i] && document_of[j] == document_of[i];
			of_word += topics[j] == topics[i] && words[j] == words[i];
			total += topics[j] == topics[i];
		}
		p *= in_document * of_word / total;
	}
	return p;
}

/* What is compared: how often each token has each topic, and each two tokens the same. */
struct statistics {
	double topic[TOKENS][MAX_TOPICS], same[TOKENS][TOKENS], weight;
};

static void
observe(struct statistics *s, const uint16_t *topics, double weight)
{
	for (size_t i = 0; i < TOKENS; i++) {
		s->topic[i][topics[i]] += weight;
		for (size_t j = 0; j < i; j++)
			s->same[i][j] += topics[i] == topics[j] ? weight : 0;
	}
	s->weight += weight;
}

static void
enumerate(const struct ps_lda *lda, struct statistics *s)
{
	uint16_t topics[TOKENS + 1] = { 0 };

	while (topics[TOKENS] == 0) {
		observe(s, topics, posterior(lda, topics));
		for (size_t i = 0; ++topics[i] == lda->topics; i++)
			topics[i] = 0;
	}
}

static void
sweep_all(struct ps_sampler *s, bool by_document, uint64_t seed)
{
	uint32_t entries[WORDS * (MAX_TOPICS + 1)], count = 0;
	struct ps_error err;

	for (uint32_t w = 0; w < WORDS; w++) {
		for (uint32_t k = 0; k < s->lda.topics; k++) {
			uint32_t n = foreign(&s->lda, w, k);

			for (size_t i = starts[w]; i < starts[w + 1]; i++)
				n += s->corpus->topics[i] == k;
			if (n > 0)
				entries[count++] = n << PS_ENTRY_SHIFT | k;
		}
		entries[count++] = 0;
	}
	assert_int_equal(ps_sampler_load(s, (struct ps_word_slice){ 0, WORDS },
	                                 ps_bytes_of(entries, count * sizeof *entries), &err),
	                 0);
	assert_int_equal(ps_sampler_sweep(s, by_document, seed, &err), 0);
}

static void
open_sampler(struct ps_sampler *s, const struct ps_lda *lda, struct ps_corpus *corpus,
             uint16_t *topics, bool is_dense)
{
	struct ps_error err;

	*corpus = (struct ps_corpus){ .documents = DOCUMENTS,
		                      .tokens = TOKENS,
		                      .words = WORDS,
		                      .lengths = lengths,
		                      .starts = starts,
		                      .document_of = document_of };
	corpus->topics = topics;
	assert_int_equal(ps_sampler_open(s, lda, corpus, is_dense, &err), 0);
	ps_sampler_recount(s);
	for (uint32_t k = 0; k < lda->topics; k++)
		s->gibbs.others[k] =
		    crowd + WORDS * lda->beta + (float)(foreign(lda, 0, k) + foreign(lda, 2, k));
}

static void
compare(const struct ps_lda *lda, enum way way, uint32_t gibbs)
{
	struct statistics exact = { 0 }, drawn = { 0 };
	struct ps_sampler s = { 0 };
	uint16_t topics[TOKENS] = { 0 };
	struct ps_corpus corpus;

	crowd = gibbs > 1 ? 200 : 0;
	enumerate(lda, &exact);
	open_sampler(&s, lda, &corpus, topics, way == DENSE);
	s.gibbs.count = gibbs;
	for (uint64_t pass = 0; pass < 100000; pass++) {
		sweep_all(&s, way == BY_DOCUMENT, pass << 32);
		observe(&drawn, topics, 1);
	}
	for (size_t i = 0; i < TOKENS; i++) {
		for (size_t k = 0; k < lda->topics; k++)
			assert_true(fabs(exact.topic[i][k] / exact.weight -
			                 drawn.topic[i][k] / drawn.weight) < 0.012);
		for (size_t j = 0; j < i; j++)
			assert_true(fabs(exact.same[i][j] / exact.weight -
			                 drawn.same[i][j] / drawn.weight) < 0.012);
	}
	ps_sampler_free(&s);
}

static void
draws_follow_the_posterior(void **state)
{
	(void)state;
	for (enum way way = DENSE; way <= BY_DOCUMENT; way++) {
		compare(&(struct ps_lda){ 3, 0.4F, 0.3F }, way, 1);
		compare(&(struct ps_lda){ 11, 0.2F, 0.1F }, way, PS_GIBBS_STREAMS);
	}
}

#define ENTRY(topic, count) ((uint32_t)(count) << PS_ENTRY_SHIFT | (topic))
#define LOAD(s, ...)                                                                               \
	load(s, (const uint32_t[]){ __VA_ARGS__ }, sizeof(const uint32_t[]){ __VA_ARGS__ })

/* As the row of word 0. */
static int
load(struct ps_sampler *s, const uint32_t *entries, size_t size)
{
	struct ps_error err;

	return ps_sampler_load(s, (struct ps_word_slice){ 0, 1 }, ps_bytes_of(entries, size), &err);
}

static void
rows_add_up_and_bad_ones_fail(void **state)
{
	struct ps_sampler s = { 0 };
	uint16_t topics[TOKENS] = { 0 };
	struct ps_corpus corpus;

	(void)state;
	open_sampler(&s, &(struct ps_lda){ 3, 0.4F, 0.3F }, &corpus, topics, false);
	assert_int_equal(LOAD(&s, ENTRY(0, 3), ENTRY(2, 65535), ENTRY(2, 65535), ENTRY(2, 1), 0),
	                 0);
	assert_int_equal(s.words.places[0].size, 2);
	assert_int_equal(s.words.counts[1], 131071);
	assert_int_equal(LOAD(&s, ENTRY(3, 1), 0), -1);
	assert_int_equal(LOAD(&s, ENTRY(2, 1), ENTRY(1, 1), 0), -1);
	assert_int_equal(LOAD(&s, ENTRY(1, 0), 0), -1);
	assert_int_equal(LOAD(&s, ENTRY(1, 1)), -1);
	assert_int_equal(LOAD(&s, 0, 0), -1);
	ps_sampler_free(&s);
}

/* As happens above staleness 0, when a former worker's push has taken the place of its next
 * holder's. */
static void
a_row_may_lack_the_lanes_tokens(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 300; seed++) {
		enum way way = seed % 3;
		struct ps_sampler s = { 0 };
		uint16_t topics[TOKENS] = { 0, 1, 2, 0, 0 };
		struct ps_corpus corpus;
		struct ps_error err;
		struct ps_topic_count_row word;

		open_sampler(&s, &(struct ps_lda){ 11, 0.4F, 0.3F }, &corpus, topics, way == DENSE);
		assert_int_equal(seed % 2 ? LOAD(&s, ENTRY(7, 3), 0) : LOAD(&s, 0), 0);
		assert_int_equal(ps_sampler_sweep(&s, way == BY_DOCUMENT, seed, &err), 0);
		word = ps_topic_counts_row(&s.words, 0);
		for (uint32_t i = 0; i < *word.size; i++)
			assert_true(word.counts[i] >= 1 && word.topics[i] < word.topics[i + 1]);
		assert_int_equal(word.topics[ps_topic_count_rank(word, topics[2])], topics[2]);
		ps_sampler_free(&s);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(draws_follow_the_posterior),
		cmocka_unit_test(rows_add_up_and_bad_ones_fail),
		cmocka_unit_test(a_row_may_lack_the_lanes_tokens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
