/*
 * log p(w, z), with the topics and the mixtures integrated out (Griffiths and Steyvers, 2004).
 * With R(n, x) = log Gamma(n + x) - log Gamma(x), it is
 *
 *	sum R(n_dk, alpha) - sum R(n_d, K * alpha)  +  sum R(n_wk, beta) - sum R(n_k, V * beta)
 *
 * A lane has its documents' part to itself, and takes its tokens' share of the words' part.
 */
#ifndef PS_LEARN_MODEL_LDA_LIKELIHOOD_H
#define PS_LEARN_MODEL_LDA_LIKELIHOOD_H

#include "learn/model/lda/sampler.h"

enum {
	PS_RISING_CACHED = 1024
};

/* R(n, prior) / n, which is looked up for a small n. */
struct ps_rising {
	double prior, shares[PS_RISING_CACHED];
};

double ps_log_rising(double n, double prior);
void ps_rising_set(struct ps_rising *r, double prior);

static inline double
ps_rising_share(const struct ps_rising *r, uint32_t n)
{
	return n < PS_RISING_CACHED ? r->shares[n] : ps_log_rising(n, r->prior) / n;
}

double ps_likelihood_of_documents(const struct ps_sampler *s, const struct ps_rising *alpha);

/* The lane's shares: for the words of the last sweep, and for the topics' totals. */
double ps_likelihood_of_words(const struct ps_sampler *s, const struct ps_rising *beta);
double ps_likelihood_of_totals(const struct ps_sampler *s, double words,
                               const struct ps_rising *beta);

#endif
