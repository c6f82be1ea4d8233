#include "learn/model/mlp/local-model.h"

#include <stdlib.h>

#include "store/rule/rule.h"
#include "store/table/rows.h"

enum {
	HALVES = 2 /* the fewest ranges that rows can be held in */
};

struct ps_local_model {
	struct ps_arena *arena;
	struct ps_rows *rows[PS_MAX_TABLES][HALVES];
};

struct ps_local_model *
ps_local_model_new(const struct ps_model_spec *model)
{
	struct ps_local_model *local = calloc(1, sizeof *local);
	bool is_whole = local && (local->arena = ps_arena_new());

	for (size_t t = 0; t < model->table_count; t++) {
		struct ps_table_spec spec = { .width = model->shapes[t].width,
			                      .rule = &ps_rule_add };

		for (uint32_t half = 0; is_whole && half < HALVES; half++)
			is_whole =
			    (local->rows[t][half] = ps_rows_new(&spec, half, 1, local->arena));
	}
	if (is_whole)
		return local;
	ps_local_model_free(local);
	return NULL;
}

void
ps_local_model_free(struct ps_local_model *local)
{
	if (!local)
		return;
	for (size_t t = 0; t < PS_MAX_TABLES; t++)
		for (size_t half = 0; half < HALVES && local->rows[t][half]; half++)
			ps_rows_free(local->rows[t][half]);
	if (local->arena)
		ps_arena_free(local->arena);
	free(local);
}

void
ps_local_model_read(const struct ps_local_model *local, const struct ps_workspace *work,
                    size_t table, float *rows)
{
	size_t width = work->model->shapes[table].width;

	for (size_t i = 0; i < work->counts[table]; i++) {
		const uint64_t *position = &work->positions[table][i];
		const struct ps_rows *kept = local->rows[table][*position >> 63];

		if (ps_rows_contain(kept, position, 1))
			ps_rows_pull(kept, position, 1, rows + i * width, NULL);
		else
			memcpy(rows + i * width, work->operands.weights[table] + i * width,
			       width * sizeof *rows);
	}
}

int
ps_local_model_write(struct ps_local_model *local, const struct ps_workspace *work, size_t table,
                     const float *rows)
{
	const uint64_t *positions = work->positions[table];
	size_t width = work->model->shapes[table].width, count = work->counts[table], low = 0;

	while (low < count && positions[low] >> 63 == 0)
		low++;
	if (low > 0 && ps_rows_put(local->rows[table][0], positions, low, rows) < 0)
		return -1;
	if (low == count)
		return 0;
	return ps_rows_put(local->rows[table][1], positions + low, count - low, rows + low * width);
}
