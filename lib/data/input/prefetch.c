#include "data/input/prefetch.h"

#include <assert.h>
#include <stdlib.h>

#include "base/thread.h"
#include "data/input/batcher.h"

enum {
	MAX_AHEAD = 32,
	MIN_AHEAD = 2, /* however large they are */
	AHEAD_BYTES = 4 << 20,
	PRODUCERS = 2, /* one reads while the other builds, which takes about as long */
	BUFFERS = MAX_AHEAD + PS_PREFETCH_HELD + PRODUCERS
};

struct producer {
	struct ps_prefetcher *owner;
	pthread_t thread;
	struct ps_batch_builder builder;
	struct ps_error error;
};

struct ps_prefetcher {
	struct ps_cancel cancel;
	struct producer producers[PRODUCERS];
	size_t producer_count;
	struct ps_batch_buffer buffers[BUFFERS];

	pthread_mutex_t reading; /* for the next three */
	struct ps_batcher batcher;
	uint64_t batches_read;
	bool has_ended;

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t not_full, not_empty, has_published;
	struct ps_batch_buffer *spare[BUFFERS]; /* a stack, so that few buffers ever grow */
	size_t spares;
	struct ps_batch_buffer *queue[MAX_AHEAD]; /* a ring; NULL is the end of a pass */
	size_t first, queued, queued_bytes;
	uint64_t published;
	enum ps_prefetch_status final_status; /* what follows the queue */
	struct ps_error error;
	bool closing;
};

/* Whether the queue is below its bounds over the divisor. */
static bool
is_below(const struct ps_prefetcher *p, size_t divisor)
{
	return p->queued < MIN_AHEAD || (p->queued + PRODUCERS <= MAX_AHEAD / divisor &&
	                                 p->queued_bytes < AHEAD_BYTES / divisor);
}

static struct ps_batch_buffer *
claim_buffer(struct ps_prefetcher *p)
{
	struct ps_batch_buffer *buffer;

	pthread_mutex_lock(&p->lock);
	while (!p->closing && !(p->spares > 0 && is_below(p, 1)))
		pthread_cond_wait(&p->not_full, &p->lock);
	buffer = p->closing ? NULL : p->spare[--p->spares];
	pthread_mutex_unlock(&p->lock);
	return buffer;
}

/* What one turn at reading gave. */
struct read_result {
	struct ps_batch_buffer *buffer; /* NULL if the reading is over */
	uint64_t number;
	int status; /* ps_batcher_next's */
	bool is_last;
};

static struct read_result
read_next(struct ps_prefetcher *p, struct producer *producer)
{
	struct read_result next = { 0 };

	pthread_mutex_lock(&p->reading);
	if (!p->has_ended && (next.buffer = claim_buffer(p))) {
		next.number = p->batches_read++;
		next.status =
		    ps_batcher_next(&p->batcher, &producer->builder, next.buffer, &producer->error);
		next.is_last = p->batcher.pass >= p->batcher.options.passes;
		p->has_ended = next.status < 0 || next.is_last;
	}
	pthread_mutex_unlock(&p->reading);
	return next;
}

static void
enqueue(struct ps_prefetcher *p, struct read_result next, const struct ps_error *error)
{
	if (next.status > 0)
		p->queued_bytes += next.buffer->packed.bytes.size;
	else
		p->spare[p->spares++] = next.buffer;
	if (next.status < 0) {
		p->error = *error;
		p->final_status = PS_PREFETCH_ERROR;
		return;
	}
	assert(p->queued < MAX_AHEAD);
	p->queue[(p->first + p->queued++) % MAX_AHEAD] = next.status > 0 ? next.buffer : NULL;
	if (next.is_last)
		p->final_status = PS_PREFETCH_PASS_END;
}

/* In the order of reading.  Return whether there is more to read. */
static bool
publish(struct ps_prefetcher *p, struct read_result next, const struct ps_error *error)
{
	const struct ps_prefetch_options *o = &p->batcher.options;
	bool was_empty, has_more;

	pthread_mutex_lock(&p->lock);
	while (p->published != next.number)
		pthread_cond_wait(&p->has_published, &p->lock);
	was_empty = p->queued == 0 && !p->closing;
	if (p->final_status == PS_PREFETCH_NOT_YET)
		enqueue(p, next, error);
	p->published++;
	has_more = p->final_status == PS_PREFETCH_NOT_YET;
	pthread_mutex_unlock(&p->lock);
	pthread_cond_signal(&p->has_published);
	pthread_cond_signal(&p->not_empty);
	if (next.status == 0)
		pthread_cond_signal(&p->not_full); /* its buffer is spare again */
	if (was_empty && o->wake)
		o->wake(o->context);
	return has_more;
}

