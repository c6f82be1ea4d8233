/*
 * A range's part in a topic model.  Lanes push only their tokens' topics, and the range works out
 * the counts from those.  So the two always agree, whichever worker's push came first.
 */
#include "base/util.h"
#include "compute/bitset.h"
#include "shard/range/range.h"
#include "store/rule/rule.h"
#include "store/rule/topic-pages.h"

enum {
	GROUP = 32,          /* words whose rows are fetched together, */
	GROUP_ENTRIES = 1024 /* unless fewer have so many counts */
};

/* Counts or marks, in a state that is declared as floats. */
typedef uint32_t __attribute__((may_alias)) bits32;

/* Without the marks, every pull would read all the zeros. */
struct tables {
	struct ps_rows *counts, *marks;
	uint32_t topics;
};

static struct ps_rows *
find_rows(const struct ps_range *range, const char *name, const struct ps_rule *rule)
{
	for (uint32_t t = 0; t < range->table_count; t++) {
		const struct ps_table_spec *spec = ps_rows_spec(range->tables[t].rows);

		if (spec->rule == rule && strcmp(spec->name, name) == 0)
			return range->tables[t].rows;
	}
	return NULL;
}

/* Return whether the range has them: a copy may already have dropped one. */
static bool
find_tables(const struct ps_range *range, struct tables *t)
{
	t->counts = find_rows(range, PS_TOPICS_TABLE, &ps_rule_topics);
	t->marks = find_rows(range, PS_MARKS_TABLE, &ps_rule_set);
	t->topics = t->counts ? ps_rows_spec(t->counts)->width : 0;
	return t->counts && t->topics <= PS_MAX_TOPICS && t->marks &&
	       ps_rows_spec(t->marks)->width == PS_MARK_FLOATS(t->topics);
}

/* A page's runs, their words' states, and the tokens that are to be counted. */
struct page_view {
	const union ps_topic_page *page;
	size_t run_count, token_count;
	float *counts[PS_PAGE_RUNS], *marks[PS_PAGE_RUNS];
	uint16_t starts[PS_PAGE_RUNS + 1]; /* the cell at which each run starts, and then the end */
	uint8_t run_of[PS_PAGE_CELLS];
	uint16_t tokens[PS_PAGE_CELLS + 1]; /* their cells */
};

PS_KERNEL(mark_all, (const bits32 *counts, uint32_t topics, bits32 *marks), (counts, topics, marks))
{
	uint32_t last = 0;

	for (; topics >= 32; topics -= 32, counts += 32) {
		uint32_t bits = 0;

		for (uint32_t k = 0; k < 32; k++)
			bits |= (uint32_t)(counts[k] != 0) << k;
		*marks++ = bits;
	}
	for (uint32_t k = 0; k < topics; k++)
		last |= (uint32_t)(counts[k] != 0) << k;
	*marks = last | UINT32_C(1) << topics;
}

/* A run that is out of place ends the page.  A new row of marks starts from all the counts, which
 * --init may have filled. */
static int
view_page(const struct ps_range *range, const struct tables *t, const union ps_topic_page *page,
          struct page_view *v)
{
	uint64_t positions[PS_PAGE_RUNS];
	struct ps_topic_run run;
	size_t count = 0;

	v->starts[0] = 0;
	for (uint32_t at = 0; ps_topic_page_next(page, &at, &run);
	     v->starts[++count] = (uint16_t)at) {
		if (ps_range_of(run.position, range->bits) != range->number ||
		    (count > 0 && run.position <= positions[count - 1]))
			break;
		positions[count] = run.position;
		memset(v->run_of + at - run.tokens, (int)count, run.tokens);
	}
	v->page = page;
	v->run_count = count;
	if (count > 0 && (ps_rows_borrow(t->counts, positions, count, v->counts) < 0 ||
	                  ps_rows_borrow(t->marks, positions, count, v->marks) < 0))
		return -1;
	for (size_t r = 0; r < count; r++)
		if (!(((const bits32 *)v->marks[r])[t->topics / 32] >> t->topics % 32))
			mark_all((const bits32 *)v->counts[r], t->topics, (bits32 *)v->marks[r]);
	return 0;
}

