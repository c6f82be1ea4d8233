/* A network with random weights and random rows, for the tests of devices. */
#ifndef TEST_PROBLEM_H
#define TEST_PROBLEM_H

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "compute/network.h"

enum input {
	BYTES,
	FLOATS,
	SPARSE,
	INPUT_KINDS
};

struct problem {
	struct ps_architecture a;
	struct ps_network_request request;
	float *weights[PS_TENSORS];
	size_t sizes[PS_TENSORS];
	void *owned[24];
	size_t owned_count;
	uint64_t random;
};

static inline void *
own(struct problem *p, size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		abort();
	return p->owned[p->owned_count++] = memory;
}

static inline float
uniform(uint64_t *random, float low, float high)
{
	return low + (high - low) * (float)(ps_random(random) >> 40) * 0x1p-24F;
}

static inline float *
random_floats(struct problem *p, size_t count, float low, float high)
{
	float *values = own(p, count, sizeof *values);

	for (size_t i = 0; i < count; i++)
		values[i] = uniform(&p->random, low, high);
	return values;
}

static inline void
draw_sparse(struct problem *p, struct ps_examples *e)
{
	uint32_t *starts = own(p, e->rows, sizeof *starts), count = 0;
	uint16_t *columns = own(p, (size_t)e->rows * e->inputs, sizeof *columns);

	for (uint32_t r = 0; r < e->rows; starts[++r] = count)
		for (uint32_t c = 0; c < e->inputs; c++)
			if (ps_random(&p->random) % 3 == 0)
				columns[count++] = (uint16_t)c;
	e->sparse = (struct ps_sparse_matrix){
		e->rows, starts, columns, false, random_floats(p, count, -1, 1), NULL
	};
}

/* Of the five fields that the entries have, these three get slots of their own. */
static inline struct ps_embedding
embedding_of(uint32_t factors, uint32_t scores, float decay)
{
	static const uint16_t fields[] = { 0, 2, 3 };

	return (struct ps_embedding){ factors, scores, 0.7F, decay, 3, fields };
}

static inline void
draw_fields(struct problem *p, struct ps_examples *e)
{
	uint16_t *fields = own(p, e->sparse.starts[e->rows], sizeof *fields);

	for (uint32_t i = 0; i < e->sparse.starts[e->rows]; i++)
		fields[i] = (uint16_t)(ps_random(&p->random) % 5);
	e->fields = fields;
}

static inline void
draw_cells(struct problem *p, struct ps_examples *e, enum input input)
{
	uint32_t *order = own(p, e->inputs, sizeof *order);
	float unit = input == BYTES ? 1.0F / 256 : 1;

	for (uint32_t i = 0; i < e->inputs; i++)
		order[i] = e->inputs - 1 - i;
	e->order = order;
	e->scales = random_floats(p, e->inputs, unit / 2, unit);
	e->cell_size = input == BYTES ? 1 : 4;
	e->cells = random_floats(p, (size_t)e->rows * e->inputs, -1, 1); /* any bytes will do */
}

static inline void
draw_problem(struct problem *p, struct ps_architecture a, enum input input, uint32_t rows,
             uint32_t inputs)
{
	struct ps_examples *e = &p->request.examples;
	uint32_t width = a.units[a.depth];
	float *targets;

	a.centre = -0.25F;
	a.scale = 0.5F;
	*p = (struct problem){ .a = a,
		               .request = { { .rows = rows, inputs }, .seed = 5 },
		               .random = 1 };
	p->sizes[PS_BIASES] = ps_bias_offset(&a, a.depth + 1);
	p->sizes[PS_UPPER] = ps_upper_offset(&a, a.depth + 1);
	p->sizes[PS_FIRST] =
	    (size_t)inputs * (a.embedding.factors ? ps_embedding_width(&a.embedding) : a.units[0]);
	for (size_t t = 0; t < PS_TENSORS; t++) {
		float spread = sqrtf(3 / (float)(t == PS_FIRST ? inputs : a.units[0]));

		p->request.weights[t] = p->weights[t] =
		    random_floats(p, p->sizes[t], -spread, spread);
		p->request.results[t] = random_floats(p, p->sizes[t], 7, 8);
	}
	e->targets = targets = random_floats(p, rows, 0, width > 1 ? (float)width : 2);
	for (uint32_t r = 0; a.loss != PS_SQUARED && r < rows; r++)
		targets[r] = floorf(targets[r]);
	e->loss_weights = random_floats(p, rows, 0.5F / (float)rows, 1.5F / (float)rows);
	p->request.losses = random_floats(p, rows, 7, 8);
	if (input == SPARSE)
		draw_sparse(p, e);
	else
		draw_cells(p, e, input);
	if (a.embedding.factors)
		draw_fields(p, e);
}

static inline void
free_problem(struct problem *p)
{
	while (p->owned_count)
		free(p->owned[--p->owned_count]);
}

#endif
