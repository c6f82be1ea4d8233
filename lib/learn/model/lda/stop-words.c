#include "learn/model/lda/stop-words.h"

#define LEAST_TOPICALITY 0.1

enum {
	FEW_DOCUMENTS = 10 /* which cannot show that a word is topical */
};

void
ps_ranking_add(struct ps_word_ranking *r, uint64_t key, double documents)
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

/* That two of three documents share a word says nothing against it. */
static bool
is_frequent(const struct ps_word_ranking *r, double documents)
{
	if (documents >= FEW_DOCUMENTS && documents > 2 * r->documents[r->count / 2])
		return true;
	return documents > r->all.documents / 2 &&
	       (documents > 2 || (documents == 2 && r->all.documents == 2));
}

/* How alike documents are, as a quotient. */
struct similarity {
	double sum, pairs;
};

/* That of a row's two halves, in all words but one; rarer words weigh more.  No document is
 * compared with itself or a copy, so a small sample does not look more alike. */
static struct similarity
compare_halves(const struct ps_cooccurrence *c, size_t row, size_t left_out)
{
	const double *a = ps_cooccurrence_row(c, row, 0), *b = ps_cooccurrence_row(c, row, 1);
	const double *all_a = ps_cooccurrence_row(c, c->rows, 0);
	const double *all_b = ps_cooccurrence_row(c, c->rows, 1);
	double sum = 0, size_a = 0, size_b = 0;

	for (size_t w = 0; w < c->words; w++) {
		if (w == left_out)
			continue;
		sum += ps_ratio(a[w] * b[w], all_a[w] + all_b[w]);
		size_a += a[w];
		size_b += b[w];
	}
	return (struct similarity){ sum, size_a * size_b };
}

/* Set each judged word's topicality, and return that of the infrequent ones taken together. */
static double
measure(const struct ps_word_ranking *r, const struct ps_cooccurrence *c, double *topicality)
{
	double all_found = 0, all_expected = 0;

	for (size_t w = 0; w < c->rows; w++) {
		struct similarity own = compare_halves(c, w, w),
		                  any = compare_halves(c, c->rows, w);
		double expected = ps_ratio(any.sum, any.pairs) * own.pairs;

		topicality[w] = ps_ratio(own.sum, expected) - 1;
		if (!is_frequent(r, r->documents[w])) {
			all_found += own.sum;
			all_expected += expected;
		}
	}
	return all_expected > 0 ? all_found / all_expected - 1 : NAN;
}

/* The topicality that a word in so many documents needs, where the others have that much. */
static double
threshold(const struct ps_word_ranking *r, double documents, double others)
{
	double share = documents / r->all.documents;
	/* Grammar ties a word to a few neighbours, which count for more in a short document. */
	double beyond_grammar = 10 * r->all.documents / r->all.entries;
	/* A word in few documents would head few topics, and one in many cannot set them far apart.
	 */
	double for_its_share = fmin(20 * share, 0.1 / share);
	/* A word also comes with the n-grams that contain it. */
	double overlap = (double)r->ngrams * r->ngrams;

	if (is_frequent(r, documents))
		return overlap * fmax(fmin(fmin(beyond_grammar, for_its_share), 3 * others),
		                      LEAST_TOPICALITY);
	/* In a narrow corpus, stop words may be no more frequent than the topics' words. */
	if (documents >= FEW_DOCUMENTS && share >= 0.1 && others >= 2 * LEAST_TOPICALITY)
		return fmin(others / 4, LEAST_TOPICALITY);
	return -INFINITY;
}

void
ps_ranking_judge(struct ps_word_ranking *r, const struct ps_cooccurrence *c)
{
	double topicality[PS_JUDGED_WORDS], others = measure(r, c, topicality);

	for (r->judged = 0; r->judged < c->rows; r->judged++)
		r->is_stop_word[r->judged] =
		    topicality[r->judged] < threshold(r, r->documents[r->judged], others);
}

bool
ps_is_stop_word(const struct ps_word_ranking *r, uint64_t key, double documents)
{
	for (size_t w = 0; w < r->judged && r->documents[w] >= documents; w++)
		if (r->keys[w] == key)
			return r->is_stop_word[w];
	return is_frequent(r, documents);
}
