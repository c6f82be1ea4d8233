#include "client/rpc/part-queue.h"

uint64_t
ps_op_clock(const struct ps_op *op)
{
	return op->args.has_pull ? op->args.pull_clock : op->args.push_clock + op->args.has_push;
}

bool
ps_op_goes_before(const struct ps_op *a, const struct ps_op *b)
{
	return ps_op_clock(a) != ps_op_clock(b) ? ps_op_clock(a) < ps_op_clock(b)
	                                        : a->serial < b->serial;
}

static bool
goes_before(const struct ps_op_part *a, const struct ps_op_part *b)
{
	return a->op != b->op && ps_op_goes_before(a->op, b->op);
}

void
ps_part_queue_add(struct ps_part_queue *q, struct ps_op_part *part)
{
	struct ps_op_part *previous = q->newest ? q->newest : q->last;

	while (previous && previous->next && !goes_before(part, previous->next))
		previous = previous->next;
	while (previous && goes_before(part, previous))
		previous = previous->previous;
	part->previous = previous;
	part->next = previous ? previous->next : q->first;
	*(previous ? &previous->next : &q->first) = part;
	*(part->next ? &part->next->previous : &q->last) = part;
	q->newest = part;
}

struct ps_op_part *
ps_part_queue_remove(struct ps_part_queue *q, struct ps_op_part *part)
{
	struct ps_op_part *next = part->next;

	*(part->previous ? &part->previous->next : &q->first) = next;
	*(next ? &next->previous : &q->last) = part->previous;
	if (q->newest == part)
		q->newest = NULL;
	part->next = NULL;
	return next;
}
