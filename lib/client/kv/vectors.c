/* Tables as vectors.  Each range does its share, and only sums travel to the client. */
#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "client/core.h"
#include "client/kv/tables.h"
#include "store/rule/rule.h"
#include "store/table/vector.h"

enum {
	ROUND_BYTES = 4 << 20 /* of new rows on one shard, which it holds until its replicas do */
};

struct round {
	struct ps_op op;
	struct ps_vector_sums *sums; /* by range */
};

static int
take_sums(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct round *round = (struct round *)op;

	if (payload.size != sizeof *round->sums)
		return -1;
	memcpy(&round->sums[range], payload.data, payload.size);
	return 0;
}

/* Ask every range, and wait. */
static int
run_round(struct ps_client *c, struct round *round, const struct ps_vector_args *vector,
          struct ps_error *err)
{
	struct ps_op *op = &round->op;
	int result;

	ps_op_begin(op, &(struct ps_request_args){ .type = PS_REQUEST_VECTOR,
	                                           .token = c->config.token,
	                                           .sequence = ++c->pending.sequence,
	                                           .vector = *vector });
	result = ps_client_run_op(c, op, true, err);
	ps_op_free(op);
	return result;
}

static int
check_operands(struct ps_client *c, const struct ps_vector_args *args, struct ps_error *err)
{
	const struct ps_table_entry *x, *y;

	if (ps_wait(c, c->pending.issued, err) < 0 ||
	    !(x = ps_client_table(c, (int)args->x, err)) ||
	    !(y = ps_client_table(c, (int)args->y, err)))
		return -1;
	if (x->width != y->width)
		return ps_fail_usage(err, "table %s has width %u, and table %s has width %u",
		                     x->name, x->width, y->name, y->width);
	return 0;
}

static int
measure(struct ps_client *c, struct ps_vector_args args, struct ps_vector_sums *total,
        struct ps_error *err)
{
	struct round round = { .op = { .take = take_sums, .payload_size = sizeof *total } };
	uint32_t ranges;
	int result;

	if (check_operands(c, &args, err) < 0)
		return -1;
	ranges = ps_view_ranges(&c->session.view);
	if (!(round.sums = calloc(ranges + 1, sizeof *round.sums)))
		return ps_fail_memory(err);
	args.op = PS_VECTOR_MEASURE;
	args.segments = 1;
	result = run_round(c, &round, &args, err);
	ps_vector_sums_reduce(round.sums, ranges);
	*total = round.sums[0];
	free(round.sums);
	return result;
}

static uint32_t
segments_for(const struct ps_view *view, uint64_t rows, const struct ps_table_spec *spec)
{
	uint64_t bytes = rows * (sizeof(uint64_t) + ps_state_width(spec) * sizeof(float));
	uint64_t shards = 0;

	for (uint32_t id = 0; id < view->shard_count; id++)
		shards += view->shards[id].state == PS_MEMBER_UP;
	return (uint32_t)PS_MIN(bytes / PS_MAX(shards, 1) / ROUND_BYTES + 1, UINT32_MAX);
}

static int
change(struct ps_client *c, enum ps_vector_op op, double factor, struct ps_vector_args args,
       struct ps_error *err)
{
	struct ps_vector_sums sums;
	struct ps_table_spec spec;

	args.op = op;
	args.factor = factor;
	if (!isfinite(factor))
		return ps_fail_usage(err, "the factor must be a finite number");
	if (ps_table_describe(c, (int)args.y, &spec, err) < 0)
		return -1;
	if (spec.rule->internal)
		return ps_fail_usage(err, "table %s: only a job may change rows under the rule %s",
		                     spec.name, spec.rule->name);
	if (measure(c, args, &sums, err) < 0)
		return -1;
	args.segments = segments_for(&c->session.view, sums.rows, &spec);
	for (; args.segment < args.segments; args.segment++) {
		if (run_round(c, &(struct round){ 0 }, &args, err) == 0)
			continue;
		c->failure = *err;
		return ps_fail_at(err, "table %s may be partly changed", spec.name);
	}
	return 0;
}

static struct ps_vector_args
operands(int x, int y, uint64_t first, uint64_t last)
{
	return (struct ps_vector_args){
		.x = (uint32_t)x, .y = (uint32_t)y, .first_key = first, .last_key = last
	};
}

int
ps_vector_dot(struct ps_client *client, int x, int y, uint64_t first, uint64_t last, double *dot,
              struct ps_error *err)
{
	struct ps_vector_sums sums;

	if (measure(client, operands(x, y, first, last), &sums, err) < 0)
		return -1;
	*dot = sums.products;
	return 0;
}

int
ps_vector_norms(struct ps_client *client, int x, uint64_t first, uint64_t last,
                struct ps_norms *norms, struct ps_error *err)
{
	struct ps_vector_sums sums;

	if (measure(client, operands(x, x, first, last), &sums, err) < 0)
		return -1;
	*norms = (struct ps_norms){ .rows = sums.rows,
		                    .nonzeros = sums.nonzeros,
		                    .l1 = sums.magnitudes,
		                    .l2 = sqrt(sums.products),
		                    .max = sums.greatest };
	return 0;
}

int
ps_vector_axpy(struct ps_client *client, double a, int x, int y, uint64_t first, uint64_t last,
               struct ps_error *err)
{
	return change(client, PS_VECTOR_AXPY, a, operands(x, y, first, last), err);
}

int
ps_vector_scale(struct ps_client *client, double a, int x, uint64_t first, uint64_t last,
                struct ps_error *err)
{
	return change(client, PS_VECTOR_SCALE, a, operands(x, x, first, last), err);
}
