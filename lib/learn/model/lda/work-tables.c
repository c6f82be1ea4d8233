#include "learn/model/lda/work-tables.h"

#include <stdlib.h>

#include "base/util.h"
#include "client/kv/tables.h"
#include "learn/fullbatch/allreduce.h"
#include "learn/model/lda/likelihood.h"
#include "store/rule/topic-pages.h"

#define ACCOUNT_HEAD (sizeof(struct ps_lane_totals) / sizeof(float))

static const char pages_name[] = "lda/pages", rows_name[] = "lda/rows", lanes_name[] = "lda/lanes";

/* They ascend, and are spread over the shards. */
static uint64_t
account_position(uint32_t lane, uint32_t lanes)
{
	return UINT64_MAX / ((uint64_t)lanes + 1) * lane;
}

static size_t
account_floats(const struct ps_lda_tables *b)
{
	return ACCOUNT_HEAD + b->topics;
}

static const struct ps_lane_totals *
account_of(const struct ps_lda_tables *b, uint32_t lane)
{
	return (const struct ps_lane_totals *)(b->accounts + lane * account_floats(b));
}

int
ps_lda_tables_open(struct ps_lda_tables *b, const struct ps_trainer *t, uint32_t lane,
                   struct ps_error *err)
{
	uint32_t lanes = ps_job_info(t->client)->lanes;

	b->lane = lane;
	b->lane_count = lanes;
	b->topics = t->blueprint.notes.lda.topics;
	b->positions = calloc((size_t)lanes + 1, sizeof *b->positions);
	b->accounts = calloc((size_t)lanes + 1, account_floats(b) * sizeof(float));
	b->own = calloc(1, sizeof *b->own + b->topics * sizeof(float));
	if (!b->positions || !b->accounts || !b->own)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i <= lanes; i++)
		b->positions[i] = account_position(i, lanes);
	if ((b->pages = ps_table_open(t->client, pages_name, NULL, err)) < 0 ||
	    (b->rows = ps_table_open(t->client, rows_name, NULL, err)) < 0)
		return -1;
	b->lanes = ps_table_open(t->client, lanes_name, NULL, err);
	return b->lanes < 0 ? -1 : 0;
}

void
ps_lda_tables_free(struct ps_lda_tables *b)
{
	free(b->positions);
	free(b->accounts);
	free(b->own);
}

struct ps_access
ps_lda_tables_push(const struct ps_lda_tables *b)
{
	return (struct ps_access){ .table = b->lanes,
		                   .positions = &b->positions[b->lane],
		                   .count = 1,
		                   .values = (float *)b->own };
}

struct ps_access
ps_lda_tables_pull(const struct ps_lda_tables *b)
{
	return (struct ps_access){ .table = b->lanes,
		                   .positions = b->positions,
		                   .count = (size_t)b->lane_count + 1,
		                   .values = b->accounts };
}

bool
ps_lda_tables_are_counted(const struct ps_lda_tables *b)
{
	for (uint32_t lane = 0; lane < b->lane_count; lane++)
		if (account_of(b, lane)->is_counted == 0)
			return false;
	return true;
}

double
ps_lda_tables_tokens(const struct ps_lda_tables *b)
{
	double tokens = 0;

	for (uint32_t lane = 0; lane < b->lane_count; lane++)
		tokens += account_of(b, lane)->tokens;
	return tokens;
}

void
ps_lda_tables_sum_others(const struct ps_lda_tables *b, double more, float *others)
{
	for (uint32_t k = 0; k < b->topics; k++)
		others[k] = (float)more;
	for (uint32_t lane = 0; lane <= b->lane_count; lane++)
		for (uint32_t k = 0; lane != b->lane && k < b->topics; k++)
			others[k] += account_of(b, lane)->totals[k];
}

uint32_t
ps_lda_tables_likelihood(const struct ps_lda_tables *b, double *likelihood)
{
	double sum = 0, tokens = ps_lda_tables_tokens(b);
	uint32_t pass = UINT32_MAX;

	for (uint32_t lane = 0; lane < b->lane_count; lane++) {
		const struct ps_lane_totals *account = account_of(b, lane);

		pass = PS_MIN(pass, (uint32_t)account->pass);
		sum += account->likelihood;
	}
	*likelihood = tokens > 0 ? sum / tokens : 0;
	return tokens > 0 ? pass : 0;
}

/* What a scan of table topics comes to. */
struct survey {
	uint32_t topics;
	double words, likelihood, *totals;
	struct ps_rising beta;
};

static int
survey_rows(void *context, const uint64_t *keys, size_t count, const float *states)
{
	struct survey *s = context;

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
survey(struct ps_client *client, const struct ps_lda *lda, struct survey *s, struct ps_error *err)
{
	int table = ps_table_open(client, PS_TOPICS_TABLE, NULL, err);

	*s =
	    (struct survey){ .topics = lda->topics, .totals = calloc(lda->topics, sizeof(double)) };
	if (table < 0 || !s->totals)
		return table < 0 ? -1 : ps_fail_memory(err);
	ps_rising_set(&s->beta, lda->beta);
	return ps_scan_states(client, table, 0, UINT64_MAX, survey_rows, s, err);
}

/* Set a row: `head` zeros, the totals and, unless there is a head, the number of words. */
static int
post_totals(struct ps_client *client, int table, uint64_t key, size_t head, const struct survey *s,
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
ps_lda_prepare(struct ps_trainer *t, const struct ps_lda *lda, struct ps_error *err)
{
	uint32_t lanes = ps_job_info(t->client)->lanes;
	uint64_t key = ps_key(account_position(lanes, lanes));
	struct survey s;
	int table, status;

	if (ps_stage_work_table(t->client, pages_name, PS_PAGE_FLOATS, "pages", err) < 0 ||
	    ps_stage_work_table(t->client, PS_MARKS_TABLE, PS_MARK_FLOATS(lda->topics), "set",
	                        err) < 0 ||
	    ps_stage_work_table(t->client, rows_name, lda->topics, "sparse", err) < 0)
		return -1;
	table = ps_stage_work_table(t->client, lanes_name, ACCOUNT_HEAD + lda->topics, "set", err);
	if (table < 0 || !t->options->init)
		return table < 0 ? -1 : 0;
	status = survey(t->client, lda, &s, err);
	if (status == 0)
		status = post_totals(t->client, table, key, ACCOUNT_HEAD, &s, err);
	free(s.totals);
	return status;
}

/* With --init the words' part covers the earlier tokens too, so this job takes its share. */
static double
words_part(const struct survey *s, double own_tokens)
{
	double sum = s->likelihood, tokens = 0;

	for (uint32_t k = 0; k < s->topics; k++) {
		sum -= ps_log_rising(s->totals[k], s->words * s->beta.prior);
		tokens += s->totals[k];
	}
	return sum * own_tokens / tokens;
}

int
ps_lda_conclude(struct ps_trainer *t, struct ps_cursor *total, struct ps_error *err)
{
	struct survey s;
	int status;

	if (total->weight == 0)
		return ps_fail(err, "%s: no words to learn from", ps_inputs_name(t->inputs));
	status = survey(t->client, &t->blueprint.notes.lda, &s, err);
	if (status == 0) {
		total->loss -= words_part(&s, total->weight);
		status = post_totals(t->client, t->blueprint.tables[PS_LDA_TOTALS], 0, 0, &s, err);
	}
	free(s.totals);
	return status;
}
