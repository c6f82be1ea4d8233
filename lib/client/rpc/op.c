#include "client/rpc/op.h"

#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"

enum {
	LARGEST_PART = PS_MAX_MESSAGE - 2 * PS_FULL_MESSAGE,
	PART_OVERHEAD = 32,
	KEYS_PER_CACHE_LINE = 8
};

void
ps_op_begin(struct ps_op *op, const struct ps_request_args *args)
{
	assert(op->state != PS_OP_RUNNING);
	op->state = PS_OP_IDLE;
	op->args = *args;
	op->repeats = op->lossy_push = false;
	op->pull_grain = 0;
	op->sparse = NULL;
	op->pushes = op->pulls = op->part_count = 0;
}

void
ps_op_free(struct ps_op *op)
{
	free(op->operands);
	free(op->parts);
	free(op->splits);
}

int
ps_op_add_operand(struct ps_op *op, const struct ps_operand *operand, bool push)
{
	size_t first = push ? 0 : op->pushes, at = op->pushes + op->pulls;

	if (PS_RESERVE(op->operands, op->operand_capacity, at + 1) < 0)
		return -1;
	for (; at > first && op->operands[at - 1].table > operand->table; at--)
		op->operands[at] = op->operands[at - 1];
	op->operands[at] = *operand;
	op->pushes += push;
	op->pulls += !push;
	return 0;
}

int
ps_op_add_part(struct ps_op *op, struct ps_part_head head)
{
	if (PS_RESERVE(op->parts, op->part_capacity, op->part_count + 1) < 0)
		return -1;
	op->parts[op->part_count++] = (struct ps_op_part){ .op = op, .head = head };
	return 0;
}

/* How many of an operand's keys belong to the parts before this one. */
static size_t
keys_before(const struct ps_op *op, size_t part, size_t operand)
{
	return part ? op->splits[(part - 1) * (op->pushes + op->pulls) + operand] : 0;
}

/* Bisecting would wait for one cold line after another; a walk has them prefetched. */
static size_t
end_of_range(const struct ps_operand *operand, size_t at, uint32_t range, unsigned range_bits)
{
	for (size_t stride = KEYS_PER_CACHE_LINE; stride > 0; stride /= KEYS_PER_CACHE_LINE)
		while (at + stride <= operand->count &&
		       ps_range_of(operand->positions[at + stride - 1], range_bits) <= range)
			at += stride;
	return at;
}

/* The lowest range with keys that no part has yet, or one past the last range. */
static uint32_t
next_used_range(const struct ps_op *op, unsigned range_bits)
{
	uint32_t range = UINT32_C(1) << range_bits;

	for (size_t i = 0; i < op->pushes + op->pulls; i++) {
		size_t at = keys_before(op, op->part_count, i);

		if (at < op->operands[i].count)
			range =
			    PS_MIN(range, ps_range_of(op->operands[i].positions[at], range_bits));
	}
	return range;
}

int
ps_op_split(struct ps_op *op, unsigned range_bits, bool everywhere, struct ps_error *err)
{
	size_t operands = op->pushes + op->pulls;
	bool omits_early = op->args.has_push && op->args.early_id;

	for (size_t part = 0;; part++) {
		uint32_t range = everywhere ? (uint32_t)part : next_used_range(op, range_bits);

		if (range >> range_bits)
			return 0;
		if (part == 0)
			op->args.first_range = range;
		if (ps_op_add_part(op, (struct ps_part_head){ .range = range,
		                                              .omits_early = omits_early }) < 0 ||
		    PS_RESERVE(op->splits, op->split_capacity, (part + 1) * operands) < 0)
			return ps_fail_memory(err);
		for (size_t i = 0; i < operands; i++)
			op->splits[part * operands + i] = end_of_range(
			    &op->operands[i], keys_before(op, part, i), range, range_bits);
		if (ps_op_part_size(&op->parts[part]) > LARGEST_PART)
			return ps_fail(
			    err,
			    "one step has over %d MiB for one range; take smaller steps, or "
			    "give the cluster more --ranges",
			    LARGEST_PART >> 20);
	}
}

static int
compare_range(const void *range, const void *part)
{
	return (int)(*(const uint32_t *)range - ((const struct ps_op_part *)part)->head.range);
}

