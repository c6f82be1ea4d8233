/*
 * A range's part in a topic model.  Lanes push only their tokens' topics, and the range works out
 * the counts from those.  So the two always agree, whichever worker's push came first.
 */
#include "base/util.h"
#include "shard/range/range.h"
#include "store/rule/rule.h"
#include "store/rule/topic-pages.h"

enum {
	WIDE = 256,         /* topics, from which most counts that change are not in the cache */
	MARKS_PER_TOKEN = 8 /* that mark_all makes in the time that one token's mark takes */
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

/* A page's runs, and their words' states. */
struct page_view {
	size_t count;
	struct ps_topic_run runs[PS_PAGE_RUNS];
	float *counts[PS_PAGE_RUNS], *marks[PS_PAGE_RUNS];
};

/* A run that is out of place ends the page. */
static int
view_page(const struct ps_range *range, const struct tables *t, const union ps_topic_page *page,
          struct page_view *v)
{
	uint64_t positions[PS_PAGE_RUNS];
	struct ps_topic_run run;

	v->count = 0;
	for (uint32_t at = 0; ps_topic_page_next(page, &at, &run); v->count++) {
		if (ps_range_of(run.position, range->bits) != range->number ||
		    (v->count > 0 && run.position <= positions[v->count - 1]))
			break;
		v->runs[v->count] = run;
		positions[v->count] = run.position;
	}
	if (v->count == 0)
		return 0;
	if (ps_rows_borrow(t->counts, positions, v->count, v->counts) < 0)
		return -1;
	return ps_rows_borrow(t->marks, positions, v->count, v->marks);
}

static void
count_runs(const struct page_view *v, uint32_t topics, uint32_t amount)
{
	for (size_t r = 0; topics >= WIDE && r < v->count; r++)
		for (uint32_t i = 0; i < v->runs[r].tokens; i++)
			__builtin_prefetch(v->counts[r] + PS_MIN(v->runs[r].topics[i], topics), 1);
	for (size_t r = 0; r < v->count; r++) {
		const struct ps_topic_run run = v->runs[r];
		bits32 *counts = (bits32 *)v->counts[r];

		for (uint32_t i = 0; i < run.tokens; i++)
			if (run.topics[i] < topics)
				counts[run.topics[i]] += amount;
	}
}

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

/* Apart from the counting, whose cache misses can then overlap.  A new row of marks starts from all
 * the counts, which --init may have filled; and that is also faster for a long run. */
static void
mark_runs(const struct page_view *v, uint32_t topics)
{
	for (size_t r = 0; r < v->count; r++) {
		const struct ps_topic_run run = v->runs[r];
		const bits32 *counts = (const bits32 *)v->counts[r];
		bits32 *marks = (bits32 *)v->marks[r];

		if (run.tokens * MARKS_PER_TOKEN >= topics ||
		    !(marks[topics / 32] >> topics % 32)) {
			mark_all(counts, topics, marks);
			continue;
		}
		for (uint32_t i = 0; i < run.tokens; i++) {
			uint32_t k = PS_MIN(run.topics[i], topics - 1);

			marks[k / 32] = (marks[k / 32] & ~(UINT32_C(1) << k % 32)) |
			                (uint32_t)(counts[k] != 0) << k % 32;
		}
	}
}

/* Add sign, which is 1 or -1, for each token. */
static int
count_page(const struct ps_range *range, const struct tables *t, const union ps_topic_page *page,
           int sign)
{
	struct page_view v;

	if (view_page(range, t, page, &v) < 0)
		return -1;
	count_runs(&v, t->topics, (uint32_t)sign);
	mark_runs(&v, t->topics);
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
		if (count_page(range, &t, &stored, -sign) < 0 ||
		    count_page(range, &t, &given, sign) < 0)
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

/* List the marked topics, and start to fetch their counts. */
static uint32_t
list_marked(const bits32 *counts, const bits32 *marks, uint32_t topics, uint16_t *listed)
{
	uint32_t count = 0;

	for (uint32_t first = 0; first < topics; first += 32)
		for (uint32_t bits = marks[first / 32]; bits; bits &= bits - 1) {
			uint32_t topic = first + (uint32_t)__builtin_ctz(bits);

			__builtin_prefetch(&counts[topic]);
			listed[count] = (uint16_t)topic;
			count += topic < topics;
		}
	return count;
}

static void
put_row(const struct tables *t, uint64_t position, struct ps_buffer *out)
{
	const bits32 *counts = (const bits32 *)ps_rows_peek(t->counts, position);
	const bits32 *marks = (const bits32 *)ps_rows_peek(t->marks, position);
	uint16_t listed[PS_MAX_TOPICS + 1];
	uint32_t count = counts && marks ? list_marked(counts, marks, t->topics, listed) : 0;

	for (uint32_t i = 0; i < count; i++)
		for (uint32_t left = counts[listed[i]], part; left > 0; left -= part) {
			part = PS_MIN(left, PS_ENTRY_MAX_COUNT);
			ps_put_u32(out, part << PS_ENTRY_SHIFT | listed[i]);
		}
}

void
ps_topics_read(const struct ps_range *range, const struct ps_slice *pull, bool undone,
               struct ps_buffer *out)
{
	struct tables t;
	bool is_whole = find_tables(range, &t);
	size_t size_at = out->size;

	out->failed |= undone && swap_undo_counts(range, 1) < 0;
	ps_put_u32(out, 0);
	ps_put_u32(out, is_whole ? (uint32_t)ps_rows_count(t.counts) : 0);
	for (uint32_t i = 0; i < pull->count; i++) {
		if (is_whole)
			put_row(&t, pull->positions[i], out);
		ps_put_u32(out, 0);
	}
	if (!out->failed)
		ps_patch_u32(out, size_at, (uint32_t)(out->size - size_at - sizeof(uint32_t)));
	out->failed |= undone && swap_undo_counts(range, -1) < 0;
}
