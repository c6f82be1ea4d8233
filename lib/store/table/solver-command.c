/* Running a solver's commands over the rows of a range. */
#include <stdlib.h>

#include "store/rule/rule.h"
#include "store/table/rows.h"

/* One command on one pair of tables. */
struct run {
	const union ps_solver_command *command;
	struct ps_rows *work, *model;
	const struct ps_table_spec *spec; /* of the solver's table */
	uint32_t width;                   /* of the model's */
	union ps_solver_sums *cells;
	size_t cell_count;
	struct ps_buffer positions, states; /* the rows that are to be set */
};

static bool
all_zero(const float *weights, size_t count)
{
	while (count > 0 && weights[count - 1] == 0)
		count--;
	return count == 0;
}

static float *
add_row(struct run *s, uint64_t position, size_t floats)
{
	float *state = ps_put_space(&s->states, floats * sizeof *state);

	ps_put_u64(&s->positions, position);
	return state && !s->positions.failed ? memset(state, 0, floats * sizeof *state) : NULL;
}

static int
import_row(void *context, uint64_t position, float *weights)
{
	struct run *s = context;
	float *state;

	if (all_zero(weights, s->width))
		return 0;
	if (!(state = add_row(s, position, ps_state_width(s->spec))))
		return -1;
	s->spec->rule->solver_ops->import_state(s->spec, weights, state);
	return 0;
}

static int
export_row(void *context, uint64_t position, float *state)
{
	struct run *s = context;
	float *weights = add_row(s, position, s->width);

	if (!weights)
		return -1;
	s->spec->rule->solver_ops->export_weights(s->spec, s->command, state, weights);
	if (all_zero(weights, s->width)) {
		s->positions.size -= sizeof position;
		s->states.size -= s->width * sizeof *weights;
	}
	return 0;
}

static int
measure_row(void *context, uint64_t position, float *state)
{
	struct run *s = context;

	s->spec->rule->solver_ops->measure(
	    s->spec, state, &s->cells[position >> (64 - PS_CELL_BITS) & (s->cell_count - 1)]);
	return 0;
}

static int
advance_row(void *context, uint64_t position, float *state)
{
	struct run *s = context;

	(void)position;
	s->spec->rule->solver_ops->advance(s->spec, s->command, state);
	return 0;
}

static int
copy_rows(struct run *s, struct ps_rows *from, ps_state_visitor *convert, struct ps_rows *to)
{
	int result = ps_rows_visit(from, convert, s);

	if (result == 0 && s->positions.size > 0)
		result =
		    ps_rows_put(to, (const void *)s->positions.data,
		                s->positions.size / sizeof(uint64_t), (const void *)s->states.data);
	ps_buffer_free(&s->positions);
	ps_buffer_free(&s->states);
	return result;
}

static int
run_on_pair(struct run *s)
{
	const struct ps_solver_ops *solver_ops =
	    s->work ? ps_rows_spec(s->work)->rule->solver_ops : NULL;
	double kind = s->command->kind;

	if (!solver_ops || !s->model || ps_rows_spec(s->model)->rule != &ps_rule_add)
		return 0;
	s->spec = ps_rows_spec(s->work);
	s->width = ps_rows_spec(s->model)->width;
	if (s->spec->width != s->width * solver_ops->floats_per_weight ||
	    (solver_ops->floats_per_weight > 1 && s->width != 1))
		return 0;
	if (kind == PS_COMMAND_IMPORT)
		return copy_rows(s, s->model, import_row, s->work);
	if (kind == PS_COMMAND_EXPORT) {
		ps_rows_clear(s->model);
		return copy_rows(s, s->work, export_row, s->model);
	}
	return ps_rows_visit(s->work, kind == PS_COMMAND_MEASURE ? measure_row : advance_row, s);
}

static struct ps_rows *
find_table(double id, ps_rows_finder *find, void *range)
{
	return id >= 1 && id <= UINT32_MAX ? find(range, (uint32_t)id) : NULL;
}

int
ps_solver_command_run(const union ps_solver_command *command, union ps_solver_sums *results,
                      unsigned range_bits, ps_rows_finder *find, void *range)
{
	struct run s = { .command = command,
		         .cell_count = (size_t)1
		                       << (PS_CELL_BITS - PS_MIN(range_bits, PS_CELL_BITS)) };
	int result = 0;

	if (!(s.cells = calloc(s.cell_count, sizeof *s.cells)))
		return -1;
	for (size_t i = 0; i < PS_COMMAND_TABLES && result == 0; i++) {
		s.work = find_table(command->work[i], find, range);
		s.model = find_table(command->model[i], find, range);
		result = run_on_pair(&s);
	}
	ps_solver_sums_reduce(s.cells, s.cell_count);
	*results = s.cells[0];
	free(s.cells);
	return result;
}
