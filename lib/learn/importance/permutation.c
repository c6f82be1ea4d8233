/*
 * The rows and their donors make one block, whose weights are fetched once.  A variant is a row
 * with one column from its donor, and is put together from that block's entries.  For an additive
 * model it has only what changes: the donor's entries, and the row's own negated.
 */
#include "learn/importance/permutation.h"

#include <stdlib.h>

#include "base/util.h"
#include "data/record/localize.h"

enum {
	VARIANT_ENTRIES = 8 /* for each of the block's, before they are scored */
};

struct variant {
	uint32_t pair, column;
};

/* Entries of the block. */
struct range {
	uint32_t first, end;
};

struct ps_permuter {
	const struct ps_evaluation *evaluation;
	const struct ps_sample *sample;
	const struct ps_model_config *config;
	bool is_additive;
	uint32_t width; /* of a row's scores */

	const struct ps_row_pair *pairs;
	uint32_t count;
	struct ps_sparse rows;    /* the pairs' rows, an empty one, and then the donors */
	struct ps_buffer columns; /* a uint16_t for each of their entries */
	struct ps_block_buffer packed;
	struct ps_buffer scratch, row_losses;
	struct ps_workspace work;

	struct ps_buffer variants, starts, indices, values, fields, scores;
	struct ps_permuted_losses losses;
};

struct ps_permuter *
ps_permuter_new(const struct ps_evaluation *e, const struct ps_sample *sample)
{
	struct ps_permuter *p = calloc(1, sizeof *p);

	if (!p || !(p->losses.increases = calloc(sample->column_count + 1, sizeof(double)))) {
		free(p);
		return NULL;
	}
	p->evaluation = e;
	p->sample = sample;
	p->config = &e->scorer.model.config;
	p->is_additive = p->config->type->traits & PS_IS_ADDITIVE;
	p->width = ps_config_outputs(p->config);
	return p;
}

void
ps_permuter_free(struct ps_permuter *p)
{
	if (!p)
		return;
	struct ps_buffer *buffers[] = { &p->columns,  &p->packed.bytes, &p->scratch, &p->row_losses,
		                        &p->variants, &p->starts,       &p->indices, &p->values,
		                        &p->fields,   &p->scores };

	for (size_t i = 0; i < PS_COUNT(buffers); i++)
		ps_buffer_free(buffers[i]);
	ps_sparse_free(&p->rows);
	ps_workspace_free(&p->work);
	free(p->losses.increases);
	free(p);
}

static void
add_entry(struct ps_permuter *p, struct ps_sampled_entry entry)
{
	size_t at = p->columns.size / sizeof entry.column;

	p->rows.keys[at] = entry.key;
	p->rows.values[at] = entry.value;
	p->rows.meta[at] = (struct ps_entry_meta){ .field = entry.field };
	ps_put_u16(&p->columns, entry.column);
}

/* The text of a row's category, or NULL if that is missing. */
static const char *
category_of(const struct ps_sample *s, const struct ps_sampled_row *row, uint32_t column)
{
	for (uint32_t i = row->first; i < row->first + row->count; i++)
		if (s->entries[i].column == column)
			return ps_sample_name(s, s->entries[i].key);
	return NULL;
}

/* The first place of a field among a cross's members, or else PS_MAX_CROSSED. */
static uint32_t
place_in(const struct ps_column *cross, uint32_t field)
{
	for (uint32_t i = 0; i < cross->member_count; i++)
		if (cross->members[i] == field)
			return i;
	return PS_MAX_CROSSED;
}

/* The entry that a cross has, if any, once this member is the donor's. */
static void
add_cross(struct ps_permuter *p, struct ps_row_pair pair, uint32_t field, uint32_t member)
{
	const struct ps_column *cross = &p->sample->schema->columns[field];
	uint64_t key = cross->key;

	for (uint32_t i = 0; i < cross->member_count; i++) {
		const char *text =
		    category_of(p->sample, cross->members[i] == member ? pair.donor : pair.row,
		                cross->members[i]);

		if (!text)
			return;
		key = ps_hash(text, strlen(text), key);
	}
	add_entry(p, (struct ps_sampled_entry){ key, 1, (uint16_t)field, (uint16_t)member });
}

static void
add_crosses(struct ps_permuter *p, struct ps_row_pair pair)
{
	const struct ps_sample *s = p->sample;

	for (size_t c = 0; c < s->cross_count; c++) {
		const struct ps_column *cross = &s->schema->columns[s->crosses[c]];

		for (uint32_t i = 0; i < cross->member_count; i++)
			if (place_in(cross, cross->members[i]) == i) /* it may be there twice */
				add_cross(p, pair, s->crosses[c], cross->members[i]);
	}
}