static void *
produce(void *argument)
{
	struct producer *producer = argument;
	struct read_result next;

	while ((next = read_next(producer->owner, producer)).buffer) {
		if (next.status > 0 &&
		    ps_batch_finish(&producer->builder, next.buffer, &producer->error) < 0)
			next.status = -1;
		if (!publish(producer->owner, next, &producer->error))
			break;
	}
	return NULL;
}

int
ps_prefetch_open(struct ps_prefetcher **out, struct ps_inputs *inputs,
                 const struct ps_prefetch_options *options, struct ps_error *err)
{
	struct ps_prefetcher *p = calloc(1, sizeof *p);

	*out = NULL;
	if (!p)
		return ps_fail_memory(err);
	p->batcher =
	    (struct ps_batcher){ .inputs = inputs, .options = *options, .cancel = &p->cancel };
	p->batcher.options.shuffle &= !ps_inputs_are_followed(inputs);
	pthread_mutex_init(&p->lock, NULL);
	pthread_cond_init(&p->not_full, NULL);
	pthread_cond_init(&p->not_empty, NULL);
	pthread_cond_init(&p->has_published, NULL);
	pthread_mutex_init(&p->reading, NULL);
	for (; p->spares < BUFFERS; p->spares++)
		p->spare[p->spares] = &p->buffers[p->spares];
	p->has_ended = options->start_pass >= options->passes;
	p->final_status = p->has_ended ? PS_PREFETCH_PASS_END : PS_PREFETCH_NOT_YET;
	if (ps_cancel_init(&p->cancel, err) < 0) {
		ps_prefetch_close(p);
		return -1;
	}
	for (; p->producer_count < (options->cores > PRODUCERS ? PRODUCERS : 1);
	     p->producer_count++) {
		struct producer *producer = &p->producers[p->producer_count];

		producer->owner = p;
		if (ps_thread_start(&producer->thread, produce, producer, err) < 0) {
			ps_prefetch_close(p);
			return -1;
		}
	}
	*out = p;
	return 0;
}

static enum ps_prefetch_status
dequeue(struct ps_prefetcher *p, const struct ps_batch **batch)
{
	struct ps_batch_buffer *buffer = p->queue[p->first];

	p->first = (p->first + 1) % MAX_AHEAD;
	p->queued--;
	if (buffer) {
		p->queued_bytes -= buffer->packed.bytes.size;
		*batch = &buffer->batch;
	}
	/* Waking the thread for each batch would cost more than making a small one. */
	if (is_below(p, 2))
		pthread_cond_signal(&p->not_full);
	return buffer ? PS_PREFETCH_BATCH : PS_PREFETCH_PASS_END;
}

enum ps_prefetch_status
ps_prefetch_take(struct ps_prefetcher *p, const struct ps_batch **batch, struct ps_error *err)
{
	enum ps_prefetch_status status;

	*batch = NULL;
	pthread_mutex_lock(&p->lock);
	status = p->queued > 0 ? dequeue(p, batch) : p->final_status;
	if (status == PS_PREFETCH_ERROR)
		*err = p->error;
	pthread_mutex_unlock(&p->lock);
	return status;
}

enum ps_prefetch_status
ps_prefetch_wait(struct ps_prefetcher *p, const struct ps_batch **batch, struct ps_error *err)
{
	pthread_mutex_lock(&p->lock);
	while (p->queued == 0 && p->final_status == PS_PREFETCH_NOT_YET)
		pthread_cond_wait(&p->not_empty, &p->lock);
	pthread_mutex_unlock(&p->lock);
	return ps_prefetch_take(p, batch, err);
}

void
ps_prefetch_release(struct ps_prefetcher *p, const struct ps_batch *batch)
{
	if (!batch)
		return;
	pthread_mutex_lock(&p->lock);
	assert(p->spares < BUFFERS);
	p->spare[p->spares++] = &p->buffers[(const struct ps_batch_buffer *)batch - p->buffers];
	if (p->spares == 1)
		pthread_cond_signal(&p->not_full);
	pthread_mutex_unlock(&p->lock);
}

void
ps_prefetch_close(struct ps_prefetcher *p)
{
	if (!p)
		return;
	pthread_mutex_lock(&p->lock);
	p->closing = true;
	pthread_cond_signal(&p->not_full);
	pthread_mutex_unlock(&p->lock);
	ps_cancel_raise(&p->cancel);
	for (size_t i = 0; i < p->producer_count; i++)
		pthread_join(p->producers[i].thread, NULL);
	ps_batcher_free(&p->batcher);
	for (size_t i = 0; i < PRODUCERS; i++)
		ps_batch_builder_free(&p->producers[i].builder);
	for (size_t i = 0; i < BUFFERS; i++)
		ps_batch_buffer_free(&p->buffers[i]);
	ps_cancel_destroy(&p->cancel);
	pthread_cond_destroy(&p->not_full);
	pthread_cond_destroy(&p->not_empty);
	pthread_cond_destroy(&p->has_published);
	pthread_mutex_destroy(&p->reading);
	pthread_mutex_destroy(&p->lock);
	free(p);
}
