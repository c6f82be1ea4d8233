/*
 * usage: gen-planted ratings ROWS SEED USERS ITEMS RANK SIGNAL NOISE
 *        gen-planted matrix ROWS SEED USERS ITEMS RANK SIGNAL NOISE
 *        gen-planted pairs ROWS SEED FIELDS IDS RANK SIGNAL
 *        gen-planted fields ROWS SEED FIELDS IDS RANK SIGNAL
 *
 * Write a table whose labels follow a planted model with factors, which does not depend on SEED.
 * SIGNAL is the deviation of its pair terms.  The model's own score goes to standard error.
 *
 * ratings: whole numbers from 1 to 5, with biases; a few users and items have most of them.
 * matrix: any cells alike, with no rounding.  In both, a cell may be drawn twice.
 * pairs: 0 or 1, from a logistic factorization machine on FIELDS columns of IDS categories each.
 * fields: the same from a field-aware one, and a few categories have most of the rows.
 */
#include <err.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum {
	MOST_RANK = 64,
	MOST_FIELDS = 1024
};

struct plant {
	unsigned long rows, first, second,
	    rank; /* the users and the items; or the fields and ids */
	uint64_t random;
	double signal, noise;
};

static double
uniform(uint64_t *random)
{
	return ((double)(ps_random(random) >> 12) + 0.5) * 0x1p-52;
}

static double
normal(uint64_t *random)
{
	double radius = sqrt(-2 * log(uniform(random)));

	return radius * cos(2 * M_PI * uniform(random));
}

/* Add an id to a sum of factors.  Return its products with that sum, plus its linear weight. */
static double
add_id(const struct plant *p, uint64_t field, uint64_t id, double pair_scale, double *sums)
{
	uint64_t random = ps_position(field << 32 | id);
	double terms = 0.4 * normal(&random);

	for (size_t k = 0; k < p->rank; k++) {
		double factor = normal(&random);

		terms += pair_scale * sums[k] * factor;
		sums[k] += factor;
	}
	return terms;
}

/* The products of a field's id with those before it, by factors that are each pair of fields' own.
 */
static double
field_aware_products(const struct plant *p, uint64_t field, const unsigned long *ids)
{
	double sum = 0;

	for (uint64_t other = 0; other < field; other++) {
		uint64_t a = ps_position((other + 1) << 48 | field << 32 | ids[field]);
		uint64_t b = ps_position((field + 1) << 48 | other << 32 | ids[other]);

		for (size_t k = 0; k < p->rank; k++)
			sum += normal(&a) * normal(&b);
	}
	return sum;
}

static unsigned long
draw_id(struct plant *p, unsigned long count, double skew)
{
	return (unsigned long)(pow(uniform(&p->random), skew) * (double)count);
}

static void
write_cells(struct plant *p, bool are_ratings)
{
	double pair_scale = p->signal / sqrt((double)p->rank), squares = 0;

	puts("user,item,rating");
	for (unsigned long row = 0; row < p->rows; row++) {
		unsigned long user = draw_id(p, p->first, are_ratings ? 1.6 : 1);
		unsigned long item = draw_id(p, p->second, are_ratings ? 2.2 : 1);
		double sums[MOST_RANK] = { 0 }, truth = 3.5 + add_id(p, 0, user, pair_scale, sums);
		double label;

		truth += add_id(p, 1, item, pair_scale, sums);
		label = truth + p->noise * normal(&p->random);
		if (are_ratings) {
			label = fmin(fmax(round(label), 1), 5);
			truth = fmin(fmax(truth, 1), 5);
		}
		squares += (label - truth) * (label - truth);
		printf("u%lu,i%lu,%.5g\n", user, item, label);
	}
	fprintf(stderr, "rmse\t%.6f\n", sqrt(squares / (double)p->rows));
}

static void
write_pairs(struct plant *p, bool knows_fields)
{
	double pairs = (double)p->first * ((double)p->first - 1) / 2;
	double pair_scale = p->signal / sqrt(pairs * (double)p->rank), loss = 0;

	for (unsigned long field = 0; field < p->first; field++)
		printf("f%lu,", field);
	puts("label");
	for (unsigned long row = 0; row < p->rows; row++) {
		double sums[MOST_RANK] = { 0 }, score = -0.5, chance;
		unsigned long ids[MOST_FIELDS];
		bool label;

		for (unsigned long field = 0; field < p->first; field++) {
			ids[field] = draw_id(p, p->second, knows_fields ? 3 : 1);
			score += add_id(p, field, ids[field], knows_fields ? 0 : pair_scale, sums);
			if (knows_fields)
				score += pair_scale * field_aware_products(p, field, ids);
			printf("c%lu,", ids[field]);
		}
		chance = 1 / (1 + exp(-score));
		label = uniform(&p->random) < chance;
		loss -= log(label ? chance : 1 - chance);
		printf("%d\n", label);
	}
	fprintf(stderr, "logloss\t%.6f\n", loss / (double)p->rows);
}

int
main(int argc, char *argv[])
{
	bool knows_fields = argc > 1 && strcmp(argv[1], "fields") == 0;
	bool is_pairs = knows_fields || (argc > 1 && strcmp(argv[1], "pairs") == 0);
	struct plant p;

	if (argc != (is_pairs ? 8 : 9))
		errx(2, "usage: gen-planted ratings|matrix|pairs|fields ROWS SEED N N RANK SIGNAL "
		        "[NOISE]");
	p = (struct plant){ .rows = strtoul(argv[2], NULL, 10),
		            .random = ps_position(~strtoull(argv[3], NULL, 10)),
		            .first = strtoul(argv[4], NULL, 10),
		            .second = strtoul(argv[5], NULL, 10),
		            .rank = strtoul(argv[6], NULL, 10),
		            .signal = strtod(argv[7], NULL),
		            .noise = is_pairs ? 0 : strtod(argv[8], NULL) };
	if (p.rank < 1 || p.rank > MOST_RANK)
		errx(2, "expected a RANK from 1 to %d", MOST_RANK);
	if (is_pairs && p.first > MOST_FIELDS)
		errx(2, "expected at most %d FIELDS", MOST_FIELDS);
	if (is_pairs)
		write_pairs(&p, knows_fields);
	else
		write_cells(&p, strcmp(argv[1], "ratings") == 0);
	return fflush(stdout) != 0;
}
