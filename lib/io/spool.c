#include "io/spool.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"

enum {
	IN_MEMORY = 8 << 20,
	COPY_SIZE = 64 << 10
};

struct ps_spool {
	struct ps_channel channel;
	const char *path;
	struct ps_channel *pipe;
	struct ps_buffer head;
	int tail; /* the file that holds what follows the head, or -1 */
	uint64_t stored, at;
	bool keep, ended, in_use;
	bool lost; /* bytes were read and not kept */
};

static int
store(struct ps_spool *s, const void *data, size_t size, struct ps_error *err)
{
	if (s->stored < IN_MEMORY) {
		ps_put(&s->head, data, size);
		if (s->head.failed)
			return ps_fail_memory(err);
	} else {
		if (s->tail < 0)
			s->tail = ps_temporary_file();
		if (s->tail < 0 || ps_write_all(s->tail, data, size) < 0)
			return ps_fail_errno(err, "cannot keep a copy in %s (set TMPDIR)",
			                     ps_temporary_folder());
	}
	s->stored += size;
	return 0;
}

static ssize_t
read_stored(const struct ps_spool *s, void *data, size_t size, uint64_t offset,
            struct ps_error *err)
{
	ssize_t got;

	if (offset < s->head.size) {
		size = PS_MIN(size, s->head.size - offset);
		memcpy(data, s->head.data + offset, size);
		return (ssize_t)size;
	}
	got = pread(s->tail, data, size, (off_t)(offset - s->head.size));
	return got > 0 ? got
	               : ps_fail_errno(err, "cannot read its copy in %s", ps_temporary_folder());
}

static ssize_t
read_pipe(struct ps_spool *s, void *data, size_t size, const struct ps_cancel *cancel,
          struct ps_error *err)
{
	ssize_t got = s->ended ? 0 : s->pipe->read(s->pipe, data, size, cancel, err);

	s->ended = got == 0;
	if (got <= 0)
		return got;
	s->lost = !s->keep || store(s, data, (size_t)got, err) < 0;
	return s->keep && s->lost ? -1 : got;
}

static ssize_t
read_spool(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
           struct ps_error *err)
{
	struct ps_spool *s = (struct ps_spool *)c;
	ssize_t got = s->at < s->stored ? read_stored(s, data, size, s->at, err)
	                                : read_pipe(s, data, size, cancel, err);

	s->at += got > 0 ? (uint64_t)got : 0;
	return got;
}

static bool
wait_for_spool(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel)
{
	struct ps_spool *s = (struct ps_spool *)c;

	return s->at < s->stored || s->ended || s->pipe->wait(s->pipe, until_us, cancel);
}

static void
close_spool(struct ps_channel *c)
{
	((struct ps_spool *)c)->in_use = false;
}

int
ps_spool_create(struct ps_spool **out, const char *path, struct ps_error *err)
{
	*out = malloc(sizeof **out);
	if (!*out)
		return ps_fail_memory(err);
	**out = (struct ps_spool){ .channel = { .read = read_spool, .close = close_spool },
		                   .path = path,
		                   .tail = -1 };
	return 0;
}

void
ps_spool_free(struct ps_spool *spool)
{
	if (!spool)
		return;
	if (spool->pipe)
		spool->pipe->close(spool->pipe);
	if (spool->tail >= 0)
		close(spool->tail);
	ps_buffer_free(&spool->head);
	free(spool);
}

int
ps_spool_open(struct ps_channel **out, struct ps_spool *spool, bool keep, struct ps_error *err)
{
	*out = NULL;
	if (spool->in_use || spool->lost)
		return ps_fail(err, "%s: this pipe cannot be read again",
		               ps_path_name(spool->path));
	if (!spool->pipe && ps_channel_open(&spool->pipe, spool->path, err) < 0)
		return -1;
	spool->channel.wait = spool->pipe->wait ? wait_for_spool : NULL;
	spool->in_use = true;
	spool->keep = keep;
	spool->at = 0;
	*out = &spool->channel;
	return 0;
}

static int
read_spool_at(struct ps_channel *c, void *data, size_t size, uint64_t offset,
              const struct ps_cancel *cancel, struct ps_error *err)
{
	ssize_t got = 0;

	(void)cancel;
	for (size_t done = 0; got >= 0 && done < size; done += (size_t)got)
		got = read_stored((struct ps_spool *)c, (char *)data + done, size - done,
		                  offset + done, err);
	return got < 0 ? -1 : 0;
}

static void
close_and_free(struct ps_channel *c)
{
	ps_spool_free((struct ps_spool *)c);
}

/* A spool that has kept all its bytes serves as it is. */
int
ps_spool_wrap(struct ps_channel **channel, struct ps_bytes head, const struct ps_cancel *cancel,
              struct ps_error *err)
{
	struct ps_spool *s = (struct ps_spool *)*channel;
	char bytes[COPY_SIZE];

	if ((*channel)->read != read_spool || s->lost) {
		if (ps_spool_create(&s, "", err) < 0)
			return -1;
		s->pipe = *channel;
		s->channel.close = close_and_free;
		*channel = &s->channel;
		if (store(s, head.data, head.size, err) < 0)
			return -1;
	}
	for (s->keep = true; !s->ended;)
		if (read_pipe(s, bytes, sizeof bytes, cancel, err) < 0)
			return -1;
	s->channel.read_at = read_spool_at;
	s->channel.size = s->stored;
	return 0;
}
