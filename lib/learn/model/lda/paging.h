/* A lane's topic assignments as the pages that it pushes (store/rule/topic-pages.h). */
#ifndef PS_LEARN_MODEL_LDA_PAGING_H
#define PS_LEARN_MODEL_LDA_PAGING_H

#include "client/job.h"
#include "learn/model/lda/corpus.h"

/* Set lane and range_bits, and zero the rest; free both buffers. */
struct ps_paging {
	uint32_t lane, range_bits;
	struct ps_buffer positions, pages;
};

void ps_paging_clear(struct ps_paging *p);

/* Append the pages of a slice.  Their keys and runs depend on the corpus and the slice alone. */
int ps_paging_add(struct ps_paging *p, const struct ps_corpus *corpus, struct ps_words_slice slice,
                  struct ps_error *err);

/* For a push of them; or for a pull, which fills them in. */
struct ps_access ps_paging_access(const struct ps_paging *p, int table);

/* Take the topics from the pages of all the slices.  Return false unless they fit the corpus. */
bool ps_paging_restore(const struct ps_paging *p, struct ps_corpus *corpus, uint32_t topics);

#endif
