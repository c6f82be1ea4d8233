/* A lane's topic assignments as the pages that it pushes (store/rule/topic-pages.h). */
#include "base/util.h"
#include "learn/model/lda/work-tables.h"
#include "store/rule/topic-pages.h"
#include "wire/proto/slices.h"

enum {
	LANE_SHIFT = 31 /* in a page's position, below which is the number of its first token */
};

void
ps_paging_clear(struct ps_paging *p)
{
	ps_buffer_clear(&p->positions);
	ps_buffer_clear(&p->pages);
}

/* A page lies in the range of its words, so that they and it change together. */
static union ps_topic_page *
open_page(struct ps_paging *p, uint32_t range, uint32_t first_token)
{
	union ps_topic_page *page = ps_put_space(&p->pages, sizeof *page);

	ps_put_u64(&p->positions, (uint64_t)range << (64 - p->range_bits) |
	                              (uint64_t)p->lane << LANE_SHIFT | first_token);
	return page && !p->positions.failed ? memset(page, 0, sizeof *page) : NULL;
}

int
ps_paging_add(struct ps_paging *p, const struct ps_corpus *corpus, struct ps_word_slice slice,
              struct ps_error *err)
{
	union ps_topic_page *page = NULL;
	uint32_t at = 0, page_range = 0;

	for (uint32_t w = slice.first; w < slice.end; w++) {
		struct ps_topic_run run = { .position = corpus->positions[w] };
		uint32_t range = ps_range_of(run.position, p->range_bits);
		uint32_t end = corpus->starts[w + 1];

		for (uint32_t token = corpus->starts[w]; token < end; token += run.tokens) {
			if (!page || range != page_range || at + PS_RUN_HEAD >= PS_PAGE_CELLS) {
				if (!(page = open_page(p, range, token)))
					return ps_fail_memory(err);
				page_range = range;
				at = 0;
			}
			run.topics = corpus->topics + token;
			run.tokens = PS_MIN(end - token, PS_PAGE_CELLS - PS_RUN_HEAD - at);
			ps_topic_page_put(page, &at, run);
		}
	}
	return 0;
}

bool
ps_paging_restore(const struct ps_paging *p, struct ps_corpus *corpus, uint32_t topics)
{
	const union ps_topic_page *pages = (const void *)p->pages.data;
	uint32_t word = 0, token = 0;
	struct ps_topic_run run;

	for (size_t i = 0; i < p->pages.size / sizeof *pages; i++) {
		for (uint32_t at = 0; ps_topic_page_next(&pages[i], &at, &run);) {
			if (word == corpus->words || run.position != corpus->positions[word] ||
			    run.tokens > corpus->starts[word + 1] - token)
				return false;
			memcpy(corpus->topics + token, run.topics, run.tokens * sizeof *run.topics);
			token += run.tokens;
			word += token == corpus->starts[word + 1];
		}
	}
	for (uint32_t i = 0; i < token; i++)
		if (corpus->topics[i] >= topics)
			return false;
	return token == corpus->tokens;
}
