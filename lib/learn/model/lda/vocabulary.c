#include "learn/model/lda/vocabulary.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/sort.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "learn/model/lda/lda.h"
#include "learn/model/lda/stop-lists.h"
#include "learn/model/lda/topicality.h"

/* The share of the entries on no stop list that the default --min-df may take. */
#define MOST_RARE_ENTRIES 0.5
#define LEAST_KEPT_ENTRIES 0.02 /* the share of all that stop words must leave */

enum {
	USUAL_MIN_DF = 3,
	DOCUMENTS_PER_MIN_DF = 20, /* in a smaller corpus */
	SHOWN_WORDS = 8,
	PUSHED_ROWS = 4096
};

static const char table_name[] = "lda/vocabulary";

enum word_status {
	KEPT,
	COMMON,
	RARE,
	STATUSES
};

struct choice {
	struct ps_trainer *trainer;
	int frequencies, vocabulary; /* tables */
	struct ps_corpus_size all;

	/* Of the words that are on no stop list. */
	struct ps_word_ranking ranking;
	double entries, entries_by_documents[USUAL_MIN_DF];

	/* The limits.  Lists of keys ascend. */
	double min_df, max_df;
	bool finds_stop_words;
	struct ps_buffer stop_words;
	struct ps_buffer counted, named; /* the keys of tables topics and words, from --init */

	/* What they come to. */
	struct ps_buffer kept, common;
	size_t words[STATUSES];
	double kept_entries;
	struct ps_word_ranking commonest; /* of the common */
};

static int
append_keys(void *buffer, const uint64_t *keys, size_t count, const float *rows)
{
	(void)rows;
	ps_put(buffer, keys, count * sizeof *keys);
	return 0;
}

static int
list_keys(const struct ps_trainer *t, int table, struct ps_buffer *keys, struct ps_error *err)
{
	if (ps_scan(t->client, table, 0, UINT64_MAX, append_keys, keys, err) < 0)
		return -1;
	return keys->failed ? ps_fail_memory(err) : 0;
}

static bool
has_key(const struct ps_buffer *keys, uint64_t key)
{
	return ps_find_u64((const void *)keys->data, keys->size / sizeof key, key) != NULL;
}

static int
sort_keys(struct ps_buffer *keys, struct ps_error *err)
{
	uint64_t *scratch = keys->failed ? NULL : malloc(keys->size + 1);

	if (!scratch)
		return ps_fail_memory(err);
	ps_sort_keys((void *)keys->data, scratch, keys->size / sizeof *scratch);
	free(scratch);
	return 0;
}

static int
rank_words(void *context, const uint64_t *keys, size_t count, const double *documents)
{
	struct choice *c = context;

	for (size_t i = 0; i < count; i++) {
		if (has_key(&c->stop_words, keys[i]))
			continue;
		c->entries += documents[i];
		if (documents[i] < USUAL_MIN_DF)
			c->entries_by_documents[(size_t)documents[i]] += documents[i];
		else
			ps_word_ranking_add(&c->ranking, keys[i], documents[i]);
	}
	return 0;
}

static double
default_min_df(const struct choice *c)
{
	double entries = 0;
	int limit = 1;

	while (limit < USUAL_MIN_DF && limit * DOCUMENTS_PER_MIN_DF < c->all.documents &&
	       (entries += c->entries_by_documents[limit]) <= MOST_RARE_ENTRIES * c->entries)
		limit++;
	return limit;
}

/* A model's vocabulary only grows, and its common words stay out unless --max-df is given. */
static int
inherit_words(struct choice *c, bool has_max_df, struct ps_error *err)
{
	const struct ps_trainer *t = c->trainer;

	if (list_keys(t, t->model.tables[PS_LDA_TOPICS], &c->counted, err) < 0)
		return -1;
	if (has_max_df || t->model.table_count <= PS_LDA_WORDS)
		return 0;
	return list_keys(t, t->model.tables[PS_LDA_WORDS], &c->named, err);
}

static int
set_limits(struct choice *c, struct ps_df_limits given, bool is_text, struct ps_error *err)
{
	const struct ps_trainer *t = c->trainer;
	double all = c->all.documents;

	c->finds_stop_words = is_text && isnan(given.max_df) && !t->options->init;
	if (is_text && ps_list_stop_words(t, c->frequencies, c->all, &c->stop_words, err) < 0)
		return -1;
	if (sort_keys(&c->stop_words, err) < 0 ||
	    ps_scan_double(t->client, c->frequencies, 0, UINT64_MAX, rank_words, c, err) < 0)
		return -1;
	/* A share that is a whole number of documents must not miss it by rounding. */
	c->min_df = isnan(given.min_df) ? (is_text ? default_min_df(c) : 1)
	            : given.min_df < 1  ? ceil(given.min_df * all * (1 - DBL_EPSILON))
	                                : ceil(given.min_df);
	c->max_df = isnan(given.max_df) ? all
	            : given.max_df <= 1 ? given.max_df * all * (1 + DBL_EPSILON)
	                                : given.max_df;
	return t->options->init ? inherit_words(c, !isnan(given.max_df), err) : 0;
}

