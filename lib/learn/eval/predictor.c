/* The public predictor.  The model is only read, and each call works at a desk of its own. */
#include <ps/predict.h>

#include <pthread.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/number.h"
#include "base/util.h"
#include "data/feature/cell.h"
#include "data/lex/numeral.h"
#include "data/lex/str.h"
#include "data/row-reader.h"
#include "io/source.h"
#include "learn/estimate.h"

struct desk {
	struct desk *next;
	struct ps_row_reader reader;
	struct ps_workspace work;
	struct ps_estimator estimator;
	double *numbers;
	size_t capacity;
};

struct ps_predictor {
	struct ps_scorer scorer;
	struct ps_schema schema;
	char (*numerals)[PS_NUMBER_SIZE]; /* the labels of the classes that are numbers */

	pthread_mutex_t lock;
	struct desk *vacant;
};

static int
load(struct ps_predictor *p, const char *path, struct ps_error *err)
{
	const struct ps_model_config *notes = &p->scorer.blueprint.notes;

	if (ps_scorer_load(&p->scorer, path, err) < 0)
		return -1;
	if (ps_schema_decode(&p->schema, notes->schema, err) < 0)
		return ps_fail_at(err, "%s", ps_path_name(path));
	p->numerals = calloc(notes->classes.numbers + 1, sizeof *p->numerals);
	if (!p->numerals)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < notes->classes.numbers; i++)
		ps_format_double(p->numerals[i], notes->classes.labels[i]);
	return 0;
}

int
ps_predictor_open(struct ps_predictor **out, const char *path, struct ps_error *err)
{
	struct ps_predictor *p = calloc(1, sizeof *p);

	*out = NULL;
	if (!p)
		return ps_fail_memory(err);
	pthread_mutex_init(&p->lock, NULL);
	if (load(p, path, err) < 0) {
		ps_predictor_free(p);
		return -1;
	}
	*out = p;
	return 0;
}

void
ps_predictor_free(struct ps_predictor *predictor)
{
	if (!predictor)
		return;
	for (struct desk *desk; (desk = predictor->vacant); free(desk)) {
		predictor->vacant = desk->next;
		ps_row_reader_free(&desk->reader);
		ps_workspace_free(&desk->work);
		ps_estimator_free(&desk->estimator);
		free(desk->numbers);
	}
	pthread_mutex_destroy(&predictor->lock);
	ps_schema_free(&predictor->schema);
	ps_scorer_free(&predictor->scorer);
	free(predictor->numerals);
	free(predictor);
}

const char *
ps_predictor_class(const struct ps_predictor *predictor, size_t index)
{
	const struct ps_classes *classes = &predictor->scorer.blueprint.notes.classes;

	if (index >= classes->count)
		return NULL;
	return index < classes->numbers ? predictor->numerals[index]
	                                : ps_class_label(classes, (uint32_t)index).word;
}

/* The label of a row to predict may be missing. */
static bool
is_label(const void *context, struct ps_str cell)
{
	const struct ps_classes *classes = context;
	struct ps_numeral numeral;
	double number;

	if (ps_read_numeral(cell, PS_DECIMAL_UNKNOWN, &numeral) &&
	    ps_read_double(ps_numeral_text(&numeral), &number))
		return classes->count == 0 ||
		       ps_classes_find(classes, (struct ps_label){ number + 0.0, "" }) >= 0;
	for (uint32_t i = classes->numbers; i < classes->count; i++)
		if (ps_is_word(cell, ps_class_label(classes, i).word))
			return true;
	return ps_cell_is_missing(cell);
}

static struct desk *
take_desk(struct ps_predictor *p)
{
	struct desk *desk;

	pthread_mutex_lock(&p->lock);
	if ((desk = p->vacant))
		p->vacant = desk->next;
	pthread_mutex_unlock(&p->lock);
	if (!desk && (desk = calloc(1, sizeof *desk))) {
		desk->reader.schema = &p->schema;
		desk->reader.is_label = is_label;
		desk->reader.context = &p->scorer.blueprint.notes.classes;
		desk->estimator.scorer = &p->scorer;
	}
	return desk;
}

static void
leave_desk(struct ps_predictor *p, struct desk *desk)
{
	pthread_mutex_lock(&p->lock);
	desk->next = p->vacant;
	p->vacant = desk;
	pthread_mutex_unlock(&p->lock);
}

/* These two fill desk->numbers, and return how many there are. */

static int
estimate(struct desk *desk, const struct ps_block *row, struct ps_error *err)
{
	if (ps_estimate_block(&desk->estimator, row, err) < 0)
		return -1;
	if (PS_RESERVE(desk->numbers, desk->capacity, row->entries) < 0)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < row->entries; i++)
		desk->numbers[i] = (double)ps_estimate_of(&desk->estimator, ps_block_index(row, i));
	return (int)row->entries;
}

static int
score(const struct ps_scorer *scorer, struct desk *desk, const struct ps_block *row,
      struct ps_error *err)
{
	const struct ps_model_config *notes = &scorer->blueprint.notes;

	if (notes->lda.topics && ps_lda_count_tokens(row, 0, &(uint32_t){ 0 }, err) < 0)
		return -1;
	if (ps_scorer_fill(scorer, &desk->work, row, err) < 0 ||
	    ps_workspace_forward(&desk->work, err) < 0)
		return -1;
	if (PS_RESERVE(desk->numbers, desk->capacity, ps_config_outputs(notes)) < 0)
		return ps_fail_memory(err);
	return (int)ps_prediction(notes->loss, desk->work.operands.scores, ps_config_outputs(notes),
	                          desk->numbers);
}

static int
predict(const struct ps_scorer *scorer, struct desk *desk, struct ps_error *err)
{
	const struct ps_block *row = &desk->reader.packed.block;

	if (ps_notes_are_sketch(&scorer->blueprint.notes))
		return estimate(desk, row, err);
	return score(scorer, desk, row, err);
}

int
ps_predict(struct ps_predictor *predictor, const void *row, size_t size, double *prediction,
           size_t room, struct ps_error *err)
{
	struct desk *desk = take_desk(predictor);
	int count;

	if (!desk)
		return ps_fail_memory(err);
	count = ps_row_read(&desk->reader, row, size, err);
	if (count == 0)
		count = predict(&predictor->scorer, desk, err);
	if (count > 0)
		ps_copy(prediction, desk->numbers,
		        PS_MIN((size_t)count, room) * sizeof *prediction);
	leave_desk(predictor, desk);
	return count;
}
