#include "learn/core/workspace.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/lex/str.h"
#include "learn/core/scales.h"
#include "store/rule/rule.h"

enum {
	FEW_CLASSES = 32
};

void
ps_workspace_free(struct ps_workspace *work)
{
	free(work->memory);
	ps_partial_sums_free(&work->sums);
	ps_dense_keys_free(&work->columns);
	ps_dense_keys_free(&work->rows);
	*work = (struct ps_workspace){ 0 };
}

static size_t
score_count(const struct ps_workspace *work)
{
	return (size_t)work->block->rows * ps_model_outputs(&work->model->config);
}

static int
lay_out(struct ps_workspace *work, struct ps_error *err)
{
	size_t tables = work->model->table_count;
	struct ps_bytes scales = work->model->config.scales;
	float limit = work->block->values ? work->model->config.limit : 0;
	float row_limit = work->model->config.row_limit;
	size_t scaled = scales.size || limit > 0 || row_limit > 0
	                    ? (size_t)work->block->entries + work->block->keys
	                    : 0;
	size_t scratch = ps_whole_lines(ps_model_scratch_floats(&work->model->config));
	size_t total = scratch + work->block->rows + 2 * score_count(work) + scaled;
	void *memory;

	for (size_t t = 0; t < tables; t++)
		total += (work->model->shapes[t].rows ? 4 : 2) *
		         ps_whole_lines(ps_workspace_floats(work, t));
	if (ps_reserve_large(&work->memory, &work->capacity, total) < 0)
		return ps_fail_memory(err);
	memory = work->memory;
	work->operands.scratch = ps_carve(&memory, scratch, sizeof(float));
	for (size_t t = 0; t < tables; t++) {
		size_t floats = ps_whole_lines(ps_workspace_floats(work, t));

		work->operands.weights[t] = ps_carve(&memory, floats, sizeof(float));
		work->operands.gradients[t] = ps_carve(&memory, floats, sizeof(float));
		if (work->model->shapes[t].rows)
			work->operands.spare = ps_carve(&memory, 2 * floats, sizeof(float));
	}
	work->targets = ps_carve(&memory, work->block->rows, sizeof(float));
	work->operands.scores = ps_carve(&memory, score_count(work), sizeof(float));
	work->operands.slopes = ps_carve(&memory, score_count(work), sizeof(float));
	if (scaled && ps_scales_apply(scales, limit, work->block, memory))
		work->operands.x.values = memory;
	if (row_limit > 0 &&
	    ps_shrink_long_rows(work->block, row_limit, work->operands.x.values, memory))
		work->operands.x.values = memory;
	return 0;
}

/* Return -1 when memory runs out. */
static int
list_rows(struct ps_workspace *work)
{
	const struct ps_block *block = work->block;
	struct ps_operands *o = &work->operands;

	if (block->shape.width && ps_dense_keys_set(&work->columns, 1, block->shape.width) < 0)
		return -1;
	o->features = block->shape.width ? work->columns.positions : block->positions;
	o->feature_count = block->shape.width ? block->shape.width : block->keys;
	o->fields = block->fields;
	o->dense = &work->rows;
	for (size_t t = 0; t < work->model->table_count; t++) {
		const struct ps_table_shape *shape = &work->model->shapes[t];

		work->positions[t] = shape->by_feature ? o->features : &ps_key_0;
		work->counts[t] = shape->by_feature ? o->feature_count : !shape->is_metadata;
		if (!shape->rows)
			continue;
		if (ps_dense_keys_set(&work->rows, 0, shape->rows) < 0)
			return -1;
		work->positions[t] = work->rows.positions;
		work->counts[t] = shape->rows;
	}
	return 0;
}

int
ps_workspace_prepare(struct ps_workspace *work, const struct ps_model_spec *model,
                     const struct ps_block *block, struct ps_error *err)
{
	work->model = model;
	work->block = block;
	work->operands.config = &model->config;
	work->operands.x = (struct ps_sparse_matrix){
		.rows = block->rows,
		.starts = block->starts,
		.columns = block->wide ? (const void *)block->wide : block->narrow,
		.long_columns = block->wide != NULL,
		.values = block->values,
	};
	if (list_rows(work) < 0)
		return ps_fail_memory(err);
	work->weight = block->weights ? 0 : block->rows;
	for (uint32_t r = 0; block->weights && r < block->rows; r++)
		work->weight += block->weights[r];
	return lay_out(work, err);
}

int
ps_require_label(struct ps_label label, struct ps_error *err)
{
	if (!isnan(label.number) || label.word[0])
		return 0;
	return ps_fail(err,
	               "the row has no label; a column becomes the label with --label, and IDX "
	               "images take --label-file");
}

