/*
 * One lane of a topic model.  A step is a slice of the lane's words: it pulls their counts, draws
 * their tokens' topics anew, and pushes those.  Pass 0 only pushes the first topics.  The lanes
 * start a pass at different slices, so that few work on the same words at once.  A lane keeps
 * nothing that it cannot read or pull again.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "learn/model/lda/lda.h"
#include "learn/model/lda/likelihood.h"
#include "learn/model/lda/vocabulary.h"
#include "learn/model/lda/work-tables.h"
#include "learn/step/lane.h"

enum {
	STEP_TOKENS = 1 << 20,
	ROTATING_SLICES = 8, /* the most that a pass is cut into just to keep the lanes apart */
	MEASURE_EVERY = 10   /* passes */
};

enum stage {
	UNSYNCED, /* it has yet to pull its topics */
	SYNCING,  /* that pull is under way */
	SYNCED,
	COUNTING, /* a pull for the number of words is under way */
	COUNTED,
	TO_PULL,
	SENT,
	PULLED,
	TO_PUSH,
	ENDED
};

struct lda_lane {
	struct ps_train_lane lane; /* its cursor's row is the pass's next step */
	uint32_t slices, ranges;
	struct ps_corpus corpus;
	struct ps_sampler sampler;
	struct ps_paging paging;
	struct ps_lda_tables tables;

	enum stage stage;

	struct ps_buffer *rows, joined; /* as pulled, for each range */
	uint64_t *range_starts;
	struct ps_buffer names, totals; /* as pushed */
	double words;                   /* of all lanes */
	bool knows_words, has_counted, count_is_final;

	struct ps_rising alpha, beta;
	double likelihood;    /* of the words swept in this pass */
	uint32_t slices_seen; /* and in how many slices */
	uint32_t pass_shown;
};

static void
close_lane(struct ps_train_lane *lane)
{
	struct lda_lane *l = (void *)lane;

	ps_corpus_free(&l->corpus);
	ps_sampler_free(&l->sampler);
	ps_buffer_free(&l->paging.positions);
	ps_buffer_free(&l->paging.pages);
	ps_lda_tables_free(&l->tables);
	for (uint32_t range = 0; range < l->ranges; range++)
		ps_buffer_free(&l->rows[range]);
	free(l->rows);
	ps_buffer_free(&l->joined);
	free(l->range_starts);
	ps_buffer_free(&l->names);
	ps_buffer_free(&l->totals);
}

static int
list_ranges(struct lda_lane *l, struct ps_error *err)
{
	uint32_t bits = l->paging.range_bits, ranges = UINT32_C(1) << bits;

	l->rows = calloc(ranges, sizeof *l->rows);
	l->range_starts = calloc(ranges, sizeof *l->range_starts);
	if (!l->rows || !l->range_starts)
		return ps_fail_memory(err);
	for (; l->ranges < ranges; l->ranges++)
		l->range_starts[l->ranges] = (uint64_t)l->ranges << (64 - bits);
	return 0;
}

static int
seek(struct ps_train_lane *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct lda_lane *l = (void *)lane;
	struct ps_trainer *t = lane->trainer;
	struct ps_prefetch_options options = { .passes = 1 };

	l->stage = UNSYNCED;
	l->likelihood = l->slices_seen = 0;
	if (l->ranges)
		return 0;
	l->paging.lane = lane->number;
	l->paging.range_bits = ps_job_info(t->client)->range_bits;
	l->corpus.is_named = t->model.table_count > PS_LDA_WORDS;
	l->corpus.vocabulary = t->own;
	ps_rising_set(&l->alpha, ps_lda_of(&t->model.config)->alpha);
	ps_rising_set(&l->beta, ps_lda_of(&t->model.config)->beta);
	if (list_ranges(l, err) < 0 || ps_lda_tables_open(&l->tables, t, lane->number, err) < 0)
		return -1;
	options.wants = l->corpus.is_named ? PS_WANT_NAMES : 0;
	return ps_lane_read(lane, grant, options, err);
}

