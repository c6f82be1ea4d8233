#include "plan/fit.h"

#include <math.h>
#include <string.h>

#define PAYLOAD 0.95 /* of a link's bits; the rest are the headers of TCP, IP and Ethernet */
#define MILLION 1e6
#define LARGEST_BATCH_WEIGHT 4 /* most of a long job has that batch */

enum {
	POWER_STEPS = 200
};

/* What a curve's terms may depend on. */
struct point {
	const struct ps_fit *fit;
	const struct ps_job_size *size;
	double power;
};

static double
lane_rows(const struct ps_job_size *s)
{
	return s->rows / s->lanes;
}

/* The sum, over a lane's steps, of the step's rows to a power: distinct keys grow so (Heaps' law).
 * Unless the batch grows, a pass will do for a step. */
static double
sum_over_steps(const struct point *p, double power)
{
	double all = lane_rows(p->size) * p->size->passes, sum = 0, done = 0;

	if (!p->fit->growing_batch)
		return p->size->passes * pow(lane_rows(p->size), power);
	if (p->size->skips_growth)
		return all * pow(PS_LARGEST_BATCH, power - 1);
	while (done < all) {
		double next = fmin(fmax(2 * done, 1), all);

		sum +=
		    (next - done) * pow(ps_growing_batch(0, (uint64_t)fmin(done, 1e18)), power - 1);
		done = next;
	}
	return sum;
}

/* Ernest's scale: millions of rows.  Those in larger batches cost less; unless a trial has shown
 * how much, they are taken to save as much time as traffic. */
static double
scale_of(const struct point *p)
{
	const struct ps_curve *traffic = &p->fit->curves[PS_TRAINING_BYTES];
	bool guesses = p->fit->growing_batch && !p->fit->saw_largest_batch && traffic->is_known;

	return p->size->lanes * sum_over_steps(p, guesses ? traffic->power : 1) / MILLION;
}

static double
keys_or_rows(const struct point *p)
{
	const struct ps_curve *keys = &p->fit->curves[PS_KEYS];

	return keys->is_known ? keys->x[0] * pow(p->size->rows, keys->power) : p->size->rows;
}

static void
list_terms(enum ps_quantity quantity, const struct point *p, double terms[PS_MAX_TERMS])
{
	const struct ps_job_size *s = p->size;

	memset(terms, 0, PS_MAX_TERMS * sizeof *terms);
	switch (quantity) {
	case PS_KEYS:
		terms[0] = pow(s->rows, p->power);
		break;
	case PS_WORKER_MEMORY:
		terms[0] = 1;
		terms[1] = pow(s->rows / s->workers, p->power);
		break;
	case PS_TRAINING_BYTES:
		terms[0] = s->lanes * sum_over_steps(p, p->power);
		terms[1] = s->lanes * sum_over_steps(p, 0);
		break;
	case PS_TRAINING_SECONDS:
		terms[PS_TERM_FIXED] = 1;
		terms[PS_TERM_SERIAL] = scale_of(p);
		terms[PS_TERM_SHARED] = terms[PS_TERM_SERIAL] / s->workers;
		terms[PS_TERM_TREE] = log(s->workers);
		terms[PS_TERM_EACH] = s->workers;
		terms[PS_TERM_STEPS] = p->fit->growing_batch ? sum_over_steps(p, 0) : 0;
		terms[PS_TERM_ALL_STEPS] = terms[PS_TERM_STEPS] * s->lanes;
		break;
	default:
		terms[0] = 1;
		terms[1] = keys_or_rows(p);
	}
}

static bool
has_power(enum ps_quantity quantity)
{
	return quantity == PS_KEYS || quantity == PS_WORKER_MEMORY || quantity == PS_TRAINING_BYTES;
}

void
ps_fit_predict(const struct ps_fit *fit, const struct ps_job_size *size,
               double predicted[PS_QUANTITIES])
{
	for (enum ps_quantity q = 0; q < PS_QUANTITIES; q++) {
		const struct ps_curve *curve = &fit->curves[q];
		double terms[PS_MAX_TERMS];

		list_terms(q, &(struct point){ fit, size, curve->power }, terms);
		predicted[q] = curve->is_known ? ps_terms_sum(terms, curve->x) : NAN;
	}
}

/* Training is spread over the links of the workers or of the shards, whichever are fewer.  The
 * model is saved through one. */
static double
stage_link_seconds(enum ps_quantity stage, double duplex, const struct ps_job_size *s,
                   const double *quantities, double bits_per_second)
{
	double links = fmin(fmin(s->workers, s->lanes), s->shards);
	double bytes = stage == PS_TRAINING_SECONDS ? duplex * quantities[PS_TRAINING_BYTES] / links
	               : stage == PS_SAVING_SECONDS ? quantities[PS_SAVING_BYTES]
	                                            : 0;

	return bits_per_second > 0 ? 8 * bytes / (PAYLOAD * bits_per_second) : 0;
}

