#include "data/input/inventory.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "data/input/private.h"
#include "io/remote/url.h"

#define SMALL_BYTES (UINT64_C(4) << 30)

enum {
	REMOTE_COST = 16, /* of a byte from a server that has versions, in local bytes */
	CHUNK = 1 << 20,
	MAX_ENTRIES = 4096, /* so that the manager's state stays small */
	ENTRY_SIZE = 44
};

/* A run of consecutive files: one, unless there are very many. */
struct entry {
	struct ps_bytes name; /* of the first, without its folder */
	uint64_t size, head, version, stamp, digest;
	bool is_partial; /* the digest was taken here, and stops short of a file's end */
};

struct inventory {
	const struct ps_inputs *inputs; /* NULL if it was decoded */
	uint32_t files, run, count;
	struct entry *entries;
	const struct inventory *wanted; /* what it is being compared with, or NULL */
};

static size_t
count_files(const struct ps_inputs *in)
{
	return in->files.count + in->labels.count;
}

static const struct ps_file *
file_at(const struct ps_inputs *in, size_t i)
{
	return i < in->files.count ? &in->files.items[i] : &in->labels.items[i - in->files.count];
}

static uint64_t
chain(uint64_t hash, uint64_t value)
{
	return ps_hash(&value, sizeof value, hash);
}

void
ps_inventory_summarise(const struct ps_inputs *inputs, struct ps_inventory_summary *summary)
{
	for (size_t i = 0; i < count_files(inputs); i++) {
		summary->stamps = chain(summary->stamps, file_at(inputs, i)->stamp);
		summary->versions = chain(summary->versions, file_at(inputs, i)->version);
	}
}

static bool
is_small(const struct ps_inputs *in)
{
	double cost = 0;

	for (size_t i = 0; i < count_files(in); i++) {
		const struct ps_file *file = file_at(in, i);

		cost +=
		    (double)file->size * (ps_is_url(file->path) && file->version ? REMOTE_COST : 1);
	}
	return cost <= SMALL_BYTES;
}

static int
describe(struct inventory *v, const struct ps_inputs *in, uint32_t run, struct ps_error *err)
{
	uint32_t files = (uint32_t)count_files(in);

	*v = (struct inventory){ in, files, run, .count = (files + run - 1) / run };
	v->entries = calloc(v->count + 1, sizeof *v->entries);
	if (!v->entries)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < files; i++) {
		const struct ps_file *file = file_at(in, i);
		const char *name = ps_path_name(file->path), *slash = strrchr(name, '/');
		struct entry *e = &v->entries[i / run];
		bool is_first = i % run == 0;

		name = slash ? slash + 1 : name;
		if (is_first)
			e->name = ps_bytes_of(name, strlen(name));
		e->size += file->size;
		e->head = chain(e->head, file->head);
		e->version = chain(e->version, file->version);
		e->stamp = file->stamp && (is_first || e->stamp) ? chain(e->stamp, file->stamp) : 0;
	}
	return 0;
}

/* A server that gives no size may never stop, so not all of such a file counts. */
static int
hash_file(const struct ps_file *file, char *chunk, struct entry *e, struct ps_error *err)
{
	uint64_t left = file->size ? file->size : SMALL_BYTES / REMOTE_COST;
	struct ps_channel *c;
	size_t size = CHUNK;
	ssize_t got = 0;

	if (ps_file_open(&c, file, err) < 0)
		return -1;
	for (; left > 0 && size == CHUNK; left -= PS_MIN(left, size)) {
		size = 0;
		while (size < CHUNK &&
		       (got = c->read(c, chunk + size, CHUNK - size, NULL, err)) > 0)
			size += (size_t)got;
		e->digest = ps_hash(chunk, size, e->digest);
	}
	e->is_partial |= !file->size && size == CHUNK;
	c->close(c);
	return got < 0 ? ps_fail_at(err, "%s", file->path) : 0;
}

static bool
is_untouched(const struct entry *ours, const struct entry *theirs)
{
	return ours->stamp && ours->stamp == theirs->stamp;
}

static int
take_digest(void *context, size_t index, struct ps_error *err)
{
	struct inventory *v = context;
	struct entry *e = &v->entries[index];
	const struct entry *wanted = v->wanted ? &v->wanted->entries[index] : NULL;
	size_t stop = PS_MIN((index + 1) * v->run, v->files);
	char *chunk;
	int status = 0;

	if (wanted && (!wanted->digest || is_untouched(e, wanted)))
		return 0;
	if (!(chunk = malloc(CHUNK)))
		return ps_fail_memory(err);
	for (size_t i = index * v->run; status == 0 && i < stop; i++)
		if (!file_at(v->inputs, i)->is_pipe)
			status = hash_file(file_at(v->inputs, i), chunk, e, err);
	free(chunk);
	return status;
}