static int
add_untopical(struct choice *c, struct ps_error *err)
{
	struct ps_cooccurrence sums;
	int status = ps_count_cooccurrence(c->trainer, c->ranking.keys,
	                                   c->finds_stop_words ? c->ranking.count : 0,
	                                   PS_JUDGED_WORDS, &sums, err);

	if (status == 0 && c->finds_stop_words) {
		ps_list_untopical(&c->ranking, &sums, c->all.documents, &c->stop_words);
		status = sort_keys(&c->stop_words, err);
	}
	free(sums.sums);
	return status;
}

static enum word_status
judge(const struct choice *c, uint64_t key, double documents)
{
	if (has_key(&c->counted, key))
		return KEPT;
	if (documents > c->max_df || has_key(&c->named, key) ||
	    (c->finds_stop_words && has_key(&c->stop_words, key)))
		return COMMON;
	return documents < c->min_df ? RARE : KEPT;
}

static int
judge_some(void *context, const uint64_t *keys, size_t count, const double *documents)
{
	struct choice *c = context;

	for (size_t i = 0; i < count; i++) {
		enum word_status status = judge(c, keys[i], documents[i]);

		c->words[status]++;
		c->kept_entries += status == KEPT ? documents[i] : 0;
		if (status == COMMON)
			ps_word_ranking_add(&c->commonest, keys[i], documents[i]);
		if (status != RARE)
			ps_put_u64(status == KEPT ? &c->kept : &c->common, keys[i]);
	}
	return 0;
}

static int
judge_all(struct choice *c, struct ps_error *err)
{
	ps_buffer_clear(&c->kept);
	ps_buffer_clear(&c->common);
	memset(c->words, 0, sizeof c->words);
	c->kept_entries = 0;
	c->commonest.count = 0;
	if (ps_scan_double(c->trainer->client, c->frequencies, 0, UINT64_MAX, judge_some, c, err) <
	    0)
		return -1;
	return c->kept.failed || c->common.failed ? ps_fail_memory(err) : 0;
}

/* The commonest of the words that are left out. */
struct examples {
	size_t count, found;
	const uint64_t *keys;
	struct ps_shown names[SHOWN_WORDS];
};

static int
find_names(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct examples *x = context;

	(void)err;
	for (size_t e = 0; e < rows->meta_count; e++)
		for (size_t i = 0; i < x->count; i++)
			if (rows->keys[e] == x->keys[i] && !x->names[i].text[0]) {
				x->names[i] =
				    ps_show(ps_str_of(ps_sparse_string(rows, rows->meta[e].name)));
				x->found++;
			}
	return x->found >= x->count || rows->meta_count == 0;
}

/* A word that this worker's part does not name is shown by its number. */
static int
put_examples(const struct choice *c, struct ps_buffer *line, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(c->trainer->client);
	const struct ps_schema *schema = ps_inputs_schema(c->trainer->inputs);
	struct examples x = { PS_MIN(c->commonest.count, SHOWN_WORDS), .keys = c->commonest.keys };
	struct ps_scan_options scan = { job->part, job->parts, .wants = PS_WANT_NAMES,
		                        .visit = find_names, .context = &x };

	if (x.count > 0 && ps_inputs_scan(c->trainer->inputs, &scan, err) < 0)
		return -1;
	for (size_t i = 0; i < x.count; i++) {
		const struct ps_column *column = ps_schema_find(schema, x.keys[i]);

		ps_put_printf(line, i ? ", " : " (");
		if (column || x.names[i].text[0])
			ps_put_printf(line, "%s",
			              column ? ps_show(ps_str_of(column->name)).text
			                     : x.names[i].text);
		else
			ps_put_printf(line, "%" PRIu64, x.keys[i]);
	}
	ps_put_printf(line, x.count == 0 ? "" : x.count < c->words[COMMON] ? ", ...)" : ")");
	return 0;
}

static void
tell(const struct ps_trainer *t, const char *text)
{
	if (t->hooks->remark)
		t->hooks->remark(t->hooks->context, text);
}

