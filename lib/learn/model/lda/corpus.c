#include "learn/model/lda/corpus.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/sort.h"
#include "learn/core/model-spec.h"
#include "learn/model/lda/lda.h"

enum {
	NAME_BYTES = PS_WORD_FLOATS - PS_WORD_BYTES,
	MAX_TOKENS = INT32_MAX
};

/* A key of some block; a word has one in each block that uses it. */
struct key {
	uint64_t position;
	uint32_t tokens;    /* and then, once the words are known, which of them it is */
	uint32_t name : 31; /* its place in names */
	uint32_t is_left_out : 1;
};

struct entry {
	uint32_t key, tokens;
};

static void
keep_names(struct ps_corpus *c, const struct ps_block *block, struct key *keys)
{
	for (uint32_t e = 0; block->fields && e < block->entries; e++)
		keys[ps_block_index(block, e)].name = block->fields[e];
	for (uint32_t k = 0; k < block->keys; k++)
		keys[k].name = (uint32_t)ps_put_key_name(&c->names, (uint16_t)keys[k].name,
		                                         ps_string_at(block->names, k), NAME_BYTES);
}

static int
fail_too_large(struct ps_error *err)
{
	return ps_fail(err, "a lane holds up to 2^31 tokens, and as many documents; raise --lanes");
}

static int
add_row(struct ps_corpus *c, const struct ps_block *block, uint32_t row, size_t first_key,
        struct ps_error *err)
{
	struct key *keys = (struct key *)c->keys.data;
	uint32_t length;

	if (ps_lda_count_tokens(block, row, &length, err) < 0)
		return -1;
	if (length > MAX_TOKENS - c->tokens || c->documents == MAX_TOKENS)
		return fail_too_large(err);
	for (uint32_t e = block->starts[row]; length > 0 && e < block->starts[row + 1]; e++) {
		struct entry entry = { (uint32_t)first_key + ps_block_index(block, e),
			               (uint32_t)(ps_block_value(block, e) *
			                          ps_block_weight(block, row)) };

		if (keys[entry.key].is_left_out) {
			length -= entry.tokens;
		} else if (entry.tokens > 0) {
			keys[entry.key].tokens += entry.tokens;
			ps_put(&c->entries, &entry, sizeof entry);
		}
	}
	c->lengths[c->documents++] = length;
	c->tokens += length;
	return 0;
}

static bool
is_left_out(const struct ps_corpus *c, uint64_t position)
{
	size_t words = c->vocabulary->size / sizeof position;

	return words > 0 &&
	       !ps_find_u64((const void *)c->vocabulary->data, words, ps_key(position));
}

int
ps_corpus_add(struct ps_corpus *c, const struct ps_block *block, struct ps_error *err)
{
	size_t first_key = c->keys.size / sizeof(struct key);
	struct key *keys = block->keys ? ps_put_space(&c->keys, block->keys * sizeof *keys) : NULL;

	c->bad_row = block->rows;
	if (first_key + block->keys > MAX_TOKENS || c->names.size > MAX_TOKENS)
		return fail_too_large(err);
	if ((block->keys && !keys) ||
	    PS_RESERVE(c->lengths, c->length_capacity, (size_t)c->documents + block->rows) < 0)
		return ps_fail_memory(err);
	for (uint32_t k = 0; k < block->keys; k++)
		keys[k] = (struct key){ .position = block->positions[k],
			                .is_left_out = is_left_out(c, block->positions[k]) };
	if (keys && c->is_named)
		keep_names(c, block, keys);
	for (uint32_t row = 0; row < block->rows; row++)
		if (add_row(c, block, row, first_key, err) < 0) {
			c->bad_row = row;
			return -1;
		}
	return c->entries.failed || c->names.failed ? ps_fail_memory(err) : 0;
}

/* Merge the sorted keys into words.  starts[w + 1] is left at the first of word w's tokens. */
static void
list_words(struct ps_corpus *c, const struct ps_sort_item *order, size_t count)
{
	struct key *keys = (struct key *)c->keys.data;
	uint32_t tokens = 0;

	for (size_t i = 0; i < count; i++) {
		struct key *key = &keys[order[i].index];

		if (i == 0 || order[i].key != order[i - 1].key) {
			c->positions[c->words] = key->position;
			c->name_places[c->words] = key->name;
			c->starts[++c->words] = tokens;
		}
		tokens += key->tokens;
		key->tokens = c->words - 1;
	}
}

