#include "learn/model/lda/likelihood.h"

#include <math.h>

double
ps_log_rising(double n, double prior)
{
	int sign;

	return lgamma_r(n + prior, &sign) - lgamma_r(prior, &sign);
}

void
ps_rising_set(struct ps_rising *r, double prior)
{
	r->prior = prior;
	r->shares[0] = 0;
	for (uint32_t n = 1; n < PS_RISING_CACHED; n++)
		r->shares[n] = ps_log_rising(n, prior) / n;
}

double
ps_likelihood_of_documents(const struct ps_sampler *s, const struct ps_rising *alpha)
{
	double sum = 0;

	for (uint32_t d = 0; d < s->corpus->documents; d++) {
		struct ps_topic_count_row row = ps_topic_counts_row(&s->documents, d);

		for (uint32_t i = 0; i < *row.size; i++)
			sum += row.counts[i] * ps_rising_share(alpha, (uint32_t)row.counts[i]);
		sum -= ps_log_rising(s->corpus->lengths[d], s->lda.topics * alpha->prior);
	}
	return sum;
}

double
ps_likelihood_of_words(const struct ps_sampler *s, const struct ps_rising *beta)
{
	const struct ps_corpus *c = s->corpus;
	double sum = 0;

	for (uint32_t w = s->slice.first; w < s->slice.end; w++) {
		struct ps_topic_count_row row = ps_topic_counts_row(&s->words, w - s->slice.first);

		for (uint32_t i = c->starts[w]; i < c->starts[w + 1]; i++)
			sum += ps_rising_share(
			    beta, (uint32_t)row.counts[ps_topic_count_rank(row, c->topics[i])]);
	}
	return sum;
}

double
ps_likelihood_of_totals(const struct ps_sampler *s, double words, const struct ps_rising *beta)
{
	double prior = words * beta->prior, sum = 0;

	for (uint32_t k = 0; k < s->lda.topics; k++) {
		double total = s->gibbs.own[k] + fmax(s->gibbs.others[k] - words * s->lda.beta, 0);

		if (s->gibbs.own[k] > 0)
			sum -= ps_log_rising(total, prior) * s->gibbs.own[k] / total;
	}
	return sum;
}
