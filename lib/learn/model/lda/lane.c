/*
 * One lane of a topic model.  A step is a slice of the lane's words: it pulls their counts, draws
 * their tokens' topics anew, and pushes those.  Pass 0 only pushes the first topics.  The lanes
 * start a pass at different slices, so that few work on the same words at once.  A lane keeps
 * nothing that it cannot read or pull again.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "learn/fullbatch/allreduce.h"
#include "learn/model/lda/likelihood.h"
#include "learn/model/lda/paging.h"
#include "learn/model/lda/work-tables.h"
#include "learn/step/lane.h"
#include "wire/proto/slices.h"

enum {
	BATCHES_A_TURN = 16,
	STEP_TOKENS = 1 << 20,
	ROTATING_SLICES = 8, /* the most that a pass is cut into just to keep the lanes apart */
	MEASURE_EVERY = 10   /* passes */
};

enum stage {
	LOST,    /* it has yet to pull its topics */
	FINDING, /* that pull is under way */
	FOUND,
	SURVEYING, /* a pull for the number of words is under way */
	SURVEYED,
	TO_PULL,
	SENT,
	PULLED,
	TO_PUSH,
	ENDED
};

struct lane {
	struct ps_trainer *trainer;
	uint32_t number, slices, ranges;
	struct ps_prefetcher *feed; /* until the rows are loaded */
	uint64_t hash;
	struct ps_corpus corpus;
	struct ps_sampler sampler;
	struct ps_paging paging;
	struct ps_lda_tables books;

	enum stage stage;
	struct ps_cursor cursor; /* its row is the pass's next step */
	uint64_t clock;

	struct ps_buffer *rows, joined; /* as pulled, for each range */
	uint64_t *range_starts;
	struct ps_buffer names, totals; /* as pushed */
	double words;                   /* of all lanes */
	bool knows_words, has_surveyed, survey_is_final;

	struct ps_rising alpha, beta;
	double likelihood;    /* of the words swept in this pass */
	uint32_t slices_seen; /* and in how many slices */
	uint32_t pass_told;
};

static void *
open_lane(struct ps_trainer *trainer, uint32_t number)
{
	struct lane *l = calloc(1, sizeof *l);

	if (!l)
		return NULL;
	l->trainer = trainer;
	l->number = l->paging.lane = number;
	l->paging.range_bits = ps_job_info(trainer->client)->range_bits;
	l->corpus.is_named = trainer->blueprint.table_count > PS_LDA_WORDS;
	ps_rising_set(&l->alpha, trainer->blueprint.notes.lda.alpha);
	ps_rising_set(&l->beta, trainer->blueprint.notes.lda.beta);
	return l;
}

static void
close_lane(void *lane)
{
	struct lane *l = lane;

	ps_prefetch_close(l->feed);
	ps_corpus_free(&l->corpus);
	ps_sampler_free(&l->sampler);
	ps_buffer_free(&l->paging.positions);
	ps_buffer_free(&l->paging.pages);
	ps_lda_tables_free(&l->books);
	for (uint32_t range = 0; range < l->ranges; range++)
		ps_buffer_free(&l->rows[range]);
	free(l->rows);
	ps_buffer_free(&l->joined);
	free(l->range_starts);
	ps_buffer_free(&l->names);
	ps_buffer_free(&l->totals);
	free(l);
}

static void
wake(void *client)
{
	ps_job_wake(client);
}

static int
list_ranges(struct lane *l, struct ps_error *err)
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
seek(void *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct lane *l = lane;
	struct ps_trainer *t = l->trainer;
	struct ps_prefetch_options options = { .part = grant->part,
		                               .parts = grant->parts,
		                               .passes = 1,
		                               .wants = l->corpus.is_named ? PS_WANT_NAMES : 0,
		                               .wake = wake,
		                               .context = t->client };

	l->cursor = grant->cursor;
	l->clock = grant->clock;
	l->stage = LOST;
	l->likelihood = l->slices_seen = 0;
	if (l->ranges)
		return 0;
	if (list_ranges(l, err) < 0 || ps_lda_tables_open(&l->books, t, l->number, err) < 0)
		return -1;
	return ps_prefetch_open(&l->feed, t->inputs, &options, err);
}

static uint32_t
count_slices(const struct lane *l)
{
	uint32_t batch = l->trainer->options->batch;
	uint32_t slices = batch ? (l->corpus.documents + batch - 1) / batch
	                        : PS_MAX(PS_MIN(l->books.lane_count, ROTATING_SLICES),
	                                 (l->corpus.tokens + STEP_TOKENS - 1) / STEP_TOKENS);

	return PS_MAX(slices, 1);
}