static int
describe(const struct choice *c, struct ps_error *err)
{
	size_t left_out = c->words[COMMON] + c->words[RARE];
	struct ps_buffer line = { 0 };
	int status;

	if (left_out + c->words[KEPT] == 0)
		return 0;
	ps_put_printf(&line, "left out %zu of %zu words", left_out, left_out + c->words[KEPT]);
	if (c->words[COMMON] > 0)
		ps_put_printf(&line, ": %zu common", c->words[COMMON]);
	status = put_examples(c, &line, err);
	if (c->words[RARE] > 0)
		ps_put_printf(&line, "%s %zu in fewer than %.0f documents",
		              c->words[COMMON] ? " and" : ":", c->words[RARE], c->min_df);
	if (status == 0 && c->words[KEPT] == 0)
		status = ps_fail(err, "%s: %s, so none remains; lower --min-df or raise --max-df",
		                 ps_inputs_name(c->trainer->inputs), ps_buffer_text(&line));
	if (status == 0)
		tell(c->trainer, ps_buffer_text(&line));
	ps_buffer_free(&line);
	return status;
}

/* Give each key a row, which starts with 1. */
static int
mark_keys(const struct ps_trainer *t, int table, size_t width, const struct ps_buffer *keys,
          struct ps_error *err)
{
	const uint64_t *first = (const void *)keys->data;
	float *rows = calloc(PUSHED_ROWS * width, sizeof *rows);
	int status = rows ? 0 : ps_fail_memory(err);

	for (size_t i = 0; rows && i < PUSHED_ROWS; i++)
		rows[i * width] = 1;
	for (size_t at = 0, count = keys->size / sizeof *first; status == 0 && at < count;
	     at += PUSHED_ROWS)
		status = ps_wait(t->client,
		                 ps_push(t->client, table, first + at,
		                         PS_MIN(count - at, PUSHED_ROWS), rows, err),
		                 err);
	free(rows);
	return status;
}

/* The model lists its common words too, so that --init can keep them out. */
static int
store(const struct choice *c, struct ps_error *err)
{
	const struct ps_trainer *t = c->trainer;

	if (mark_keys(t, c->vocabulary, 1, &c->kept, err) < 0)
		return -1;
	if (t->model.table_count <= PS_LDA_WORDS)
		return 0;
	return mark_keys(t, t->model.tables[PS_LDA_WORDS], PS_WORD_FLOATS, &c->common, err);
}

static int
decide(struct choice *c, struct ps_error *err)
{
	const struct ps_trainer *t = c->trainer;

	if (judge_all(c, err) < 0)
		return -1;
	if (c->finds_stop_words && c->words[COMMON] > 0 &&
	    (c->words[KEPT] < ps_lda_of(&t->model.config)->topics ||
	     c->kept_entries < LEAST_KEPT_ENTRIES * c->all.entries)) {
		tell(t, "the common words are kept, since little else is there");
		c->finds_stop_words = false;
		if (judge_all(c, err) < 0)
			return -1;
	}
	if (describe(c, err) < 0 || store(c, err) < 0)
		return -1;
	return ps_table_drop(t->client, c->frequencies, err);
}

/* Any other input is taken to be prepared already. */
static bool
is_raw_text(const struct ps_trainer *t)
{
	const struct ps_schema *schema = ps_inputs_schema(t->inputs);

	return t->model.config.schema.size > 0 && (schema->format->family == PS_FAMILY_DOCUMENT ||
	                                           ps_schema_find_kind(schema, PS_WORDS));
}

int
ps_lda_choose_vocabulary(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_df_limits given = ps_lda_df_limits(t->options);
	bool is_text = is_raw_text(t), leads = ps_job_info(t->client)->leader, failed;
	struct choice c = { .trainer = t };

	/* Even if it stays empty, it must replace an earlier job's. */
	if (leads && (c.vocabulary = ps_stage_work_table(t->client, table_name, 1, "set", err)) < 0)
		return -1;
	if ((isnan(given.min_df) ? !is_text : given.min_df == 0 || given.min_df == 1) &&
	    (isnan(given.max_df) ? !is_text : given.max_df == 1))
		return 0;
	ps_inputs_unfollow(t->inputs);
	ps_inputs_ignore_labels(t->inputs);
	failed = (c.frequencies = ps_count_words(t, &c.all, err)) < 0 ||
	         (leads && set_limits(&c, given, is_text, err) < 0) || add_untopical(&c, err) < 0 ||
	         (leads && decide(&c, err) < 0);
	ps_buffer_free(&c.stop_words);
	ps_buffer_free(&c.counted);
	ps_buffer_free(&c.named);
	ps_buffer_free(&c.kept);
	ps_buffer_free(&c.common);
	return failed ? -1 : 0;
}

int
ps_lda_load_vocabulary(struct ps_trainer *t, struct ps_error *err)
{
	int table = ps_table_find(t->client, table_name, err);

	if (table < 0)
		return -1;
	if (!(t->own = calloc(1, sizeof(struct ps_buffer))))
		return ps_fail_memory(err);
	return table ? list_keys(t, table, t->own, err) : 0; /* an old checkpoint has none */
}

void
ps_lda_free_vocabulary(struct ps_trainer *t)
{
	if (t->own)
		ps_buffer_free(t->own);
	free(t->own);
	t->own = NULL;
}