/* The batch's other unknown labels are named too: together they show what is amiss. */
static int
refuse_class(const struct ps_workspace *work, struct ps_error *err)
{
	const struct ps_classes *classes = &work->model->config.classes;
	char first[PS_CLASS_LIST_SIZE], known[PS_CLASS_LIST_SIZE], all[PS_CLASS_LIST_SIZE];
	struct ps_classes unknown = { 0 };

	for (uint32_t r = work->bad_row; r < work->block->rows; r++) {
		struct ps_label label = ps_block_label(work->block, r);

		if (ps_classes_match(classes, label) < 0 && (!isnan(label.number) || label.word[0]))
			ps_classes_add(&unknown, label);
		if (r == work->bad_row)
			ps_classes_text(&unknown, first);
	}
	ps_error_set(err, PS_ERROR_FAILURE, 0, "label %s is not one of the model's classes (%s)",
	             first, ps_classes_text(classes, known));
	if (unknown.count > 1)
		return ps_fail(err, "%s; the labels that it never saw include %s", err->text,
		               ps_classes_text(&unknown, all));
	return -1;
}

/* The targets of the rows whose label is a number: itself, or its index among a few classes.  The
 * others get NaN. */
PS_KERNEL(match_numbers,
          (const struct ps_classes *classes, const double *restrict labels, size_t rows,
           float *restrict targets),
          (classes, labels, rows, targets))
{
	bool has_classes = classes->count > 0;

	for (size_t r = 0; r < rows; r++)
		targets[r] = has_classes ? NAN : (float)labels[r];
	for (uint32_t k = 0; k < PS_MIN(classes->numbers, FEW_CLASSES); k++) {
		double label = classes->labels[k];

		for (size_t r = 0; r < rows; r++) {
			float other = targets[r];

			targets[r] = labels[r] == label ? (float)k : other;
		}
	}
}

static int
match_labels(struct ps_workspace *work, struct ps_error *err)
{
	const struct ps_classes *classes = &work->model->config.classes;

	match_numbers(classes, work->block->labels, work->block->rows, work->targets);
	if (ps_all_finite(work->targets, work->block->rows))
		return 0;
	for (uint32_t r = 0; r < work->block->rows; r++) {
		struct ps_label label = ps_block_label(work->block, r);
		int index = ps_classes_match(classes, label);

		work->targets[r] = classes->count ? (float)index : (float)label.number;
		if (classes->count ? index >= 0 : !isnan(label.number))
			continue;
		work->bad_row = r;
		if (ps_require_label(label, err) < 0)
			return -1;
		if (classes->count && work->allows_unknown)
			continue;
		if (classes->count)
			return refuse_class(work, err);
		return ps_fail_token(err, "label", ps_str_of(label.word),
		                     "expected a number, for this loss");
	}
	return 0;
}

/* A count's confidence grows as its logarithm (Hu, Koren and Volinsky, 2008).  No label counts as
 * 1, and so does the one word that the model knows. */
static int
find_confidences(struct ps_workspace *work, struct ps_error *err)
{
	for (uint32_t r = 0; r < work->block->rows; r++) {
		struct ps_label label = ps_block_label(work->block, r);
		double count = ps_label_as_count(label);

		work->bad_row = r;
		if (isnan(count) && label.word[0] &&
		    ps_classes_match(&work->model->config.classes, label) < 0)
			return ps_fail_token(err, "label", ps_str_of(label.word),
			                     "expected a count, for ranking loss");
		if (count < 0)
			return ps_fail(err,
			               "label %g: expected a count of 0 or more, for ranking loss",
			               count);
		work->targets[r] = isnan(count) ? 1 : (float)(log1p(count) / M_LN2);
	}
	return 0;
}

int
ps_workspace_set_targets(struct ps_workspace *work, struct ps_error *err)
{
	const struct ps_loss *loss = work->model->config.loss;

	if (ps_loss_is_ranking(loss))
		return find_confidences(work, err);
	if (match_labels(work, err) < 0)
		return -1;
	for (uint32_t r = 0; loss->has_log_link && r < work->block->rows; r++)
		if (work->block->labels[r] < 0) {
			work->bad_row = r;
			return ps_fail(err, "label %g: expected 0 or more, for %s loss",
			               work->block->labels[r], loss->name);
		}
	return 0;
}

int
ps_workspace_check_scores(struct ps_workspace *work, struct ps_error *err)
{
	const struct ps_model_config *config = &work->model->config;
	const float *scores = work->operands.scores;
	size_t at = 0;

	if (ps_all_finite(scores, score_count(work)))
		return 0;
	while (isfinite(scores[at]))
		at++;
	work->bad_row = (uint32_t)(at / ps_model_outputs(config));
	return ps_fail(err, "the model's score for this row is not finite");
}

int
ps_workspace_forward(struct ps_workspace *work, struct ps_error *err)
{
	work->model->config.type->forward(&work->operands);
	return ps_workspace_check_scores(work, err);
}

void
ps_zero_untrained(const struct ps_operands *o, const struct ps_table_spec *spec, size_t stride,
                  float *rows, float *initial)
{
	for (size_t k = 0; k < o->feature_count; k++) {
		ps_initial_weights(spec, o->features[k], initial);
		if (memcmp(rows + k * stride, initial, spec->width * sizeof *initial) == 0)
			memset(rows + k * stride, 0, stride * sizeof *rows);
	}
}