static uint32_t
count_slices(const struct lda_lane *l)
{
	uint32_t batch = l->lane.trainer->options->batch;
	uint32_t slices = batch ? (l->corpus.documents + batch - 1) / batch
	                        : PS_MAX(PS_MIN(l->tables.lane_count, ROTATING_SLICES),
	                                 (l->corpus.tokens + STEP_TOKENS - 1) / STEP_TOKENS);

	return PS_MAX(slices, 1);
}

static int
add_batch(struct ps_train_lane *lane, const struct ps_batch *batch, struct ps_error *err)
{
	struct ps_corpus *corpus = &((struct lda_lane *)lane)->corpus;

	if (ps_corpus_add(corpus, &batch->block, err) < 0)
		return ps_trainer_fail_at_row(lane->trainer, batch, corpus->bad_row, NULL, err);
	return 0;
}

static int
load(struct lda_lane *l, struct ps_error *err)
{
	const struct ps_lda *lda = ps_lda_of(&l->lane.trainer->model.config);
	int status = ps_lane_load(&l->lane, add_batch, err);

	if (status <= 0)
		return status;
	if (ps_corpus_finish(&l->corpus, err) < 0)
		return -1;
	l->slices = count_slices(l);
	return ps_sampler_open(&l->sampler, lda, &l->corpus,
	                       ps_topic_counts_prefer_dense(&l->corpus, lda->topics), err);
}

static int
send(struct lda_lane *l, struct ps_step_builder *next, enum stage stage, struct ps_error *err)
{
	l->stage = stage;
	return ps_lane_send(&l->lane, next, err);
}

/* The words of the step at the cursor. */
static struct ps_word_slice
current_slice(const struct lda_lane *l)
{
	uint64_t first = (uint64_t)l->lane.number * l->slices / l->tables.lane_count;

	return ps_corpus_slice(&l->corpus, (uint32_t)((first + l->lane.cursor.row) % l->slices),
	                       l->slices);
}

static uint64_t
seed_of(const struct lda_lane *l, uint64_t pass, uint64_t step)
{
	uint64_t seed = ps_position(l->lane.trainer->options->seed) + l->lane.number;

	return ps_position(ps_position(ps_position(seed) + pass) + step);
}

static bool
has_passes_left(const struct lda_lane *l)
{
	return l->lane.cursor.pass <= l->lane.trainer->options->passes;
}

static void
pull_totals(const struct ps_lda_tables *w, struct ps_step_builder *next)
{
	ps_step_add_pull(next, w->lanes, w->positions, (size_t)w->lane_count + 1, w->pulled);
}

static void
add_pages(struct lda_lane *l, ps_step_adder *add, struct ps_step_builder *next)
{
	add(next, l->tables.pages, (const void *)l->paging.positions.data,
	    l->paging.positions.size / sizeof(uint64_t), l->paging.pages.data);
}

static void
pull_rows(struct lda_lane *l, const uint64_t *positions, size_t count, struct ps_step_builder *next)
{
	for (uint32_t range = 0; range < l->ranges; range++)
		ps_buffer_clear(&l->rows[range]);
	pull_totals(&l->tables, next);
	ps_step_add_pull(next, l->tables.rows, positions, count, NULL);
	next->step.sparse = l->rows;
}

/* Add what the next step needs, and return the stage that follows.  Each range tells how many words
 * it has; that is asked before every step until all the lanes' words are in. */
static enum stage
add_pull(struct lda_lane *l, struct ps_step_builder *next)
{
	struct ps_word_slice slice = current_slice(l);

	if (l->lane.cursor.pass == 0)
		return SENT;
	if (!l->knows_words && !l->has_counted) {
		l->count_is_final = l->lane.trainer->options->staleness == 0 ||
		                    ps_lda_tables_are_counted(&l->tables);
		pull_rows(l, l->range_starts, l->ranges, next);
		return COUNTING;
	}
	pull_rows(l, l->corpus.positions + slice.first, slice.end - slice.first, next);
	l->has_counted = false;
	return SENT;
}