static int
fail_other_rows(const struct lane *l, struct ps_error *err)
{
	return ps_fail(
	    err, PS_RESUME_REFUSED ": %s: these are not the rows that the checkpoint learned from",
	    ps_inputs_name(l->trainer->inputs));
}

static int
finish_loading(struct lane *l, struct ps_error *err)
{
	const struct ps_lda *lda = &l->trainer->blueprint.notes.lda;

	ps_prefetch_close(l->feed);
	l->feed = NULL;
	if (l->clock > 0 && l->cursor.hash != l->hash)
		return fail_other_rows(l, err);
	if (ps_corpus_finish(&l->corpus, err) < 0)
		return -1;
	l->slices = count_slices(l);
	return ps_sampler_open(&l->sampler, lda, &l->corpus,
	                       ps_topic_counts_suit_dense(&l->corpus, lda->topics), err);
}

static int
load_some(struct lane *l, struct ps_error *err)
{
	for (int i = 0; i < BATCHES_A_TURN; i++) {
		const struct ps_batch *batch;
		enum ps_prefetch_status status = ps_prefetch_take(l->feed, &batch, err);

		if (status != PS_PREFETCH_BATCH)
			return status == PS_PREFETCH_PASS_END ? finish_loading(l, err)
			                                      : -(status == PS_PREFETCH_ERROR);
		if (ps_corpus_add(&l->corpus, &batch->block, err) < 0)
			return l->corpus.bad_row < batch->block.rows
			           ? ps_trainer_fail_at_row(l->trainer, batch, l->corpus.bad_row,
			                                    NULL, err)
			           : -1;
		l->hash = batch->hash;
		ps_prefetch_release(l->feed, batch);
	}
	ps_job_wake(l->trainer->client);
	return 0;
}

/* The words of the step at the cursor. */
static struct ps_words_slice
slice_due(const struct lane *l)
{
	uint64_t first = (uint64_t)l->number * l->slices / l->books.lane_count;

	return ps_corpus_slice(&l->corpus, (uint32_t)((first + l->cursor.row) % l->slices),
	                       l->slices);
}

static uint64_t
seed_of(const struct lane *l, uint64_t pass, uint64_t step)
{
	uint64_t seed = ps_position(l->trainer->options->seed) + l->number;

	return ps_position(ps_position(ps_position(seed) + pass) + step);
}

static bool
has_passes_left(const struct lane *l)
{
	return l->cursor.pass <= l->trainer->options->passes;
}

static int
send(struct lane *l, struct ps_step_builder *draft, enum stage stage, struct ps_error *err)
{
	struct ps_step *step = &draft->step;

	step->push = draft->push;
	step->pull = draft->pull;
	step->has_pull = step->pull_count > 0;
	step->next_clock = step->pull_clock = l->clock;
	step->cursor = l->cursor;
	l->stage = stage;
	return ps_job_step(l->trainer->client, l->number, step, err);
}

static void
pull_rows(struct lane *l, const uint64_t *positions, size_t count, struct ps_step_builder *draft)
{
	for (uint32_t range = 0; range < l->ranges; range++)
		ps_buffer_clear(&l->rows[range]);
	ps_step_add_pull(draft, ps_lda_tables_pull(&l->books));
	ps_step_add_pull(
	    draft,
	    (struct ps_access){ .table = l->books.rows, .positions = positions, .count = count });
	draft->step.sparse = l->rows;
}

/* Add what the next step needs, and return the stage that follows.  Each range tells how many words
 * it has; that is asked before every step until all the lanes' words are in. */
static enum stage
draft_pull(struct lane *l, struct ps_step_builder *draft)
{
	struct ps_words_slice slice = slice_due(l);

	if (l->cursor.pass == 0)
		return SENT;
	if (!l->knows_words && !l->has_surveyed) {
		l->survey_is_final =
		    l->trainer->options->staleness == 0 || ps_lda_tables_are_counted(&l->books);
		pull_rows(l, l->range_starts, l->ranges, draft);
		return SURVEYING;
	}
	pull_rows(l, l->corpus.positions + slice.first, slice.end - slice.first, draft);
	l->has_surveyed = false;
	return SENT;
}

