/* What the reader and the writer of formats/model.md share. */
#ifndef PS_STORE_FILE_MODEL_FORMAT_H
#define PS_STORE_FILE_MODEL_FORMAT_H

#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "store/file/model.h"

#define MODEL_MAGIC "\x89PSM\r\n\x1a\n"

enum {
	MAGIC_SIZE = sizeof MODEL_MAGIC - 1,
	MODEL_VERSION = 1,
	CHUNK_SIZE = 1 << 18,
	MAX_CONFIG_SIZE = 1 << 30
};

enum section_kind {
	SECTION_CONFIG = 1,
	SECTION_TABLE,
	SECTION_ROWS,
	SECTION_END
};

/* As it lies in the file.  The head has a checksum of its own, so that size can be trusted. */
struct section_head {
	uint32_t kind, size;
	uint64_t body_sum, head_sum;
};

_Static_assert(sizeof(struct section_head) == 24, "the head has no padding");

/* Each head's sum is the seed of the next, so no section can be dropped, repeated or moved. */
static inline uint64_t
head_sum(const struct section_head *head, uint64_t previous)
{
	return ps_hash(head, offsetof(struct section_head, head_sum), previous);
}

static inline size_t
row_size(const struct ps_table_spec *spec)
{
	return sizeof(uint64_t) + ps_state_width(spec) * sizeof(float);
}

static inline size_t
chunk_rows(const struct ps_table_spec *spec)
{
	return PS_MAX(1, CHUNK_SIZE / row_size(spec));
}

/* The last key of a table so far. */
struct last_key {
	bool started;
	uint64_t key;
};

/* Pass over keys, and return false unless each is above the one before. */
static inline bool
keys_ascend(struct last_key *last_key, const uint64_t *keys, size_t count)
{
	if (count == 0)
		return true;
	if ((last_key->started && keys[0] <= last_key->key) || !ps_keys_ascend(keys, count))
		return false;
	*last_key = (struct last_key){ true, keys[count - 1] };
	return true;
}

#endif