/* Whether another page differs only in its topics, as a lane's next one does. */
static bool
has_same_runs(const struct page_view *v, const union ps_topic_page *other)
{
	for (size_t r = 0; r <= v->run_count; r++)
		if (v->starts[r] + PS_RUN_HEAD < PS_PAGE_CELLS &&
		    memcmp(v->page->cells + v->starts[r], other->cells + v->starts[r],
		           PS_RUN_HEAD * sizeof *other->cells) != 0)
			return false;
	return true;
}

static void
list_all_tokens(struct page_view *v)
{
	v->token_count = 0;
	for (size_t r = 0; r < v->run_count; r++)
		for (uint16_t at = v->starts[r] + PS_RUN_HEAD; at < v->starts[r + 1]; at++)
			v->tokens[v->token_count++] = at;
}

static void
list_moved_tokens(struct page_view *v, const union ps_topic_page *other)
{
	const uint16_t *cells = v->page->cells;
	size_t count = 0;

	for (size_t at = 0, end = v->starts[v->run_count]; at < end; at++) {
		v->tokens[count] = (uint16_t)at;
		count += cells[at] != other->cells[at];
	}
	v->token_count = count;
}

/* Add sign, which is 1 or -1, for each listed token, at the topic that it has in this page.  Each
 * loop is short, so that its cache misses overlap. */
static void
count_tokens(const struct page_view *v, const union ps_topic_page *page, uint32_t topics, int sign)
{
	bits32 *counts[PS_PAGE_CELLS], nowhere = 0;
	uint32_t after[PS_PAGE_CELLS];
	uint16_t to_mark[PS_PAGE_CELLS + 1];
	size_t tokens = v->token_count, marks = 0;

	for (size_t i = 0; i < tokens; i++) {
		uint32_t at = v->tokens[i], k = page->cells[at];

		counts[i] = k < topics ? (bits32 *)v->counts[v->run_of[at]] + k : &nowhere;
		__builtin_prefetch(counts[i], 1);
	}
	for (size_t i = 0; i < tokens; i++)
		after[i] = *counts[i] += (uint32_t)sign;
	for (size_t i = 0; i < tokens; i++) {
		to_mark[marks] = (uint16_t)i;
		marks += (after[i] == 0) | (after[i] == (uint32_t)sign);
	}
	for (size_t i = 0; i < marks; i++) {
		uint32_t at = v->tokens[to_mark[i]], k = PS_MIN(page->cells[at], topics - 1);
		bits32 *bits = (bits32 *)v->marks[v->run_of[at]] + k / 32;

		*bits = (*bits & ~(UINT32_C(1) << k % 32)) |
		        (uint32_t)(((const bits32 *)v->counts[v->run_of[at]])[k] != 0) << k % 32;
	}
}

/* Count one page's tokens in place of another's. */
static int
replace_page(const struct ps_range *range, const struct tables *t, const union ps_topic_page *old,
             const union ps_topic_page *new)
{
	struct page_view v;

	if (view_page(range, t, old, &v) < 0)
		return -1;
	if (has_same_runs(&v, new)) {
		list_moved_tokens(&v, new);
		count_tokens(&v, old, t->topics, -1);
	} else {
		list_all_tokens(&v);
		count_tokens(&v, old, t->topics, -1);
		if (view_page(range, t, new, &v) < 0)
			return -1;
		list_all_tokens(&v);
	}
	count_tokens(&v, new, t->topics, 1);
	return 0;
}