static int
find_topics(struct lane *l, struct ps_error *err)
{
	struct ps_step_builder draft = { 0 };

	if (!has_passes_left(l)) {
		draft.step =
		    (struct ps_step){ .has_push = true, .last = true, .push_clock = l->clock++ };
		return send(l, &draft, ENDED, err);
	}
	if (l->cursor.pass == 0) {
		ps_corpus_scatter(&l->corpus, l->sampler.lda.topics, seed_of(l, 0, 0));
		ps_sampler_recount(&l->sampler);
		l->stage = PULLED;
		return 0;
	}
	ps_paging_clear(&l->paging);
	for (uint32_t i = 0; i < l->slices; i++)
		if (ps_paging_add(&l->paging, &l->corpus, ps_corpus_slice(&l->corpus, i, l->slices),
		                  err) < 0)
			return -1;
	ps_step_add_pull(&draft, ps_lda_tables_pull(&l->books));
	ps_step_add_pull(&draft, ps_paging_access(&l->paging, l->books.pages));
	return send(l, &draft, FINDING, err);
}

static int
take_topics(struct lane *l, struct ps_error *err)
{
	if (!ps_paging_restore(&l->paging, &l->corpus, l->sampler.lda.topics))
		return fail_other_rows(l, err);
	ps_sampler_recount(&l->sampler);
	l->stage = TO_PULL;
	return 0;
}

static int
draft_names(struct lane *l, struct ps_words_slice slice, struct ps_step_builder *draft,
            struct ps_error *err)
{
	size_t count = slice.end - slice.first;
	float *rows;

	ps_buffer_clear(&l->names);
	if (!(rows = ps_put_space(&l->names, (count + 1) * PS_WORD_FLOATS * sizeof *rows)))
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < count; i++)
		ps_corpus_name(&l->corpus, slice.first + i, rows + (size_t)i * PS_WORD_FLOATS);
	ps_step_add_push(draft,
	                 (struct ps_access){ .table = l->trainer->blueprint.tables[PS_LDA_WORDS],
	                                     .positions = l->corpus.positions + slice.first,
	                                     .count = count,
	                                     .values = rows });
	return 0;
}

/* One lane keeps the model's totals near the truth, for those who read it meanwhile. */
static int
draft_totals(struct lane *l, struct ps_step_builder *draft, struct ps_error *err)
{
	static const uint64_t position_of_key_0 = 0;
	uint32_t topics = l->books.topics;
	float *row;

	ps_buffer_clear(&l->totals);
	if (!(row = ps_put_space(&l->totals, (topics + 1) * sizeof *row)))
		return ps_fail_memory(err);
	ps_lda_tables_sum_others(&l->books, 0, row);
	for (uint32_t k = 0; k < topics; k++)
		row[k] += l->books.own->totals[k];
	row[topics] = (float)l->words;
	ps_step_add_push(draft,
	                 (struct ps_access){ .table = l->trainer->blueprint.tables[PS_LDA_TOTALS],
	                                     .positions = &position_of_key_0,
	                                     .count = 1,
	                                     .values = row });
	return 0;
}

static bool
is_measured(const struct lane *l)
{
	uint64_t pass = l->cursor.pass;

	return pass == 1 || pass == MEASURE_EVERY / 2 || (pass > 0 && pass % MEASURE_EVERY == 0);
}

/* The cursor's loss is the documents' part alone; the job's end adds the words'. */
static void
close_pass(struct lane *l)
{
	struct ps_trainer *t = l->trainer;
	struct ps_lane_totals *account = l->books.own;

	if (is_measured(l) || l->cursor.pass == t->options->passes)
		l->cursor.loss = -ps_likelihood_of_documents(&l->sampler, &l->alpha);
	if (is_measured(l) && l->slices_seen == l->slices) {
		account->pass = (float)l->cursor.pass;
		account->likelihood =
		    (float)(l->likelihood - l->cursor.loss +
		            ps_likelihood_of_totals(&l->sampler, l->words, &l->beta));
		t->loss -= account->likelihood;
		t->weight += account->tokens;
	}
	l->likelihood = l->slices_seen = 0;
	if (l->cursor.pass > 0) {
		l->cursor.rows += l->corpus.documents;
		t->rows += l->corpus.documents;
	}
	l->cursor.weight = l->corpus.tokens;
	l->cursor.pass++;
	l->cursor.row = 0;
}

/* In step, every pass starts at a clock of its own, for lanes may differ in their slices. */
static void
move_on(struct lane *l)
{
	l->clock++;
	l->cursor.hash = l->hash;
	if (++l->cursor.row < l->slices)
		return;
	close_pass(l);
	if (l->trainer->options->staleness == 0)
		l->clock = PS_PASS_CLOCK(l->cursor.pass);
}