static int
sync_topics(struct lda_lane *l, struct ps_error *err)
{
	struct ps_step_builder next = { 0 };

	if (!has_passes_left(l)) {
		next.step.has_push = next.step.last = true;
		next.step.push_clock = l->lane.clock++;
		return send(l, &next, ENDED, err);
	}
	if (l->lane.cursor.pass == 0) {
		ps_corpus_randomise(&l->corpus, l->sampler.lda.topics, seed_of(l, 0, 0));
		ps_sampler_recount(&l->sampler);
		l->stage = PULLED;
		return 0;
	}
	ps_paging_clear(&l->paging);
	for (uint32_t i = 0; i < l->slices; i++)
		if (ps_paging_add(&l->paging, &l->corpus, ps_corpus_slice(&l->corpus, i, l->slices),
		                  err) < 0)
			return -1;
	pull_totals(&l->tables, &next);
	add_pages(l, ps_step_add_pull, &next);
	return send(l, &next, SYNCING, err);
}

static int
take_topics(struct lda_lane *l, struct ps_error *err)
{
	if (!ps_paging_restore(&l->paging, &l->corpus, l->sampler.lda.topics))
		return ps_lane_fail_other_rows(&l->lane, err);
	ps_sampler_recount(&l->sampler);
	l->stage = TO_PULL;
	return 0;
}

static int
add_names(struct lda_lane *l, struct ps_word_slice slice, struct ps_step_builder *next,
          struct ps_error *err)
{
	size_t count = slice.end - slice.first;
	float *rows = ps_buffer_zeros(&l->names, count * PS_WORD_FLOATS * sizeof *rows);

	if (!rows)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < count; i++)
		ps_corpus_name(&l->corpus, slice.first + i, rows + (size_t)i * PS_WORD_FLOATS);
	ps_step_add_push(next, l->lane.trainer->model.tables[PS_LDA_WORDS],
	                 l->corpus.positions + slice.first, count, rows);
	return 0;
}

/* One lane keeps the model's totals near the truth, for those who read it meanwhile. */
static int
add_totals(struct lda_lane *l, struct ps_step_builder *next, struct ps_error *err)
{
	uint32_t topics = l->tables.topics;
	float *row = ps_buffer_zeros(&l->totals, (topics + 1) * sizeof *row);

	if (!row)
		return ps_fail_memory(err);
	ps_lda_tables_sum_others(&l->tables, 0, row);
	for (uint32_t k = 0; k < topics; k++)
		row[k] += l->tables.own->totals[k];
	row[topics] = (float)l->words;
	ps_step_add_push(next, l->lane.trainer->model.tables[PS_LDA_TOTALS], &ps_key_0, 1, row);
	return 0;
}

static bool
is_measured(const struct lda_lane *l)
{
	uint64_t pass = l->lane.cursor.pass;

	return pass == 1 || pass == MEASURE_EVERY / 2 || (pass > 0 && pass % MEASURE_EVERY == 0);
}

/* The cursor's loss is the documents' part alone; the job's end adds the words'. */
static void
close_pass(struct lda_lane *l)
{
	struct ps_trainer *t = l->lane.trainer;
	struct ps_lane_totals *own = l->tables.own;

	if (is_measured(l) || l->lane.cursor.pass == t->options->passes)
		l->lane.cursor.loss = -ps_likelihood_of_documents(&l->sampler, &l->alpha);
	if (is_measured(l) && l->slices_seen == l->slices) {
		own->pass = (float)l->lane.cursor.pass;
		own->likelihood = (float)(l->likelihood - l->lane.cursor.loss +
		                          ps_likelihood_of_totals(&l->sampler, l->words, &l->beta));
		t->loss -= own->likelihood;
		t->weight += own->tokens;
	}
	l->likelihood = l->slices_seen = 0;
	if (l->lane.cursor.pass > 0) {
		l->lane.cursor.rows += l->corpus.documents;
		t->rows += l->corpus.documents;
	}
	l->lane.cursor.weight = l->corpus.tokens;
	l->lane.cursor.pass++;
	l->lane.cursor.row = 0;
}