int
ps_topics_recount(const struct ps_range *range, const struct ps_slice *pages, int sign)
{
	const struct ps_range_table *table = ps_range_table(range, pages->table);
	union ps_topic_page stored, given;
	struct tables t;

	if (!find_tables(range, &t) || !table ||
	    ps_rows_spec(table->rows)->rule != &ps_rule_pages || table->width != PS_PAGE_FLOATS ||
	    pages->width != PS_PAGE_FLOATS)
		return 0;
	for (size_t i = 0; i < pages->count; i++) {
		ps_rows_pull(table->rows, &pages->positions[i], 1, stored.row, NULL);
		memcpy(&given, pages->values + i * PS_PAGE_FLOATS, sizeof given);
		if (replace_page(range, &t, sign > 0 ? &stored : &given,
		                 sign > 0 ? &given : &stored) < 0)
			return -1;
	}
	return 0;
}

static int
swap_undo_counts(const struct ps_range *range, int sign)
{
	struct ps_slices undo;

	ps_slices_of(&range->undo, &undo);
	for (uint32_t i = 0; i < undo.count; i++)
		if (ps_topics_recount(range, &undo.items[i], sign) < 0)
			return -1;
	return 0;
}

/* Some words' topics, end to end. */
struct listing {
	size_t words;
	const bits32 *counts[GROUP];
	uint32_t starts[GROUP + 1];
	uint16_t topics[GROUP_ENTRIES + PS_MAX_TOPICS + PS_BITSET_STRIDE];
};

/* List the marked topics of the first few words, and start to fetch their counts. */
PS_KERNEL(list_marked,
          (const struct tables *t, const uint64_t *positions, size_t count, struct listing *l),
          (t, positions, count, l))
{
	const uint32_t last = t->topics / 64;
	uint64_t bits[PS_MAX_TOPICS / 64 + 1];
	const float *marks[GROUP];
	uint32_t at = l->starts[0] = 0;

	count = PS_MIN(count, GROUP);
	for (size_t w = 0; w < count; w++) {
		l->counts[w] = (const bits32 *)ps_rows_peek(t->counts, positions[w]);
		marks[w] = l->counts[w] ? ps_rows_peek(t->marks, positions[w]) : NULL;
	}
	for (l->words = 0; l->words < count && at < GROUP_ENTRIES; l->starts[++l->words] = at) {
		if (!marks[l->words])
			continue;
		bits[last] = 0;
		memcpy(bits, marks[l->words], PS_MARK_FLOATS(t->topics) * sizeof(float));
		bits[last] &= (UINT64_C(1) << t->topics % 64) - 1;
		for (uint32_t end = at + ps_bitset_list(bits, last + 1, l->topics + at); at < end;
		     at++)
			__builtin_prefetch(l->counts[l->words] + l->topics[at]);
	}
}

static void
put_rows(const struct listing *l, struct ps_buffer *out)
{
	for (size_t w = 0; w < l->words; w++) {
		for (const uint16_t *k = l->topics + l->starts[w]; k < l->topics + l->starts[w + 1];
		     k++)
			for (uint32_t left = l->counts[w][*k], part; left > 0; left -= part) {
				part = PS_MIN(left, PS_ENTRY_MAX_COUNT);
				ps_put_u32(out, part << PS_ENTRY_SHIFT | *k);
			}
		ps_put_u32(out, 0);
	}
}

void
ps_topics_read(const struct ps_range *range, const struct ps_slice *pull, bool undone,
               struct ps_buffer *out)
{
	struct tables t;
	bool is_whole = find_tables(range, &t);
	size_t size_at = out->size;
	struct listing listing;

	out->failed |= undone && swap_undo_counts(range, 1) < 0;
	ps_put_u32(out, 0);
	ps_put_u32(out, is_whole ? (uint32_t)ps_rows_count(t.counts) : 0);
	for (size_t i = 0; is_whole && i < pull->count; i += listing.words) {
		list_marked(&t, pull->positions + i, pull->count - i, &listing);
		put_rows(&listing, out);
	}
	for (size_t i = 0; !is_whole && i < pull->count; i++)
		ps_put_u32(out, 0);
	if (!out->failed)
		ps_patch_u32(out, size_at, (uint32_t)(out->size - size_at - sizeof(uint32_t)));
	out->failed |= undone && swap_undo_counts(range, -1) < 0;
}