static int
push_topics(struct lane *l, struct ps_error *err)
{
	struct ps_step_builder draft = { .step = { .has_push = true, .push_clock = l->clock } };
	struct ps_words_slice slice = slice_due(l);
	bool is_first_pass = l->cursor.pass == 0;

	l->books.own->tokens = (float)l->corpus.tokens;
	l->books.own->is_counted = !is_first_pass;
	for (uint32_t k = 0; k < l->books.topics; k++)
		l->books.own->totals[k] = (float)l->sampler.strands.own[k];
	ps_paging_clear(&l->paging);
	if (ps_paging_add(&l->paging, &l->corpus, slice, err) < 0 ||
	    (is_first_pass && l->corpus.is_named && draft_names(l, slice, &draft, err) < 0) ||
	    (!is_first_pass && l->number == 0 && draft_totals(l, &draft, err) < 0))
		return -1;
	ps_step_add_push(&draft, ps_paging_access(&l->paging, l->books.pages));
	ps_step_add_push(&draft, ps_lda_tables_push(&l->books));
	move_on(l);
	draft.step.last = !has_passes_left(l);
	return send(l, &draft, draft.step.last ? ENDED : draft_pull(l, &draft), err);
}

static int
count_words(struct lane *l, struct ps_error *err)
{
	l->words = 0;
	for (uint32_t range = 0; range < l->ranges; range++) {
		struct ps_bytes in = ps_buffer_bytes(&l->rows[range]);

		if (l->rows[range].failed)
			return ps_fail_memory(err);
		l->words += ps_get_u32(&in);
	}
	l->has_surveyed = true;
	l->knows_words = l->survey_is_final;
	l->stage = TO_PULL;
	return 0;
}

static int
advance(void *lane, struct ps_error *err)
{
	struct lane *l = lane;
	struct ps_step_builder draft = { 0 };

	if (l->feed && load_some(l, err) < 0)
		return -1;
	if ((l->stage == FOUND && take_topics(l, err) < 0) ||
	    (l->stage == SURVEYED && count_words(l, err) < 0))
		return -1;
	switch (l->stage) {
	case LOST:
		return l->feed ? 0 : find_topics(l, err);
	case TO_PULL:
		return send(l, &draft, draft_pull(l, &draft), err);
	case TO_PUSH:
		return push_topics(l, err);
	default:
		return 0;
	}
}

static void
tell_likelihood(struct lane *l)
{
	struct ps_verdict verdict = { 0 };
	double likelihood;
	uint32_t pass = ps_lda_tables_likelihood(&l->books, &likelihood);

	if (pass <= l->pass_told)
		return;
	verdict.passes = l->pass_told = pass;
	verdict.loss = -likelihood;
	ps_trainer_tell_verdict(l->trainer, &verdict);
}

static void
answered(void *lane)
{
	struct lane *l = lane;

	if (l->stage == SENT && l->number == 0)
		tell_likelihood(l);
	if (l->stage == SENT)
		l->stage = PULLED;
	else if (l->stage != ENDED)
		l->stage = l->stage == FINDING ? FOUND : SURVEYED;
}

static bool
ready(const void *lane, uint64_t *clock)
{
	const struct lane *l = lane;

	*clock = l->clock;
	return l->stage == PULLED;
}

/* Put the ranges' sparse rows end to end, less the number that comes before each's. */
static int
join_rows(struct lane *l, struct ps_error *err)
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
set_priors(struct lane *l)
{
	double words = PS_MAX(l->words, 1);
	struct ps_sampler *s = &l->sampler;

	s->lda =
	    ps_lda_priors(&l->trainer->blueprint.notes.lda, l->trainer->options->burn_in,
	                  l->cursor.pass, (double)l->corpus.tokens / PS_MAX(l->corpus.documents, 1),
	                  ps_lda_tables_tokens(&l->books) / words);
	ps_lda_tables_sum_others(&l->books, words * s->lda.beta, s->strands.others);
}

static int
compute(void *lane, struct ps_error *err)
{
	struct lane *l = lane;
	struct ps_sampler *s = &l->sampler;

	l->stage = TO_PUSH;
	if (l->cursor.pass == 0)
		return 0;
	set_priors(l);
	if (join_rows(l, err) < 0 ||
	    ps_sampler_load(s, slice_due(l), ps_buffer_bytes(&l->joined), err) < 0 ||
	    ps_sampler_sweep(s, ps_sampler_prefers_documents(s),
	                     seed_of(l, l->cursor.pass, l->cursor.row), err) < 0)
		return -1;
	if (is_measured(l))
		l->likelihood += ps_likelihood_of_words(s, &l->beta);
	l->slices_seen++;
	return 0;
}

static double
fraction(const void *lane)
{
	const struct lane *l = lane;
	double passes = (double)l->cursor.pass + (double)l->cursor.row / PS_MAX(l->slices, 1);

	return PS_MAX(passes - 1, 0) / l->trainer->options->passes;
}

const struct ps_driver ps_lda_driver = { open_lane, close_lane, seek,    advance,
	                                 answered,  ready,      compute, fraction };