/* In step, every pass starts at a clock of its own, for lanes may differ in their slices. */
static void
move_cursor(struct lda_lane *l)
{
	l->lane.clock++;
	if (++l->lane.cursor.row < l->slices)
		return;
	close_pass(l);
	if (l->lane.trainer->options->staleness == 0)
		l->lane.clock = PS_PASS_CLOCK(l->lane.cursor.pass);
}

static int
push_topics(struct lda_lane *l, struct ps_error *err)
{
	struct ps_step_builder next = { .step = { .has_push = true, .push_clock = l->lane.clock } };
	struct ps_word_slice slice = current_slice(l);
	bool is_first_pass = l->lane.cursor.pass == 0;

	l->tables.own->tokens = (float)l->corpus.tokens;
	l->tables.own->is_counted = !is_first_pass;
	for (uint32_t k = 0; k < l->tables.topics; k++)
		l->tables.own->totals[k] = (float)l->sampler.gibbs.own[k];
	ps_paging_clear(&l->paging);
	if (ps_paging_add(&l->paging, &l->corpus, slice, err) < 0 ||
	    (is_first_pass && l->corpus.is_named && add_names(l, slice, &next, err) < 0) ||
	    (!is_first_pass && l->lane.number == 0 && add_totals(l, &next, err) < 0))
		return -1;
	add_pages(l, ps_step_add_push, &next);
	ps_step_add_push(&next, l->tables.lanes, &l->tables.positions[l->lane.number], 1,
	                 l->tables.own);
	move_cursor(l);
	next.step.last = !has_passes_left(l);
	return send(l, &next, next.step.last ? ENDED : add_pull(l, &next), err);
}

static int
count_words(struct lda_lane *l, struct ps_error *err)
{
	l->words = 0;
	for (uint32_t range = 0; range < l->ranges; range++) {
		struct ps_bytes in = ps_buffer_bytes(&l->rows[range]);

		if (l->rows[range].failed)
			return ps_fail_memory(err);
		l->words += ps_get_u32(&in);
	}
	l->has_counted = true;
	l->knows_words = l->count_is_final;
	l->stage = TO_PULL;
	return 0;
}

static int
advance(struct ps_train_lane *lane, struct ps_error *err)
{
	struct lda_lane *l = (void *)lane;
	struct ps_step_builder next = { 0 };

	if (lane->prefetcher && load(l, err) < 0)
		return -1;
	if ((l->stage == SYNCED && take_topics(l, err) < 0) ||
	    (l->stage == COUNTED && count_words(l, err) < 0))
		return -1;
	switch (l->stage) {
	case UNSYNCED:
		return lane->prefetcher ? 0 : sync_topics(l, err);
	case TO_PULL:
		return send(l, &next, add_pull(l, &next), err);
	case TO_PUSH:
		return push_topics(l, err);
	default:
		return 0;
	}
}

static void
show_likelihood(struct lda_lane *l)
{
	struct ps_convergence convergence = { 0 };
	double likelihood;
	uint32_t pass = ps_lda_tables_likelihood(&l->tables, &likelihood);

	if (pass <= l->pass_shown)
		return;
	convergence.passes = l->pass_shown = pass;
	convergence.loss = -likelihood;
	ps_trainer_show(l->lane.trainer, &convergence);
}

static void
answered(struct ps_train_lane *lane)
{
	struct lda_lane *l = (void *)lane;

	if (l->stage == SENT && l->lane.number == 0)
		show_likelihood(l);
	if (l->stage == SENT)
		l->stage = PULLED;
	else if (l->stage != ENDED)
		l->stage = l->stage == SYNCING ? SYNCED : COUNTED;
}