int
ps_inventory_put(const struct ps_inputs *inputs, enum ps_digests digests, struct ps_buffer *out,
                 struct ps_error *err)
{
	struct inventory v;
	int status = describe(&v, inputs, (uint32_t)(count_files(inputs) / MAX_ENTRIES + 1), err);

	if (status == 0 &&
	    (digests == PS_DIGEST_ALL || (digests == PS_DIGEST_IF_SMALL && is_small(inputs))))
		status = ps_run_concurrently(take_digest, &v, v.count, err);
	ps_put_u32(out, v.files);
	ps_put_u32(out, v.run);
	ps_put_u32(out, v.count);
	for (uint32_t i = 0; status == 0 && i < v.count; i++) {
		const struct entry *e = &v.entries[i];
		uint64_t numbers[] = { e->size, e->head, e->version, e->stamp, e->digest };

		ps_put_blob(out, e->name.data, e->name.size);
		ps_put(out, numbers, sizeof numbers);
	}
	free(v.entries);
	return status == 0 && out->failed ? ps_fail_memory(err) : status;
}

static int
decode(struct inventory *v, struct ps_bytes in, struct ps_error *err)
{
	v->files = ps_get_u32(&in);
	v->run = ps_get_u32(&in);
	v->count = ps_get_count(&in, ENTRY_SIZE);
	v->entries = calloc(v->count + 1, sizeof *v->entries);
	if (!v->entries)
		return ps_fail_memory(err);
	for (struct entry *e = v->entries; e < v->entries + v->count; e++) {
		e->name = ps_get_blob(&in);
		e->size = ps_get_u64(&in);
		e->head = ps_get_u64(&in);
		e->version = ps_get_u64(&in);
		e->stamp = ps_get_u64(&in);
		e->digest = ps_get_u64(&in);
	}
	if (!ps_bytes_done(&in) || v->run == 0 || v->run > v->files + 1 ||
	    v->count != ((uint64_t)v->files + v->run - 1) / v->run)
		return ps_fail(err, "damaged: malformed inventory of the inputs");
	return 0;
}

static int
refuse_file(const struct inventory *v, uint32_t index, const char *what, struct ps_error *err)
{
	const char *vague = v->run > 1 ? ", or a file soon after it," : "";
	struct ps_bytes name = v->entries[index].name;

	if (!v->inputs)
		return ps_fail(err, "%.*s%s %s", (int)name.size, name.data, vague, what);
	return ps_fail(err, "%s%s %s",
	               ps_path_name(file_at(v->inputs, (size_t)index * v->run)->path), vague, what);
}

static bool
starts_alike(const struct entry *a, const struct entry *b)
{
	return a->size == b->size && a->head == b->head;
}

static bool
has_same_name(const struct entry *a, const struct entry *b)
{
	return a->name.size == b->name.size && !memcmp(a->name.data, b->name.data, a->name.size);
}

/* Name the first file in the longer list that is out of step with the shorter. */
static int
refuse_extra_file(const struct inventory *longer, const struct inventory *shorter, const char *what,
                  struct ps_error *err)
{
	uint32_t i = 0;

	while (i < shorter->count && i + 1 < longer->count &&
	       has_same_name(&longer->entries[i], &shorter->entries[i]) &&
	       (longer->run == 1 || starts_alike(&longer->entries[i], &shorter->entries[i])))
		i++;
	return refuse_file(longer, i, what, err);
}

static int
compare(struct inventory *ours, const struct inventory *theirs, struct ps_error *err)
{
	static const char differs[] = "differs from the file that the job began with";

	if (ours->files > theirs->files)
		return refuse_extra_file(ours, theirs, "is new: the job began with different files",
		                         err);
	if (ours->files < theirs->files)
		return refuse_extra_file(theirs, ours,
		                         "is gone: the job began with different files", err);
	for (uint32_t i = 0; i < ours->count; i++)
		if (!starts_alike(&ours->entries[i], &theirs->entries[i]))
			return refuse_file(ours, i, differs, err);
	ours->wanted = theirs;
	if (ps_run_concurrently(take_digest, ours, ours->count, err) < 0)
		return -1;
	for (uint32_t i = 0; i < ours->count; i++) {
		const struct entry *a = &ours->entries[i], *b = &theirs->entries[i];

		if (!is_untouched(a, b) && a->digest != b->digest)
			return refuse_file(ours, i, differs, err);
		if ((!b->digest || a->is_partial) && a->version != b->version)
			return refuse_file(
			    ours, i,
			    "may differ from the file that the job began with: its "
			    "modification time or version has changed (cp -p keeps the time)",
			    err);
	}
	return 0;
}

int
ps_inventory_check(const struct ps_inputs *inputs, struct ps_bytes inventory, struct ps_error *err)
{
	struct inventory ours = { 0 }, theirs = { 0 };
	bool failed = decode(&theirs, inventory, err) < 0 ||
	              describe(&ours, inputs, theirs.run, err) < 0 ||
	              compare(&ours, &theirs, err) < 0;

	free(ours.entries);
	free(theirs.entries);
	return failed ? -1 : 0;
}
