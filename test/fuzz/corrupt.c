/* The fuzzer's input as edits to what a live cluster sends and stores.  Whatever is not edited
 * stays right, so one edit reaches as deep as the real messages do. */
#include <stdlib.h>

#include "base/hash.h"
#include "fake-cluster.h"

enum {
	MAX_EDITS = 16,
	MAX_MESSAGES = 72, /* about as many as one node gets */
	MAX_FILES = 32,
	CHECKSUM_SIZE = 8
};

enum action {
	OVERWRITE,
	ADD,
	INSERT,
	REMOVE,
	TRUNCATE,
	DELIVER,
	ACTIONS
};

struct edit {
	uint8_t item; /* which message or file, counted from 0 */
	uint8_t kind; /* a verb, and a size from 1 to 8 */
	uint16_t offset;
	unsigned char bytes[8];
};

struct names {
	const char *folder;
	char paths[MAX_FILES][256];
	size_t count;
};

static enum target target;
static struct edit edits[MAX_EDITS];
static size_t edit_count;
static unsigned items;

void
corrupt_begin(enum target chosen, struct ps_bytes input)
{
	target = chosen;
	edit_count = PS_MIN(input.size / sizeof *edits, MAX_EDITS);
	ps_copy(edits, input.data, edit_count * sizeof *edits);
	items = 0;
}

static void
apply(const struct edit *edit, enum action action, struct ps_buffer *b)
{
	size_t at = edit->offset % (b->size + 1), left = b->size - at;
	size_t size = 1 + edit->kind / ACTIONS % sizeof edit->bytes, fits = PS_MIN(size, left);

	if (action == INSERT) {
		must(ps_put_space(b, size));
		memmove(b->data + at + size, b->data + at, left);
		memcpy(b->data + at, edit->bytes, size);
	} else if (left > 0 && action == OVERWRITE) {
		memcpy(b->data + at, edit->bytes, fits);
	} else if (left > 0 && action == ADD) {
		b->data[at] += edit->bytes[0] % 9 - 4;
	} else if (left > 0 && action == REMOVE) {
		memmove(b->data + at, b->data + at + fits, left - fits);
		b->size -= fits;
	} else if (action == TRUNCATE) {
		b->size = at;
	}
}

static unsigned
apply_edits(struct ps_buffer *b, unsigned item, unsigned count)
{
	unsigned deliveries = 1;

	for (const struct edit *e = edits; e < edits + edit_count; e++) {
		if (e->item % count != item)
			continue;
		if (e->kind % ACTIONS == DELIVER)
			deliveries = e->bytes[0] % 2 * 2;
		apply(e, e->kind % ACTIONS, b);
	}
	return deliveries;
}

/* The copy has no room to spare, so that the sanitizer sees a read past its end. */
unsigned
corrupt_message(enum target receiver, struct ps_buffer *message)
{
	unsigned deliveries = receiver == target ? apply_edits(message, items++, MAX_MESSAGES) : 1;

	message->capacity = PS_MAX(message->size, 1);
	message->data = must(realloc(message->data, message->capacity));
	return deliveries;
}

static bool
note_name(void *context, const char *name)
{
	struct names *names = context;

	if (names->count < MAX_FILES && !strchr(name, '/'))
		snprintf(names->paths[names->count++], sizeof names->paths[0], "%s/%s",
		         names->folder, name);
	return true;
}

/* A manifest names each piece by its size and checksum. */
static void
replace_reference(struct ps_buffer *file, const uint64_t old[2], const uint64_t new[2])
{
	void *reference = file->size ? memmem(file->data, file->size, old, 2 * sizeof *old) : NULL;

	if (reference)
		memcpy(reference, new, 2 * sizeof *new);
}

void
corrupt_files(enum target kind, const char *folder)
{
	struct ps_buffer files[MAX_FILES] = { 0 };
	uint64_t digests[MAX_FILES][2][2];
	struct names names = { .folder = folder };
	struct ps_error error;

	if (kind != target)
		return;
	disk.prune(&disk, folder, note_name, &names);
	for (unsigned i = 0; i < names.count; i++) {
		struct ps_buffer *file = &files[i];

		disk.read(&disk, names.paths[i], file, &error);
		digests[i][0][0] = file->size;
		file->size -= CHECKSUM_SIZE;
		memcpy(&digests[i][0][1], file->data + file->size, CHECKSUM_SIZE);
		apply_edits(file, i, (unsigned)names.count);
		digests[i][1][0] = file->size + CHECKSUM_SIZE;
		digests[i][1][1] = ps_hash(file->data, file->size, 0);
	}
	for (size_t i = 0; i < names.count; i++) {
		for (size_t piece = 0; piece < names.count; piece++)
			replace_reference(&files[i], digests[piece][0], digests[piece][1]);
		ps_envelope_end(&files[i]);
		disk.write(&disk, names.paths[i], ps_buffer_bytes(&files[i]), true, &error);
		ps_buffer_free(&files[i]);
	}
}
