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

enum {
	MANY_TOPICS = 150 /* several branches of the tree, and rows of many groups */
};

static uint32_t
pair_foreign(uint32_t topic)
{
	return topic == 70 ? 40 : topic * 7 % 5 / 2;
}

static float
pair_others(uint32_t topic)
{
	return (float)(50 + topic);
}

/* Set each topic's probability, and return that of one topic for both. */
static double
enumerate_pair(const struct ps_lda *lda, double *marginal)
{
	double sum = 0, same = 0;

	for (uint32_t a = 0; a < MANY_TOPICS; a++)
		for (uint32_t b = 0; b < MANY_TOPICS; b++) {
			double both = a == b;
			double p = (lda->beta + (double)pair_foreign(a)) / pair_others(a) *
			           (lda->alpha + both) * (lda->beta + both + pair_foreign(b)) /
			           (pair_others(b) + both);

			marginal[a] += p;
			same += both * p;
			sum += p;
		}
	for (uint32_t a = 0; a < MANY_TOPICS; a++)
		marginal[a] /= sum;
	return same / sum;
}

static void
sweep_pair(struct ps_sampler *s, bool by_document, uint64_t seed)
{
	uint32_t entries[MANY_TOPICS + 1], count = 0;
	struct ps_error err;

	for (uint32_t k = 0; k < MANY_TOPICS; k++) {
		uint32_t n =
		    pair_foreign(k) + (s->corpus->topics[0] == k) + (s->corpus->topics[1] == k);

		entries[count] = ENTRY(k, n);
		count += n > 0;
	}
	entries[count++] = 0;
	assert_int_equal(ps_sampler_load(s, (struct ps_word_slice){ 0, 1 },
	                                 ps_bytes_of(entries, count * sizeof *entries), &err),
	                 0);
	assert_int_equal(ps_sampler_sweep(s, by_document, seed, &err), 0);
}

/* One document has one word twice, and other lanes have it in most topics. */
static void
a_pair_follows_the_posterior_among_many_topics(void **state)
{
	const struct ps_lda lda = { MANY_TOPICS, 0.05F, 0.3F };
	const uint32_t passes = 30000;
	double marginal[MANY_TOPICS] = { 0 }, same = enumerate_pair(&lda, marginal);

	(void)state;
	for (enum way way = DENSE; way <= BY_DOCUMENT; way++) {
		uint32_t in_first[2 + PS_CORPUS_PADDING] = { 0 }, ends[] = { 0, 2 };
		uint16_t topics[2] = { 0 };
		struct ps_corpus corpus = { .documents = 1,
			                    .tokens = 2,
			                    .words = 1,
			                    .lengths = ends + 1,
			                    .starts = ends,
			                    .document_of = in_first,
			                    .topics = topics };
		double drawn[MANY_TOPICS] = { 0 }, drawn_same = 0, distance = 0;
		struct ps_sampler s = { 0 };
		struct ps_error err;

		assert_int_equal(ps_sampler_open(&s, &lda, &corpus, way == DENSE, &err), 0);
		ps_sampler_recount(&s);
		for (uint32_t k = 0; k < MANY_TOPICS; k++)
			s.gibbs.others[k] = pair_others(k);
		for (uint64_t pass = 0; pass < passes; pass++) {
			sweep_pair(&s, way == BY_DOCUMENT, pass << 32);
			drawn[topics[0]] += 1.0 / passes;
			drawn_same += (double)(topics[0] == topics[1]) / passes;
		}
		for (uint32_t k = 0; k < MANY_TOPICS; k++)
			distance += fabs(drawn[k] - marginal[k]) / 2;
		assert_true(distance < 0.04 && fabs(drawn_same - same) < 0.025);
		ps_sampler_free(&s);
	}
}

enum {
	SINGLES = 2 * PS_GIBBS_STREAMS,
	SINGLE_TOPICS = 20
};

static uint32_t
single_foreign(uint32_t word, uint32_t topic)
{
	return (word + 3 * topic) % 5 * 2;
}

static void
sweep_singles(struct ps_sampler *s, bool by_document, uint64_t seed)
{
	uint32_t entries[SINGLES * (SINGLE_TOPICS + 1)], count = 0;
	struct ps_error err;

	for (uint32_t w = 0; w < SINGLES; w++) {
		for (uint32_t k = 0; k < SINGLE_TOPICS; k++) {
			uint32_t n = single_foreign(w, k) + (s->corpus->topics[w] == k);

			entries[count] = ENTRY(k, n);
			count += n > 0;
		}
		entries[count++] = 0;
	}
	assert_int_equal(ps_sampler_load(s, (struct ps_word_slice){ 0, SINGLES },
	                                 ps_bytes_of(entries, count * sizeof *entries), &err),
	                 0);
	assert_int_equal(ps_sampler_sweep(s, by_document, seed, &err), 0);
}

/* Each token has a word and a document to itself, and the totals dwarf it.  So it should follow its
 * word's counts, which come to 80; and 7% of fresh draws would keep the topic. */
static void
every_stream_draws_well_and_seldom_keeps_a_topic(void **state)
{
	const uint32_t passes = 5000;
	uint32_t numbers[SINGLES + PS_CORPUS_PADDING] = { 0 }, ends[SINGLES + 1] = { 0 },
	                           ones[SINGLES];

	(void)state;
	for (uint32_t i = 0; i < SINGLES; i++)
		ends[i + 1] = (numbers[i] = i) + (ones[i] = 1);
	for (enum way way = DENSE; way <= BY_DOCUMENT; way++) {
		uint16_t topics[SINGLES] = { 0 }, old[SINGLES];
		struct ps_corpus corpus = { .documents = SINGLES,
			                    .tokens = SINGLES,
			                    .words = SINGLES,
			                    .lengths = ones,
			                    .starts = ends,
			                    .document_of = numbers,
			                    .topics = topics };
		double drawn[SINGLES][SINGLE_TOPICS] = { { 0 } }, kept = 0;
		struct ps_sampler s = { 0 };
		struct ps_error err;

		assert_int_equal(ps_sampler_open(&s, &(struct ps_lda){ SINGLE_TOPICS, 0.1F, 0.25F },
		                                 &corpus, way == DENSE, &err),
		                 0);
		ps_sampler_recount(&s);
		s.gibbs.count = PS_GIBBS_STREAMS;
		for (uint32_t k = 0; k < SINGLE_TOPICS; k++)
			s.gibbs.others[k] = 1e5F;
		for (uint64_t pass = 0; pass < passes; pass++) {
			memcpy(old, topics, sizeof old);
			sweep_singles(&s, way == BY_DOCUMENT, pass << 32);
			for (uint32_t w = 0; w < SINGLES; w++) {
				drawn[w][topics[w]] += 1.0 / passes;
				kept += (double)(topics[w] == old[w]) / passes / SINGLES;
			}
		}
		for (uint32_t w = 0; w < SINGLES; w++)
			for (uint32_t k = 0; k < SINGLE_TOPICS; k++)
				assert_true(fabs(drawn[w][k] - (single_foreign(w, k) + 0.25) / 85) <
				            0.025);
		/* By word these rows are empty, and every draw is a fresh one from the tree. */
		assert_true(way == BY_WORD || kept < 0.02);
		ps_sampler_free(&s);
	}
}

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
		cmocka_unit_test(a_pair_follows_the_posterior_among_many_topics),
		cmocka_unit_test(every_stream_draws_well_and_seldom_keeps_a_topic),
		cmocka_unit_test(rows_add_up_and_bad_ones_fail),
		cmocka_unit_test(a_row_may_lack_the_lanes_tokens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