/* A donor, for which `pair` is not NULL, is followed by the crosses that it gives its row. */
static int
add_row(struct ps_permuter *p, const struct ps_sampled_row *row, const struct ps_row_pair *pair,
        struct ps_error *err)
{
	if (ps_sparse_reserve(&p->rows, 1, row->count + PS_MAX_CROSSED * p->sample->cross_count,
	                      err) < 0)
		return -1;
	for (uint32_t i = row->first; i < row->first + row->count; i++)
		add_entry(p, p->sample->entries[i]);
	if (pair)
		add_crosses(p, *pair);
	if (p->columns.failed)
		return ps_fail_memory(err);
	ps_sparse_end_row(&p->rows, 0, p->columns.size / sizeof(uint16_t) - p->rows.entries);
	ps_sparse_end_meta(&p->rows);
	return 0;
}

static int
make_block(struct ps_permuter *p, struct ps_error *err)
{
	ps_sparse_clear(&p->rows);
	ps_buffer_clear(&p->columns);
	for (uint32_t i = 0; i < p->count; i++)
		if (add_row(p, p->pairs[i].row, NULL, err) < 0)
			return -1;
	if (add_row(p, &(struct ps_sampled_row){ 0 }, NULL, err) < 0)
		return -1;
	for (uint32_t i = 0; i < p->count; i++)
		if (add_row(p, p->pairs[i].donor, &p->pairs[i], err) < 0)
			return -1;
	if (ps_localize_block(&p->packed, &p->rows, &p->scratch, err) < 0)
		return -1;
	return ps_scorer_fetch(&p->evaluation->scorer, &p->work, &p->packed.block, err);
}

static int
find_loss(const struct ps_permuter *p, uint32_t pair, const float *scores, double *loss,
          struct ps_error *err)
{
	const struct ps_sampled_row *row = p->pairs[pair].row;
	float slopes[PS_MAX_CLASSES];

	*loss = row->weight * p->config->loss->derive(scores, p->width, row->target, slopes);
	if (isfinite(*loss))
		return 0;
	ps_error_set(err, PS_ERROR_FAILURE, 0, "the model's score for this row is not finite");
	return ps_inputs_fail_at(p->evaluation->inputs, &row->origin, err);
}

static int
score_rows(struct ps_permuter *p, struct ps_error *err)
{
	double *losses = ps_buffer_resize(&p->row_losses, p->count, sizeof *losses);
	struct ps_operands o = p->work.operands;

	if (!losses)
		return ps_fail_memory(err);
	o.x.rows = p->count + 1;
	p->config->type->forward(&o);
	for (uint32_t i = 0; i < p->count; i++) {
		if (find_loss(p, i, o.scores + (size_t)i * p->width, &losses[i], err) < 0)
			return -1;
		p->losses.weight += p->pairs[i].row->weight;
		p->losses.loss += losses[i];
	}
	return 0;
}

static void
clear_variants(struct ps_permuter *p)
{
	p->variants.size = p->starts.size = p->indices.size = p->values.size = p->fields.size = 0;
	ps_put_u32(&p->starts, 0);
}

static int
score_variants(struct ps_permuter *p, struct ps_error *err)
{
	const struct variant *variants = (void *)p->variants.data;
	const float *own = p->work.operands.scores, *empty = own + (size_t)p->count * p->width;
	uint32_t count = (uint32_t)(p->variants.size / sizeof *variants);
	struct ps_operands o = p->work.operands;

	o.x = (struct ps_sparse_matrix){ count, (void *)p->starts.data, p->indices.data, true,
		                         .values = (void *)p->values.data };
	o.fields = (void *)p->fields.data;
	o.scores = ps_buffer_resize(&p->scores, count + 1, p->width * sizeof *o.scores);
	if (!o.scores || p->variants.failed || p->starts.failed || p->indices.failed ||
	    p->values.failed || p->fields.failed)
		return ps_fail_memory(err);
	p->config->type->forward(&o);
	for (uint32_t i = 0; i < count; i++) {
		float *scores = o.scores + (size_t)i * p->width;
		uint32_t pair = variants[i].pair;
		double loss;

		for (size_t k = 0; p->is_additive && k < p->width; k++)
			scores[k] = (scores[k] - empty[k]) + own[(size_t)pair * p->width + k];
		if (find_loss(p, pair, scores, &loss, err) < 0)
			return -1;
		p->losses.increases[variants[i].column] +=
		    loss - ((double *)p->row_losses.data)[pair];
	}
	clear_variants(p);
	return 0;
}

