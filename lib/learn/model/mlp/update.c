#include "learn/model/mlp/update.h"

#include "base/util.h"
#include "compute/simd.h"

#define ADAG_GAMMA 1e-4F
#define EASGD_BETA 0.9F /* the lanes' alphas together, as Zhang and others chose */

PS_KERNEL(share_of_move, (struct ps_round r, float share, float *restrict push), (r, share, push))
{
	for (size_t i = 0; i < r.count; i++)
		push[i] = (r.own[i] - r.pulled[i]) * share;
}

static void
average(struct ps_round r, float *push)
{
	share_of_move(r, 1 / (float)r.lanes, push);
}

/* Dean and others, 2012. */
static void
downpour(struct ps_round r, float *push)
{
	share_of_move(r, 1, push);
}

/* Accumulated gradient normalisation (Hermans, 2017). */
static void
agn(struct ps_round r, float *push)
{
	share_of_move(r, 1 / (float)r.steps, push);
}

/* Jiang and others, 2017. */
static void
dynsgd(struct ps_round r, float *push)
{
	share_of_move(r, 1 / ((float)r.pushes + 1), push);
}

/* Asynchronous distributed adaptive gradients (Hermans, 2017). */
PS_KERNEL(adag, (struct ps_round r, float *restrict push), (r, push))
{
	for (size_t i = 0; i < r.count; i++) {
		float drift = r.current[i] - r.pulled[i];

		push[i] =
		    (r.own[i] - r.pulled[i]) / ((float)r.steps * (1 + drift * drift / ADAG_GAMMA));
	}
}

/* Elastic averaging (Zhang, Choromanska and LeCun, 2015). */
PS_KERNEL(easgd, (struct ps_round r, float *restrict push), (r, push))
{
	for (size_t i = 0; i < r.count; i++) {
		push[i] = EASGD_BETA / (float)r.lanes * (r.own[i] - r.current[i]);
		r.own[i] -= push[i];
	}
}

static const struct ps_update_rule rules[] = {
	{ "gradient", 1, .find_push = NULL },
	{ "average", 1, .find_push = average },
	{ "downpour", 1, .find_push = downpour },
	{ "agn", 2, .find_push = agn },
	{ "adag", 2, .refreshes = true, .find_push = adag },
	{ "dynsgd", 1, .refreshes = true, .counts = true, .find_push = dynsgd },
	{ "easgd", 1, .refreshes = true, .keeps_model = true, .find_push = easgd },
};

const struct ps_update_rule *
ps_update_rule_at(size_t index)
{
	return index < PS_COUNT(rules) ? &rules[index] : NULL;
}

const struct ps_update_rule *
ps_update_rule_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(rules); i++)
		if (strcmp(rules[i].name, name) == 0)
			return &rules[i];
	return NULL;
}