static bool
ready(const struct ps_train_lane *lane, uint64_t *clock)
{
	const struct lda_lane *l = (const void *)lane;

	*clock = l->lane.clock;
	return l->stage == PULLED;
}

/* Put the ranges' sparse rows end to end, less the number that comes before each's. */
static int
join_rows(struct lda_lane *l, struct ps_error *err)
{
	ps_buffer_clear(&l->joined);
	for (const struct ps_buffer *rows = l->rows; rows < l->rows + l->ranges; rows++) {
		l->joined.failed |= rows->failed;
		if (rows->size > sizeof(uint32_t))
			ps_put(&l->joined, rows->data + sizeof(uint32_t),
			       rows->size - sizeof(uint32_t));
	}
	return l->joined.failed ? ps_fail_memory(err) : 0;
}

static void
set_priors(struct lda_lane *l)
{
	double words = PS_MAX(l->words, 1);
	struct ps_sampler *s = &l->sampler;

	s->lda = ps_lda_priors(ps_lda_of(&l->lane.trainer->model.config),
	                       ps_lda_burn_in(l->lane.trainer->options), l->lane.cursor.pass,
	                       (double)l->corpus.tokens / PS_MAX(l->corpus.documents, 1),
	                       ps_lda_tables_tokens(&l->tables) / words);
	ps_lda_tables_sum_others(&l->tables, words * s->lda.beta, s->gibbs.others);
}

static int
compute(struct ps_train_lane *lane, struct ps_error *err)
{
	struct lda_lane *l = (void *)lane;
	struct ps_sampler *s = &l->sampler;

	l->stage = TO_PUSH;
	if (l->lane.cursor.pass == 0)
		return 0;
	set_priors(l);
	if (join_rows(l, err) < 0 ||
	    ps_sampler_load(s, current_slice(l), ps_buffer_bytes(&l->joined), err) < 0 ||
	    ps_sampler_sweep(s, ps_sampler_prefers_documents(s),
	                     seed_of(l, l->lane.cursor.pass, l->lane.cursor.row), err) < 0)
		return -1;
	if (is_measured(l))
		l->likelihood += ps_likelihood_of_words(s, &l->beta);
	l->slices_seen++;
	return 0;
}

static double
fraction(const struct ps_train_lane *lane)
{
	const struct lda_lane *l = (const void *)lane;
	double passes =
	    (double)l->lane.cursor.pass + (double)l->lane.cursor.row / PS_MAX(l->slices, 1);

	return PS_MAX(passes - 1, 0) / l->lane.trainer->options->passes;
}

static void
introduce(const struct ps_progress *now, ps_notice *notice)
{
	const struct ps_lda *lda = ps_lda_of(now->config);

	notice("%u topics, alpha %g, beta %g", lda->topics, lda->alpha, lda->beta);
}

static void
print_line(const struct ps_progress *now, const struct ps_progress *last, FILE *out)
{
	if (!last->config)
		fprintf(out, "%6s %24s %10s\n", "pass", "log-likelihood a token", "seconds");
	fprintf(out, "%6.0f %24.5f %10.3f\n", now->convergence->passes, -now->convergence->loss,
	        now->seconds);
}

static void
summarise(const struct ps_progress *end, ps_notice *notice)
{
	notice("log-likelihood %.5f a token, over %.0f tokens; %.2f s", -end->loss / end->weight,
	       end->weight, end->seconds);
}

const struct ps_algorithm ps_lda_algorithm = {
	.after_tables = ps_lda_prepare,
	.start = ps_lda_load_vocabulary,
	.stop = ps_lda_free_vocabulary,
	.lane_size = sizeof(struct lda_lane),
	.close = close_lane,
	.seek = seek,
	.advance = advance,
	.answered = answered,
	.ready = ready,
	.compute = compute,
	.fraction = fraction,
	.conclude = ps_lda_conclude,
	.format = { true, introduce, print_line, summarise },
};
