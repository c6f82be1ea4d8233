/*
 * Pages of topic assignments, as formats/topics.md lays them out.  A page is a row of a table, and
 * holds runs: a number of tokens, their word's position, and then the topic of each.
 */
#ifndef PS_STORE_RULE_TOPIC_PAGES_H
#define PS_STORE_RULE_TOPIC_PAGES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PS_TOPICS_TABLE "topics"   /* where the assignments are counted */
#define PS_MARKS_TABLE "lda/marks" /* for each of its rows, which counts are not 0 */

/* A bit for each topic, and one more that says that the others have been set. */
#define PS_MARK_FLOATS(topics) ((topics) / 32 + 1)

enum {
	PS_MAX_TOPICS = INT16_MAX,
	PS_PAGE_FLOATS = 256,
	PS_PAGE_CELLS = 2 * PS_PAGE_FLOATS,
	PS_RUN_HEAD = 5, /* cells */
	PS_PAGE_RUNS = PS_PAGE_CELLS / (PS_RUN_HEAD + 1),

	/* An entry of a sparse row is a count above a topic.  A larger count takes several. */
	PS_ENTRY_SHIFT = 16,
	PS_ENTRY_MAX_COUNT = UINT16_MAX
};

union ps_topic_page {
	float row[PS_PAGE_FLOATS];
	uint16_t cells[PS_PAGE_CELLS];
};

struct ps_topic_run {
	uint64_t position;
	const uint16_t *topics;
	uint32_t tokens;
};

/* Read the run at cell *at and move past it; return false at the page's end. */
static inline bool
ps_topic_page_next(const union ps_topic_page *page, uint32_t *at, struct ps_topic_run *run)
{
	if (*at + PS_RUN_HEAD >= PS_PAGE_CELLS)
		return false;
	run->tokens = page->cells[*at];
	if (run->tokens == 0 || *at + PS_RUN_HEAD + run->tokens > PS_PAGE_CELLS)
		return false;
	memcpy(&run->position, &page->cells[*at + 1], sizeof run->position);
	run->topics = &page->cells[*at + PS_RUN_HEAD];
	*at += PS_RUN_HEAD + run->tokens;
	return true;
}

/* Write a run that fits at cell *at, and move past it. */
static inline void
ps_topic_page_put(union ps_topic_page *page, uint32_t *at, struct ps_topic_run run)
{
	page->cells[*at] = (uint16_t)run.tokens;
	memcpy(&page->cells[*at + 1], &run.position, sizeof run.position);
	memcpy(&page->cells[*at + PS_RUN_HEAD], run.topics, run.tokens * sizeof *run.topics);
	*at += PS_RUN_HEAD + run.tokens;
}

#endif
