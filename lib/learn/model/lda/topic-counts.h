/* Topic counts: how many of a document's tokens, or of a word's, each topic has. */
#ifndef PS_LEARN_MODEL_LDA_TOPIC_COUNTS_H
#define PS_LEARN_MODEL_LDA_TOPIC_COUNTS_H

#include "learn/model/lda/corpus.h"

enum {
	PS_TOPIC_GROUP = 8 /* a row is padded to a multiple of this, with counts of 0 */
};

/* Set the first two members, and zero the rest. */
struct ps_topic_counts {
	uint32_t topic_count; /* which is also the topic of the padding */
	bool is_dense;        /* each has a count for every topic, and no list of them */
	struct ps_topic_count_place {
		uint32_t first; /* in groups */
		uint16_t size;
		bool is_held; /* by a draw that is under way */
	} * places;
	uint16_t *topics;
	float *counts;
	size_t place_capacity, group_capacity;
};

/* One of them.  Its topics ascend, so it depends on the assignments and not on their history. */
struct ps_topic_count_row {
	uint16_t *topics;
	float *counts;
	uint16_t *size;
};

/* Whether it is faster, and takes little more memory, to keep the zeros. */
bool ps_topic_counts_prefer_dense(const struct ps_corpus *corpus, uint32_t topics);

/* Make room for the corpus's documents; or read the sparse rows of some words, whose tokens start
 * at these places, failing them if they are malformed.  Both return -1 when memory runs out. */
int ps_topic_counts_of_documents(struct ps_topic_counts *t, const struct ps_corpus *corpus);
int ps_topic_counts_of_words(struct ps_topic_counts *t, const uint32_t *starts, uint32_t count,
                             struct ps_bytes *rows);
void ps_topic_counts_free(struct ps_topic_counts *t);

/* Count the documents' topics afresh. */
void ps_topic_counts_recount(struct ps_topic_counts *t, const struct ps_corpus *corpus);

static inline struct ps_topic_count_row
ps_topic_counts_row(const struct ps_topic_counts *t, uint32_t index)
{
	struct ps_topic_count_place *place = &t->places[index];
	size_t first = (size_t)place->first * PS_TOPIC_GROUP;

	return (struct ps_topic_count_row){ t->topics + (t->is_dense ? 0 : first),
		                            t->counts + first, &place->size };
}

/* The rest are for a row that is not dense. */

/* How many of its topics are below this one, which is where this one is or belongs. */
static inline uint32_t
ps_topic_count_rank(struct ps_topic_count_row row, uint32_t topic)
{
	typedef int16_t shorts __attribute__((vector_size(PS_TOPIC_GROUP * sizeof(int16_t))));
	shorts below = { 0 };

	for (size_t at = 0, size = *row.size; at < size; at += PS_TOPIC_GROUP)
		below -= *(const shorts *)(row.topics + at) < (int16_t)topic;
	below += __builtin_shufflevector(below, below, 4, 5, 6, 7, 0, 1, 2, 3);
	below += __builtin_shufflevector(below, below, 2, 3, 0, 1, 6, 7, 4, 5);
	return (uint32_t)(below[0] + below[1]);
}

/* A new topic comes with a count of 1, and its place is its rank. */
void ps_topic_count_insert(struct ps_topic_count_row row, uint32_t place, uint32_t topic);
void ps_topic_count_remove(struct ps_topic_count_row row, uint32_t place);

/* Both at once. */
void ps_topic_count_replace(struct ps_topic_count_row row, uint32_t old_place, uint32_t place,
                            uint32_t topic);

#endif