struct ps_op_part *
ps_op_find_part(const struct ps_op *op, uint32_t range)
{
	if (range < op->part_count && op->parts[range].head.range == range)
		return &op->parts[range];
	return bsearch(&range, op->parts, op->part_count, sizeof *op->parts, compare_range);
}

/* The part's share of an operand. */
static struct ps_operand
share_of(const struct ps_op_part *part, size_t operand)
{
	const struct ps_op *op = part->op;
	size_t index = (size_t)(part - op->parts), first = keys_before(op, index, operand);
	struct ps_operand share = op->operands[operand];

	share.count = keys_before(op, index + 1, operand) - first;
	if (share.count > 0) {
		share.positions += first;
		share.values = share.values ? share.values + first * share.width : NULL;
	}
	return share;
}

size_t
ps_op_part_size(const struct ps_op_part *part)
{
	const struct ps_op *op = part->op;
	size_t request = PART_OVERHEAD, reply = PART_OVERHEAD + op->payload_size;

	for (size_t i = 0; i < op->pushes + op->pulls; i++) {
		struct ps_operand share = share_of(part, i);

		request += share.count * sizeof *share.positions;
		*(i < op->pushes ? &request : &reply) += share.count * share.width * sizeof(float);
	}
	return PS_MAX(request, reply);
}

size_t
ps_op_part_pulled_size(const struct ps_op_part *part)
{
	const struct ps_op *op = part->op;
	size_t size = 0;

	for (size_t i = op->pushes; i < op->pushes + op->pulls; i++)
		size += share_of(part, i).count * op->operands[i].width * sizeof(float);
	return size;
}

struct ps_slice
ps_op_part_slice(const struct ps_op_part *part, size_t operand)
{
	struct ps_operand share = share_of(part, operand);
	bool push = operand < part->op->pushes;

	if (push && (part->head.omits_push ||
	             (part->head.omits_early && share.table == part->op->early_table)))
		share.count = 0;
	if (share.count == 0 || (share.as_pulled && !part->with_keys))
		share.positions = NULL;
	return (struct ps_slice){ .table = share.table,
		                  .count = (uint32_t)share.count,
		                  .width = push ? share.width : 0,
		                  .positions = share.positions,
		                  .values = push ? share.values : NULL };
}

static void
put_slices(const struct ps_op_part *part, size_t first, size_t end, struct ps_buffer *out)
{
	struct ps_slices slices;

	slices.count = 0;
	for (size_t i = first; i < end; i++) {
		struct ps_slice slice = ps_op_part_slice(part, i);

		if (slice.count > 0)
			slices.items[slices.count++] = slice;
	}
	ps_slices_put(out, &slices);
}

void
ps_op_part_put(const struct ps_op_part *part, struct ps_buffer *out)
{
	const struct ps_op *op = part->op;

	ps_part_head_put(out, op->args.type, &part->head);
	put_slices(part, 0, op->pushes, out);
	put_slices(part, op->pushes, op->pushes + op->pulls, out);
}

size_t
ps_op_part_keyless(const struct ps_op_part *part)
{
	size_t count = 0;

	for (size_t i = 0; i < part->op->pushes; i++) {
		struct ps_slice slice = ps_op_part_slice(part, i);

		count += slice.positions ? 0 : slice.count;
	}
	return count;
}

int
ps_op_part_take(const struct ps_op_part *part, struct ps_bytes payload)
{
	struct ps_op *op = part->op;

	if (op->take)
		return op->take(op, part->head.range, payload);
	for (size_t i = op->pushes; i < op->pushes + op->pulls; i++) {
		struct ps_operand share = share_of(part, i);
		size_t size = share.count * share.width * sizeof(float);
		const void *rows;

		if (op->sparse && !share.values && share.count > 0) {
			struct ps_bytes blob = ps_get_blob(&payload);

			ps_buffer_set(&op->sparse[part->head.range], blob.data, blob.size);
			continue;
		}
		rows = ps_get_array(&payload, size, 1);
		if (rows && share.values)
			ps_copy(share.values, rows, size);
	}
	return ps_bytes_done(&payload) ? 0 : -1;
}
