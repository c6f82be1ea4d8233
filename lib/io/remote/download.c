/* Reading one version of a remote file, across broken connections. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/remote/service.h"

enum {
	GROWTH = 4,
	MAX_REQUEST = 128 << 20
};

struct download {
	struct ps_channel channel;
	const struct ps_object *object;
	uint64_t offset, end; /* of the reader's next byte, and of the file */
	uint64_t request_size;
	struct ps_http *http;
	struct ps_byte_range pending; /* what is left of its response */
};

static int
request_more(struct download *d, const struct ps_cancel *cancel, struct ps_error *err)
{
	const struct ps_object_info *info = &d->object->info;

	if (info->is_sequential && !info->version && d->offset > 0)
		return ps_fail(err, "the transfer broke, and this server gives no way to resume");
	d->pending.start = d->offset;
	d->pending.stop = d->offset + PS_MIN(d->request_size, d->end - d->offset);
	return d->object->service->get(&d->http, d->object, &d->pending, cancel, err);
}

/* Only a response that is read to its end leaves the connection fit for another.  One that goes on
 * past the file's end is of something else than was listed, such as the file inflated. */
static int
finish_request(struct download *d, const struct ps_cancel *cancel, struct ps_error *err)
{
	char extra;
	ssize_t got = ps_http_read(d->http, &extra, 1, cancel, err);

	ps_http_end(&d->http);
	d->request_size = PS_MIN(d->request_size * GROWTH, MAX_REQUEST);
	if (d->pending.stop < d->end)
		return 0;
	return got <= 0 ? (int)got
	                : ps_fail(err,
	                          "the server sends more than the %" PRIu64 " bytes that it "
	                          "gave as the size",
	                          d->end);
}

/* Return how many bytes came that the reader wants; a server may start before them. */
static int
receive(struct download *d, void *data, size_t size, const struct ps_cancel *cancel,
        struct ps_error *err)
{
	bool is_wanted = d->pending.start == d->offset;
	uint64_t left = (is_wanted ? d->pending.stop : d->offset) - d->pending.start;
	ssize_t got = ps_http_read(d->http, data, PS_MIN(size, left), cancel, err);
	int status;

	if (got == 0 && is_wanted && d->object->info.is_unsized) {
		d->end = d->offset;
		return 0;
	}
	if (got <= 0)
		return got < 0 ? (int)got
		               : ps_fail_transient(err, "the server's answer ends early");
	d->pending.start += (uint64_t)got;
	status = d->pending.start == d->pending.stop ? finish_request(d, cancel, err) : 0;
	return status == 0 && is_wanted ? (int)got : status;
}

static ssize_t
read_download(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
              struct ps_error *err)
{
	struct download *d = (struct download *)c;
	struct ps_retry retry = { .cancel = cancel };
	int got = 0;

	while (got == 0 && d->offset < d->end) {
		got = d->http ? receive(d, data, size, cancel, err) : request_more(d, cancel, err);
		if (got < 0)
			ps_http_end(&d->http);
		if (ps_retry(&retry, &got, err))
			got = 0;
	}
	if (got < 0)
		return d->offset > 0 ? ps_fail_at(err, "byte %" PRIu64, d->offset) : -1;
	d->offset += (uint64_t)got;
	return got;
}

static void
close_download(struct ps_channel *c)
{
	ps_http_end(&((struct download *)c)->http);
	free(c);
}

int
ps_download_open(struct ps_channel **out, const struct ps_object *object, uint64_t offset,
                 uint64_t first_size, struct ps_error *err)
{
	struct download *d = malloc(sizeof *d);

	*out = NULL;
	if (!d)
		return ps_fail_memory(err);
	*d = (struct download){ .channel = { .read = read_download, .close = close_download },
		                .object = object,
		                .offset = offset,
		                .end = object->info.is_unsized ? UINT64_MAX : object->info.size,
		                .request_size = first_size };
	*out = &d->channel;
	return 0;
}