/* The workspace's values are the scaled ones. */
static void
put_entries(struct ps_permuter *p, struct range range, float sign)
{
	const struct ps_sparse_matrix x = p->work.operands.x;
	const struct ps_entry_meta *meta = p->rows.meta;
	size_t count = range.end - range.first;
	uint32_t *indices = ps_put_space(&p->indices, count * sizeof *indices);
	float *values = ps_put_space(&p->values, count * sizeof *values);
	uint16_t *fields = ps_put_space(&p->fields, count * sizeof *fields);

	for (uint32_t i = range.first; indices && values && fields && i < range.end; i++) {
		*indices++ = (uint32_t)ps_entry_column(&x, i);
		*values++ = x.values ? sign * x.values[i] : sign;
		*fields++ = (uint16_t)meta[i].field;
	}
}

static void
put_own(struct ps_permuter *p, struct range range, bool is_replaced)
{
	if (is_replaced == p->is_additive)
		put_entries(p, range, is_replaced ? -1 : 1);
}

static uint32_t
column_at(const struct ps_permuter *p, uint32_t entry, uint32_t end)
{
	return entry < end ? ((const uint16_t *)p->columns.data)[entry] : PS_NO_COLUMN;
}

/* A pair's entries.  The row's crosses, if the table has any, come last. */
struct layout {
	struct range row, crosses, donor, new_crosses;
};

static struct layout
layout_of(const struct ps_permuter *p, uint32_t pair)
{
	const uint32_t *own = p->rows.starts + pair, *donor = own + p->count + 1;
	uint32_t crosses = own[1], new_crosses = donor[0] + p->pairs[pair].donor->count;

	while (p->sample->cross_count && crosses > own[0] &&
	       column_at(p, crosses - 1, own[1]) == PS_NO_COLUMN)
		crosses--;
	return (struct layout){ { own[0], crosses },
		                { crosses, own[1] },
		                { donor[0], new_crosses },
		                { new_crosses, donor[1] } };
}

static void
put_variant(struct ps_permuter *p, const struct layout *l, struct variant variant, struct range own,
            struct range given)
{
	const struct ps_column *fields = p->sample->schema->columns;

	put_own(p, (struct range){ l->row.first, own.first }, false);
	put_own(p, own, true);
	put_entries(p, given, 1);
	put_own(p, (struct range){ own.end, l->row.end }, false);
	for (uint32_t i = l->crosses.first; i < l->crosses.end; i++)
		put_own(p, (struct range){ i, i + 1 },
		        place_in(&fields[p->rows.meta[i].field], variant.column) < PS_MAX_CROSSED);
	for (uint32_t i = l->new_crosses.first; i < l->new_crosses.end; i++)
		if (column_at(p, i, l->new_crosses.end) == variant.column)
			put_entries(p, (struct range){ i, i + 1 }, 1);
	ps_put(&p->variants, &variant, sizeof variant);
	ps_put_u32(&p->starts, (uint32_t)(p->indices.size / sizeof(uint32_t)));
}

/* The column's entries from `first` on. */
static struct range
range_of(const struct ps_permuter *p, uint32_t column, uint32_t first, uint32_t end)
{
	struct range range = { first, first };

	while (column_at(p, range.end, end) == column)
		range.end++;
	return range;
}

static bool
are_equal(const struct ps_sparse *rows, struct range a, struct range b)
{
	if (a.end - a.first != b.end - b.first)
		return false;
	for (; a.first < a.end; a.first++, b.first++)
		if (rows->keys[a.first] != rows->keys[b.first] ||
		    rows->values[a.first] != rows->values[b.first])
			return false;
	return true;
}

/* Only the columns in which the two differ can change the loss. */
static int
vary_row(struct ps_permuter *p, uint32_t pair, struct ps_error *err)
{
	const struct layout l = layout_of(p, pair);
	struct range own = { .end = l.row.first }, given = { .end = l.donor.first };

	for (;;) {
		uint32_t column =
		    PS_MIN(column_at(p, own.end, l.row.end), column_at(p, given.end, l.donor.end));

		if (column == PS_NO_COLUMN)
			return 0;
		own = range_of(p, column, own.end, l.row.end);
		given = range_of(p, column, given.end, l.donor.end);
		if (!are_equal(&p->rows, own, given))
			put_variant(p, &l, (struct variant){ pair, column }, own, given);
		if (p->indices.size / sizeof(uint32_t) > VARIANT_ENTRIES * p->rows.entries &&
		    score_variants(p, err) < 0)
			return -1;
	}
}

const struct ps_permuted_losses *
ps_permute(struct ps_permuter *p, const struct ps_row_pair *pairs, uint32_t count,
           struct ps_error *err)
{
	p->pairs = pairs;
	p->count = count;
	p->losses.weight = p->losses.loss = 0;
	memset(p->losses.increases, 0, p->sample->column_count * sizeof(double));
	clear_variants(p);
	if (make_block(p, err) < 0 || score_rows(p, err) < 0)
		return NULL;
	for (uint32_t pair = 0; pair < count; pair++)
		if (vary_row(p, pair, err) < 0)
			return NULL;
	return score_variants(p, err) < 0 ? NULL : &p->losses;
}
