#include "learn/model/lda/topicality.h"

#include "base/util.h"

/* A frequent word needs this much topicality; this share of the usual; and so many times what
 * chance gives it between two topics. */
#define LEAST_TOPICALITY 0.02
#define LEAST_OF_USUAL 0.25
#define LEAST_OF_CHANCE 3

void
ps_word_ranking_add(struct ps_word_ranking *r, uint64_t key, double documents)
{
	size_t at;

	if (r->count == PS_RANKED_WORDS && documents <= r->documents[r->count - 1])
		return;
	r->count += r->count < PS_RANKED_WORDS;
	for (at = r->count - 1; at > 0 && r->documents[at - 1] < documents; at--) {
		r->keys[at] = r->keys[at - 1];
		r->documents[at] = r->documents[at - 1];
	}
	r->keys[at] = key;
	r->documents[at] = documents;
}

/* In a small corpus, only a word of most documents gives evidence enough.  That two of three
 * documents share a word says nothing against it. */
static bool
is_frequent(double documents, double all)
{
	return documents > fmin(fmax(all / 2, 2), fmax(all / 20, 100));
}

static double
sum_without(const double *row, size_t count, size_t left_out)
{
	double sum = 0;

	for (size_t v = 0; v < count; v++)
		sum += v == left_out ? 0 : row[v];
	return sum;
}

/* The chi-squared distance from all documents' other words to those that go with this one.  Each
 * square is a product of the two halves, so chance adds nothing to it on average. */
static double
topicality(const struct ps_cooccurrence *c, size_t word)
{
	const double *a = ps_cooccurrence_row(c, word, 0), *b = ps_cooccurrence_row(c, word, 1);
	const double *all_a = ps_cooccurrence_row(c, c->rows, 0);
	const double *all_b = ps_cooccurrence_row(c, c->rows, 1);
	double sum_a = sum_without(a, c->words, word), sum_b = sum_without(b, c->words, word);
	double sum_all_a = sum_without(all_a, c->words, word);
	double sum_all_b = sum_without(all_b, c->words, word), distance = 0;

	for (size_t v = 0; sum_a > 0 && sum_b > 0 && v < c->words; v++)
		if (v != word)
			distance += ps_ratio((a[v] / sum_a - all_a[v] / sum_all_a) *
			                         (b[v] / sum_b - all_b[v] / sum_all_b),
			                     (all_a[v] + all_b[v]) / (sum_all_a + sum_all_b));
	return distance;
}

void
ps_list_untopical(const struct ps_word_ranking *r, const struct ps_cooccurrence *c,
                  double all_documents, struct ps_buffer *keys)
{
	double own[PS_JUDGED_WORDS], sum = 0, entries = 0, least;

	for (size_t w = 0; w < c->rows; w++) {
		own[w] = topicality(c, w);
		sum += r->documents[w] * own[w];
		entries += r->documents[w];
	}
	least = fmax(LEAST_TOPICALITY, LEAST_OF_USUAL * ps_ratio(sum, entries));
	for (size_t w = 0; w < c->rows; w++) {
		double chance = 1 / r->documents[w] - 1 / all_documents;

		if (is_frequent(r->documents[w], all_documents) &&
		    own[w] < fmax(least, LEAST_OF_CHANCE * chance))
			ps_put_u64(keys, r->keys[w]);
	}
}
