#include "client/rpc/op.h"

#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"

enum {
	LARGEST_PART = PS_MAX_MESSAGE - 2 * PS_FULL_MESSAGE,
	PART_OVERHEAD = 32,
	SLICE_OVERHEAD = 24,
	MAX_PREFETCH = 512 << 10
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
	op->parts[op->part_count++] =
	    (struct ps_op_part){ .op = op, .head = head, .size = PART_OVERHEAD + op->payload_size };
	return 0;
}

/* Find where each of `count` ranges starts in an operand.  The bisections advance together, so that
 * their cache misses overlap. */
static void
find_starts(const struct ps_operand *operand, uint32_t first, size_t count, unsigned range_bits,
            size_t *starts, size_t stride)
{
	const uint64_t *positions = operand->positions;

	if (!operand->as_pulled)
		ps_prefetch_array(positions,
		                  PS_MIN(operand->count * sizeof *positions, MAX_PREFETCH));
	for (size_t i = 0; i < count; i++)
		starts[i * stride] = 0;
	for (size_t left = operand->count; left > 0; left /= 2)
		for (size_t i = 0, half = left / 2; i < count; i++) {
			size_t at = starts[i * stride];
			bool is_before = ps_range_of(positions[at + half], range_bits) < first + i;

			starts[i * stride] = at + ((left - half) & -(size_t)is_before);
		}
}

/* Add a range's part, unless it has no keys and need not be sent. */
static int
add_range(struct ps_op *op, uint32_t range, const size_t *starts, bool everywhere,
          struct ps_error *err)
{
	struct ps_part_head head = { .range = range,
		                     .omits_early = op->args.has_push && op->args.early_id };
	size_t operands = op->pushes + op->pulls, keys = 0, request = 0, reply = 0;
	struct ps_op_part *part;

	for (size_t i = 0; i < operands; i++) {
		size_t count = starts[operands + i] - starts[i];

		keys += count;
		request += count ? SLICE_OVERHEAD + count * sizeof(uint64_t) : 0;
		*(i < op->pushes ? &request : &reply) +=
		    count * op->operands[i].width * sizeof(float);
	}
	if (keys == 0 && !everywhere)
		return 0;
	if (ps_op_add_part(op, head) < 0)
		return ps_fail_memory(err);
	part = &op->parts[op->part_count - 1];
	part->starts = starts;
	part->size = PS_MAX(PART_OVERHEAD + request, part->size + reply);
	if (part->size > LARGEST_PART)
		return ps_fail(err,
		               "one step has over %d MiB for one range; take smaller steps, or "
		               "give the cluster more --ranges",
		               LARGEST_PART >> 20);
	return 0;
}

int
ps_op_split(struct ps_op *op, unsigned range_bits, bool everywhere, struct ps_error *err)
{
	uint32_t ranges = UINT32_C(1) << range_bits, first = everywhere ? 0 : ranges,
	         end = ranges - first;
	size_t operands = op->pushes + op->pulls;

	for (const struct ps_operand *o = op->operands; o < op->operands + operands; o++) {
		if (o->count == 0)
			continue;
		first = PS_MIN(first, ps_range_of(o->positions[0], range_bits));
		end = PS_MAX(end, ps_range_of(o->positions[o->count - 1], range_bits) + 1);
	}
	if (first >= end)
		return 0;
	if (PS_RESERVE(op->splits, op->split_capacity, (end - first + 1) * operands + 1) < 0)
		return ps_fail_memory(err);
	for (size_t i = 0; i < operands; i++)
		find_starts(&op->operands[i], first, end - first + 1, range_bits, op->splits + i,
		            operands);
	op->args.first_range = first;
	for (uint32_t range = first; range < end; range++)
		if (add_range(op, range, op->splits + (range - first) * operands, everywhere, err) <
		    0)
			return -1;
	return 0;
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
static inline struct ps_operand
share_of(const struct ps_op_part *part, size_t operand)
{
	const struct ps_op *op = part->op;
	size_t first = part->starts[operand];
	struct ps_operand share = op->operands[operand];

	share.count = part->starts[op->pushes + op->pulls + operand] - first;
	if (share.count > 0) {
		share.positions += first;
		share.values = share.values ? share.values + first * share.width : NULL;
	}
	return share;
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

/* Field by field: copying a struct that has just been built so would stall. */
static inline void
set_slice(struct ps_slice *slice, const struct ps_op_part *part, size_t operand)
{
	struct ps_operand share = share_of(part, operand);
	bool push = operand < part->op->pushes;

	if (push && (part->head.omits_push ||
	             (part->head.omits_early && share.table == part->op->early_table)))
		share.count = 0;
	if (share.count == 0 || (share.as_pulled && !part->with_keys))
		share.positions = NULL;
	slice->table = share.table;
	slice->count = (uint32_t)share.count;
	slice->width = push ? share.width : 0;
	slice->positions = share.positions;
	slice->values = push ? share.values : NULL;
	slice->hints = NULL;
	slice->destination = push ? NULL : share.values;
}

struct ps_slice
ps_op_part_slice(const struct ps_op_part *part, size_t operand)
{
	struct ps_slice slice;

	set_slice(&slice, part, operand);
	return slice;
}

static size_t
put_slices(const struct ps_op_part *part, size_t first, size_t end, bool by_reference,
           struct ps_buffer *out)
{
	struct ps_slices slices;

	slices.count = 0;
	for (size_t i = first; i < end; i++) {
		set_slice(&slices.items[slices.count], part, i);
		slices.count += slices.items[slices.count].count > 0;
	}
	(by_reference ? ps_slices_put_references : ps_slices_put)(out, &slices);
	return ps_slices_size(&slices);
}

size_t
ps_op_part_put(const struct ps_op_part *part, bool by_reference, struct ps_buffer *out)
{
	const struct ps_op *op = part->op;
	size_t size = out->size;

	ps_part_head_put(out, op->args.type, &part->head);
	size = out->size - size;
	size += put_slices(part, 0, op->pushes, by_reference, out);
	return size + put_slices(part, op->pushes, op->pushes + op->pulls, by_reference, out);
}

size_t
ps_op_part_keyless(const struct ps_op_part *part)
{
	size_t count = 0;

	for (size_t i = 0; i < part->op->pushes; i++) {
		struct ps_slice slice;

		set_slice(&slice, part, i);

		count += slice.positions ? 0 : slice.count;
	}
	return count;
}

int
ps_op_part_take(const struct ps_op_part *part, bool by_reference, struct ps_bytes payload)
{
	struct ps_op *op = part->op;

	if (op->take)
		return op->take(op, part->head.range, payload);
	for (size_t i = op->pushes; i < op->pushes + op->pulls; i++) {
		struct ps_operand share = share_of(part, i);
		size_t size = share.count * share.width * sizeof(float);
		const void *rows;

		if (by_reference && share.values)
			continue;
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