double
ps_link_seconds(const struct ps_fit *fit, const struct ps_job_size *size,
                const double quantities[PS_QUANTITIES], double bits_per_second)
{
	return stage_link_seconds(PS_TRAINING_SECONDS, fit->duplex, size, quantities,
	                          bits_per_second) +
	       stage_link_seconds(PS_SAVING_SECONDS, fit->duplex, size, quantities,
	                          bits_per_second);
}

struct dataset {
	const struct ps_trial *trials, *end, *left_out;
	double bits_per_second;
};

/* A trial that was over before its bytes could cross in turn shows how far they overlap, as they
 * do above staleness 0, and through a shaper that allows bursts. */
static double
fit_duplex_factor(const struct dataset *d)
{
	double duplex = 1;

	for (const struct ps_trial *t = d->trials; t < d->end; t++) {
		double in_turn = stage_link_seconds(PS_TRAINING_SECONDS, 1, &t->size, t->measured,
		                                    d->bits_per_second);

		if (t != d->left_out && in_turn > 0)
			duplex = fmin(duplex, t->measured[PS_TRAINING_SECONDS] / in_turn);
	}
	return fmax(duplex, PS_FULL_DUPLEX);
}

/* What a trial's late rows add to the terms. */
static void
list_late_terms(enum ps_quantity q, const struct ps_fit *fit, const struct ps_trial *t,
                double terms[PS_MAX_TERMS])
{
	struct ps_job_size early = t->size;
	double before[PS_MAX_TERMS];

	early.rows -= t->measured[PS_LATE_ROWS];
	list_terms(q, &(struct point){ fit, &early, fit->curves[q].power }, before);
	list_terms(q, &(struct point){ fit, &t->size, fit->curves[q].power }, terms);
	for (int i = 0; i < PS_MAX_TERMS; i++)
		terms[i] -= before[i];
}

/* The end of a pass shows what a grown batch costs.  The difference between two trials shows it
 * too, but with the noise of the whole of both. */
static void
add_late_part(struct ps_equations *equations, const struct ps_fit *fit, const struct ps_trial *t,
              double bits_per_second)
{
	double terms[PS_MAX_TERMS], late[PS_QUANTITIES] = { 0 };
	double seconds = t->measured[PS_LATE_SECONDS];

	if (!(t->measured[PS_LATE_ROWS] > 0 && seconds > 0))
		return;
	list_late_terms(PS_TRAINING_BYTES, fit, t, terms);
	late[PS_TRAINING_BYTES] = ps_terms_sum(terms, fit->curves[PS_TRAINING_BYTES].x);
	list_late_terms(PS_TRAINING_SECONDS, fit, t, terms);
	ps_equations_add(equations, terms,
	                 seconds - ps_link_seconds(fit, &t->size, late, bits_per_second),
	                 seconds / (t->size.skips_growth ? LARGEST_BATCH_WEIGHT : 1));
}

/* Errors are relative, so that a short run counts as much as a long one. */
static double
fit_curve(struct ps_curve *curve, enum ps_quantity q, const struct ps_fit *fit,
          const struct dataset *d)
{
	struct ps_equations equations = { 0 };

	curve->is_known = true;
	for (const struct ps_trial *t = d->trials; t < d->end; t++) {
		double terms[PS_MAX_TERMS], value = t->measured[q];

		curve->is_known &= !isnan(value);
		if (t == d->left_out || isnan(value))
			continue;
		list_terms(q, &(struct point){ fit, &t->size, curve->power }, terms);
		ps_equations_add(&equations, terms,
		                 value - stage_link_seconds(q, fit->duplex, &t->size, t->measured,
		                                            d->bits_per_second),
		                 value > 0 ? value : 1);
		if (q == PS_TRAINING_SECONDS && fit->growing_batch)
			add_late_part(&equations, fit, t, d->bits_per_second);
	}
	return ps_equations_solve(&equations, curve->x);
}

void
ps_fit_trials(struct ps_fit *fit, const struct ps_trial *trials, size_t count,
              const struct ps_trial *left_out, double bits_per_second)
{
	struct dataset dataset = { trials, trials + count, left_out, bits_per_second };

	*fit = (struct ps_fit){ .growing_batch = trials->growing_batch,
		                .duplex = fit_duplex_factor(&dataset) };
	for (const struct ps_trial *t = trials; t < trials + count; t++)
		fit->saw_largest_batch |= t != left_out && t->size.skips_growth;
	for (enum ps_quantity q = 0; q < PS_QUANTITIES; q++) {
		double least = INFINITY;

		/* Where the trials cannot tell, growth is in proportion: the safer guess. */
		for (int step = 0; step <= (has_power(q) ? POWER_STEPS : 0); step++) {
			struct ps_curve curve = { .power = 1 - (double)step / POWER_STEPS };
			double error = fit_curve(&curve, q, fit, &dataset);

			if (step == 0 || error < least - 1e-12) {
				least = error;
				fit->curves[q] = curve;
			}
		}
	}
}
