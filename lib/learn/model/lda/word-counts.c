#include "learn/model/lda/word-counts.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/util.h"
#include "client/kv/tables.h"

#define MAX_COUNT 255 /* so that sums of products stay exact */

/* A listed word of one document. */
struct occurrence {
	size_t word;
	double count;
};

struct counter {
	struct ps_trainer *trainer;
	int table;
	struct ps_buffer keys, values; /* to push */

	struct ps_corpus_size own;

	struct ps_cooccurrence *cooccurrence;
	struct ps_map listed; /* from a position to 1 + its place in the list */
	struct occurrence *document;
};

/* Open a new table of sums, and visit this worker's rows. */
static int
scan(struct counter *c, const char *table, size_t width, ps_row_visitor *visit,
     struct ps_error *err)
{
	struct ps_trainer *t = c->trainer;
	const struct ps_job_info *job = ps_job_info(t->client);
	struct ps_scan_options options = { job->part, job->parts, .visit = visit, .context = c };
	struct ps_table_spec spec;

	if (ps_spec_parse(&spec, table, (uint32_t)width, "add", err) < 0)
		return -1;
	ps_spec_use_doubles(&spec);
	if ((job->leader && ps_table_stage(t->client, &spec, true, err) < 0) ||
	    ps_trainer_barrier(t, err) < 0 ||
	    (c->table = ps_table_open(t->client, table, NULL, err)) < 0)
		return -1;
	return ps_inputs_scan(t->inputs, &options, err);
}

/* Add values to the rows of c->keys. */
static int
push(const struct counter *c, const double *values, struct ps_error *err)
{
	struct ps_client *client = c->trainer->client;

	if (c->keys.failed || c->values.failed)
		return ps_fail_memory(err);
	return ps_wait(client,
	               ps_push_double(client, c->table, (const void *)c->keys.data,
	                              c->keys.size / sizeof(uint64_t), values, err),
	               err);
}

/* The lanes refuse what is no count. */
static double
tokens_at(const struct ps_sparse *rows, size_t row, size_t entry)
{
	return PS_MAX((double)rows->values[entry] * rows->row_meta[row].weight, 0);
}

static int
add_frequencies(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct counter *c = context;

	ps_buffer_clear(&c->keys);
	ps_buffer_clear(&c->values);
	for (size_t row = 0; row < rows->rows; row++) {
		size_t size_before = c->keys.size;

		for (size_t e = rows->starts[row]; e < rows->starts[row + 1]; e++) {
			if (tokens_at(rows, row, e) == 0)
				continue;
			ps_put_u64(&c->keys, rows->keys[e]);
			ps_put_f64(&c->values, 1);
			c->own.entries++;
		}
		c->own.documents += c->keys.size > size_before;
	}
	return push(c, (const void *)c->values.data, err);
}

static int
sum_totals(struct counter *c, struct ps_corpus_size *sum, struct ps_error *err)
{
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;

	ps_put_f64(&mine, c->own.documents);
	ps_put_f64(&mine, c->own.entries);
	if (ps_trainer_gather(c->trainer, &mine, &all, err) < 0)
		return -1;
	for (*sum = (struct ps_corpus_size){ 0 }; !all.failed && all.at < all.size;) {
		struct ps_bytes in = ps_get_blob(&all);

		sum->documents += ps_get_f64(&in);
		sum->entries += ps_get_f64(&in);
	}
	return 0;
}

static void
free_counter(struct counter *c)
{
	ps_buffer_free(&c->keys);
	ps_buffer_free(&c->values);
	ps_map_free(&c->listed);
	free(c->document);
}

int
ps_count_words(struct ps_trainer *t, struct ps_corpus_size *all, struct ps_error *err)
{
	struct counter c = { .trainer = t };
	bool failed = scan(&c, "lda/frequencies", 1, add_frequencies, err) < 0 ||
	              sum_totals(&c, all, err) < 0;

	free_counter(&c);
	return failed ? -1 : c.table;
}

static void
add_multiple(double *sums, double factor, const struct occurrence *first,
             const struct occurrence *end)
{
	for (; first < end; first++)
		sums[first->word] += factor * first->count;
}

static void
add_document(struct counter *c, const struct ps_sparse *rows, size_t row)
{
	const struct ps_cooccurrence *sums = c->cooccurrence;
	struct occurrence *end = c->document;
	uint64_t hash = 0;
	size_t half;

	for (size_t e = rows->starts[row]; e < rows->starts[row + 1]; e++) {
		uint64_t position = ps_position(rows->keys[e]);
		uint64_t place = ps_map_get(&c->listed, position);
		double count = PS_MIN(tokens_at(rows, row, e), MAX_COUNT);

		hash += position * (uint64_t)count;
		if (place)
			*end++ = (struct occurrence){ place - 1, count };
	}
	half = ps_position(hash) >> 63;
	add_multiple(ps_cooccurrence_row(sums, sums->rows, half), 1, c->document, end);
	for (const struct occurrence *o = c->document; o < end; o++)
		if (o->word < sums->rows)
			add_multiple(ps_cooccurrence_row(sums, o->word, half), o->count,
			             c->document, end);
}

static int
add_documents(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct counter *c = context;

	for (size_t row = 0; row < rows->rows; row++)
		add_document(c, rows, row);
	return ps_job_check(c->trainer->client, err);
}

static int
share_list(struct counter *c, const uint64_t *keys, size_t count, struct ps_error *err)
{
	struct ps_bytes all;

	if (ps_job_gather(c->trainer->client, ps_bytes_of(keys, count * sizeof *keys), &all, err) <
	    0)
		return -1;
	while (!all.failed && all.at < all.size)
		for (struct ps_bytes in = ps_get_blob(&all); !in.failed && in.at < in.size;) {
			uint64_t position = ps_position(ps_get_u64(&in));

			if (ps_map_put(&c->listed, position, c->listed.count + 1) < 0)
				return ps_fail_memory(err);
		}
	return 0;
}

static int
sum_products(struct counter *c, size_t most_rows, struct ps_error *err)
{
	struct ps_client *client = c->trainer->client;
	struct ps_cooccurrence *out = c->cooccurrence;
	int64_t ticket;

	out->words = c->listed.count;
	out->rows = PS_MIN(out->words, most_rows);
	out->sums = calloc(2 * (out->rows + 1) * out->words, sizeof *out->sums);
	c->document = calloc(out->words, sizeof *c->document);
	if (!out->sums || !c->document)
		return ps_fail_memory(err);
	for (uint64_t row = 0; row <= out->rows; row++)
		ps_put_u64(&c->keys, row);
	if (scan(c, "lda/cooccurrence", 2 * out->words, add_documents, err) < 0 ||
	    push(c, out->sums, err) < 0 || ps_trainer_barrier(c->trainer, err) < 0)
		return -1;
	if (!ps_job_info(client)->leader)
		return 0;
	ticket = ps_pull_double(client, c->table, (const void *)c->keys.data, out->rows + 1,
	                        out->sums, err);
	return ps_wait(client, ticket, err) < 0 ? -1 : ps_table_drop(client, c->table, err);
}

int
ps_count_cooccurrence(struct ps_trainer *t, const uint64_t *keys, size_t count, size_t most_rows,
                      struct ps_cooccurrence *cooccurrence, struct ps_error *err)
{
	struct counter c = { .trainer = t, .cooccurrence = cooccurrence };
	int status = share_list(&c, keys, count, err);

	*cooccurrence = (struct ps_cooccurrence){ 0 };
	if (status == 0 && c.listed.count > 0)
		status = sum_products(&c, most_rows, err);
	free_counter(&c);
	return status;
}
