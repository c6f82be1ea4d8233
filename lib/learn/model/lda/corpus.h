/* A lane's documents, as tokens in the order of their words' positions. */
#ifndef PS_LEARN_MODEL_LDA_CORPUS_H
#define PS_LEARN_MODEL_LDA_CORPUS_H

#include "base/bytes.h"
#include "base/error.h"
#include "data/record/block.h"

enum {
	PS_CORPUS_PADDING = 16 /* zeros after document_of, so that a loop may look ahead */
};

/* Set the first two, and zero the rest. */
struct ps_corpus {
	bool is_named;                      /* the keys' names are kept */
	const struct ps_buffer *vocabulary; /* the keys that count, ascending; empty for all */
	uint32_t documents, tokens, words;
	uint32_t *lengths;     /* [documents] */
	uint64_t *positions;   /* [words], ascending */
	uint32_t *starts;      /* [words + 1]: where each word's tokens start */
	uint32_t *document_of; /* [tokens]: ascending within a word */
	uint16_t *topics;      /* [tokens] */

	uint32_t *name_places; /* [words], in names */
	struct ps_buffer names;

	/* Until it is finished. */
	struct ps_buffer keys, entries;
	size_t length_capacity;
	uint32_t bad_row;
};

/* Some consecutive words, from first to before end. */
struct ps_word_slice {
	uint32_t first, end;
};

/* Add a block's rows.  If bad_row is then less than its rows, that row is the cause of failure. */
int ps_corpus_add(struct ps_corpus *c, const struct ps_block *block, struct ps_error *err);

/* Lay out the tokens, and leave their topics unset. */
int ps_corpus_finish(struct ps_corpus *c, struct ps_error *err);
void ps_corpus_free(struct ps_corpus *c);

/* Give the tokens their first topics. */
void ps_corpus_randomise(struct ps_corpus *c, uint32_t topics, uint64_t seed);

/* The words in one of `count` equal stretches of the positions. */
struct ps_word_slice ps_corpus_slice(const struct ps_corpus *c, uint32_t index, uint32_t count);

/* Fill in a row of table words, which starts as zeros. */
void ps_corpus_name(const struct ps_corpus *c, uint32_t word, float *row);

#endif