static void
place_tokens(struct ps_corpus *c)
{
	const struct key *keys = (const struct key *)c->keys.data;
	const struct entry *entry = (const struct entry *)c->entries.data;

	for (uint32_t document = 0; document < c->documents; document++)
		for (uint32_t left = c->lengths[document]; left > 0; left -= entry++->tokens)
			for (uint32_t i = 0; i < entry->tokens; i++)
				c->document_of[c->starts[keys[entry->key].tokens + 1]++] = document;
}

int
ps_corpus_finish(struct ps_corpus *c, struct ps_error *err)
{
	const struct key *keys = (const struct key *)c->keys.data;
	size_t key_count = c->keys.size / sizeof *keys, used = 0, words = 0;
	struct ps_sort_item *order = calloc(2 * key_count + 1, sizeof *order);
	bool is_allocated;

	if (!order)
		return ps_fail_memory(err);
	for (size_t k = 0; k < key_count; k++)
		if (keys[k].tokens > 0)
			order[used++] = (struct ps_sort_item){ keys[k].position, (uint32_t)k };
	ps_sort(order, order + used, used);
	for (size_t i = 0; i < used; i++)
		words += i == 0 || order[i].key != order[i - 1].key;
	c->positions = calloc(words + 1, sizeof *c->positions);
	c->name_places = calloc(words + 1, sizeof *c->name_places);
	c->starts = calloc(words + 1, sizeof *c->starts);
	c->document_of = calloc((size_t)c->tokens + PS_CORPUS_PADDING, sizeof *c->document_of);
	c->topics = calloc((size_t)c->tokens + 1, sizeof *c->topics);
	is_allocated = c->positions && c->name_places && c->starts && c->document_of && c->topics;
	if (is_allocated) {
		list_words(c, order, used);
		place_tokens(c);
	}
	free(order);
	ps_buffer_free(&c->keys);
	ps_buffer_free(&c->entries);
	return is_allocated ? 0 : ps_fail_memory(err);
}

void
ps_corpus_free(struct ps_corpus *c)
{
	free(c->lengths);
	free(c->positions);
	free(c->starts);
	free(c->document_of);
	free(c->topics);
	free(c->name_places);
	ps_buffer_free(&c->names);
	ps_buffer_free(&c->keys);
	ps_buffer_free(&c->entries);
}

void
ps_corpus_randomise(struct ps_corpus *c, uint32_t topics, uint64_t seed)
{
	for (uint32_t i = 0; i < c->tokens; i++)
		c->topics[i] = (uint16_t)ps_scale(ps_random(&seed), topics);
}

/* The words below index / count of all positions. */
static uint32_t
words_before(const struct ps_corpus *c, uint32_t index, uint32_t count)
{
	uint64_t position = (uint64_t)((((unsigned __int128)index << 64) + count - 1) / count);

	return index < count ? (uint32_t)ps_lower_bound(c->positions, c->words, position)
	                     : c->words;
}

struct ps_word_slice
ps_corpus_slice(const struct ps_corpus *c, uint32_t index, uint32_t count)
{
	return (struct ps_word_slice){ words_before(c, index, count),
		                       words_before(c, index + 1, count) };
}

void
ps_corpus_name(const struct ps_corpus *c, uint32_t word, float *row)
{
	const unsigned char *name = c->names.data + c->name_places[word];
	const unsigned char *text = name + sizeof(uint16_t);

	row[PS_WORD_PRESENT] = 1;
	if (!text[0])
		return;
	row[PS_WORD_KNOWN] = 1;
	row[PS_WORD_FIELD_LOW] = name[0];
	row[PS_WORD_FIELD_HIGH] = name[1];
	for (size_t i = 0; text[i]; i++)
		row[PS_WORD_BYTES + i] = text[i];
}

static int
require_count(const char *what, float value, struct ps_error *err)
{
	if (value >= 0 && value == truncf(value))
		return 0;
	return ps_fail(err, "%s %.9g: a topic model takes counts of words, which are whole numbers",
	               what, value);
}

int
ps_lda_count_tokens(const struct ps_block *block, uint32_t row, uint32_t *tokens,
                    struct ps_error *err)
{
	float weight = ps_block_weight(block, row);
	double sum = 0;

	if (require_count("weight", weight, err) < 0)
		return -1;
	for (uint32_t e = block->starts[row]; e < block->starts[row + 1]; e++) {
		if (require_count("value", ps_block_value(block, e), err) < 0)
			return -1;
		sum += ps_block_value(block, e);
	}
	sum *= weight;
	if (sum > PS_LDA_MAX_TOKENS)
		return ps_fail(err, "a document of %.0f tokens; the most is %d, so split it", sum,
		               PS_LDA_MAX_TOKENS);
	*tokens = (uint32_t)sum;
	return 0;
}
