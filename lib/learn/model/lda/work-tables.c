#include "learn/model/lda/work-tables.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "learn/model/lda/likelihood.h"
#include "store/rule/topic-pages.h"

#define TOTALS_HEAD (sizeof(struct ps_lane_totals) / sizeof(float))

static const char pages_name[] = "lda/pages", rows_name[] = "lda/rows", lanes_name[] = "lda/lanes";

/* They ascend, and are spread over the shards. */
static uint64_t
lane_position(uint32_t lane, uint32_t lanes)
{
	return UINT64_MAX / ((uint64_t)lanes + 1) * lane;
}

static size_t
row_floats(const struct ps_lda_tables *w)
{
	return TOTALS_HEAD + w->topics;
}

static const struct ps_lane_totals *
totals_of(const struct ps_lda_tables *w, uint32_t lane)
{
	return (const struct ps_lane_totals *)(w->pulled + lane * row_floats(w));
}

int
ps_lda_tables_open(struct ps_lda_tables *w, const struct ps_trainer *t, uint32_t lane,
                   struct ps_error *err)
{
	uint32_t lanes = ps_job_info(t->client)->lanes;

	w->lane = lane;
	w->lane_count = lanes;
	w->topics = ps_lda_of(&t->model.config)->topics;
	w->positions = calloc((size_t)lanes + 1, sizeof *w->positions);
	w->pulled = calloc((size_t)lanes + 1, row_floats(w) * sizeof(float));
	w->own = calloc(1, sizeof *w->own + w->topics * sizeof(float));
	if (!w->positions || !w->pulled || !w->own)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i <= lanes; i++)
		w->positions[i] = lane_position(i, lanes);
	if ((w->pages = ps_table_open(t->client, pages_name, NULL, err)) < 0 ||
	    (w->rows = ps_table_open(t->client, rows_name, NULL, err)) < 0)
		return -1;
	w->lanes = ps_table_open(t->client, lanes_name, NULL, err);
	return w->lanes < 0 ? -1 : 0;
}

void
ps_lda_tables_free(struct ps_lda_tables *w)
{
	free(w->positions);
	free(w->pulled);
	free(w->own);
}

bool
ps_lda_tables_are_counted(const struct ps_lda_tables *w)
{
	for (uint32_t lane = 0; lane < w->lane_count; lane++)
		if (totals_of(w, lane)->is_counted == 0)
			return false;
	return true;
}

double
ps_lda_tables_tokens(const struct ps_lda_tables *w)
{
	double tokens = 0;

	for (uint32_t lane = 0; lane < w->lane_count; lane++)
		tokens += totals_of(w, lane)->tokens;
	return tokens;
}

void
ps_lda_tables_sum_others(const struct ps_lda_tables *w, double more, float *others)
{
	for (uint32_t k = 0; k < w->topics; k++)
		others[k] = (float)more;
	for (uint32_t lane = 0; lane <= w->lane_count; lane++)
		for (uint32_t k = 0; lane != w->lane && k < w->topics; k++)
			others[k] += totals_of(w, lane)->totals[k];
}

uint32_t
ps_lda_tables_likelihood(const struct ps_lda_tables *w, double *likelihood)
{
	double sum = 0, tokens = ps_lda_tables_tokens(w);
	uint32_t pass = UINT32_MAX;

	for (uint32_t lane = 0; lane < w->lane_count; lane++) {
		const struct ps_lane_totals *row = totals_of(w, lane);

		pass = PS_MIN(pass, (uint32_t)row->pass);
		sum += row->likelihood;
	}
	*likelihood = tokens > 0 ? sum / tokens : 0;
	return tokens > 0 ? pass : 0;
}

/* What a scan of table topics comes to. */
struct sums {
	uint32_t topics;
	double words, likelihood, *totals;
	struct ps_rising beta;
};

static int
add_rows(void *context, const uint64_t *keys, size_t count, const float *states)
{
	struct sums *s = context;

	(void)keys;
	s->words += (double)count;
	for (; count-- > 0; states += s->topics)
		for (uint32_t k = 0, n; k < s->topics; k++) {
			memcpy(&n, &states[k], sizeof n);
			if (n == 0)
				continue;
			s->totals[k] += n;
			s->likelihood += n * ps_rising_share(&s->beta, n);
		}
	return 0;
}

/* Free s->totals in any case. */
static int
sum_topics(const struct ps_trainer *t, struct sums *s, struct ps_error *err)
{
	const struct ps_lda *lda = ps_lda_of(&t->model.config);

	*s = (struct sums){ .topics = lda->topics, .totals = calloc(lda->topics, sizeof(double)) };
	if (!s->totals)
		return ps_fail_memory(err);
	ps_rising_set(&s->beta, lda->beta);
	return ps_scan_states(t->client, t->model.tables[PS_LDA_TOPICS], 0, UINT64_MAX, add_rows, s,
	                      err);
}

/* Set a row: `head` zeros, the totals and, unless there is a head, the number of words. */
static int
push_totals(struct ps_client *client, int table, uint64_t key, size_t head, const struct sums *s,
            struct ps_error *err)
{
	float *row = calloc(head + s->topics + 1, sizeof *row);
	int status;

	if (!row)
		return ps_fail_memory(err);
	for (uint32_t k = 0; k < s->topics; k++)
		row[head + k] = (float)s->totals[k];
	row[head + s->topics] = (float)s->words;
	status = ps_wait(client, ps_push(client, table, &key, 1, row, err), err);
	free(row);
	return status;
}

int
ps_lda_prepare(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_lda *lda = ps_lda_of(&t->model.config);
	uint32_t lanes = ps_job_info(t->client)->lanes;
	uint64_t key = ps_key(lane_position(lanes, lanes));
	struct sums s;
	int table, status;

	if (ps_stage_work_table(t->client, pages_name, PS_PAGE_FLOATS, "pages", err) < 0 ||
	    ps_stage_work_table(t->client, PS_MARKS_TABLE, PS_MARK_FLOATS(lda->topics), "set",
	                        err) < 0 ||
	    ps_stage_work_table(t->client, rows_name, lda->topics, "sparse", err) < 0)
		return -1;
	table = ps_stage_work_table(t->client, lanes_name, TOTALS_HEAD + lda->topics, "set", err);
	if (table < 0 || !t->options->init)
		return table < 0 ? -1 : 0;
	status = sum_topics(t, &s, err);
	if (status == 0)
		status = push_totals(t->client, table, key, TOTALS_HEAD, &s, err);
	free(s.totals);
	return status;
}

/* With --init the words' part covers the earlier tokens too, so this job takes its share. */
static double
words_part(const struct sums *s, double own_tokens)
{
	double sum = s->likelihood, tokens = 0;

	for (uint32_t k = 0; k < s->topics; k++) {
		sum -= ps_log_rising(s->totals[k], s->words * s->beta.prior);
		tokens += s->totals[k];
	}
	return sum * own_tokens / tokens;
}

int
ps_lda_conclude(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err)
{
	struct ps_cursor *total = &summary->total;
	struct sums s;
	int status;

	if (total->weight == 0)
		return ps_fail(err, "%s: no words to learn from", ps_inputs_name(t->inputs));
	status = sum_topics(t, &s, err);
	if (status == 0) {
		total->loss -= words_part(&s, total->weight);
		status = push_totals(t->client, t->model.tables[PS_LDA_TOTALS], 0, 0, &s, err);
	}
	free(s.totals);
	return status;
}
