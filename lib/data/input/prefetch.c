#include "data/input/prefetch.h"

#include <stdlib.h>

#include "base/thread.h"
#include "data/input/batcher.h"

enum {
	MOST_AHEAD = 32,
	LEAST_AHEAD = 2, /* however large they are */
	AHEAD_BYTES = 4 << 20,
	HANDS = 2, /* one reads while the other builds, which takes about as long */
	TRAYS = MOST_AHEAD + PS_PREFETCH_HELD + HANDS
};

struct hand {
	struct ps_prefetcher *feed;
	pthread_t thread;
	struct ps_batch_builder bench;
	struct ps_error error;
};

struct ps_prefetcher {
	struct ps_cancel cancel;
	struct hand hands[HANDS];
	size_t hand_count;
	struct ps_batch_buffer trays[TRAYS];

	pthread_mutex_t reading; /* for the next three */
	struct ps_batcher batcher;
	uint64_t batches_read;
	bool has_ended;

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_room, has_news, has_published;
	struct ps_batch_buffer *spare[TRAYS]; /* a stack, so that few trays ever grow */
	size_t spares;
	struct ps_batch_buffer *queue[MOST_AHEAD]; /* a ring; NULL is the end of a pass */
	size_t first, queued, queued_bytes;
	uint64_t published;
	enum ps_prefetch_status afterwards; /* what follows the queue */
	struct ps_error error;
	bool closing;
};

/* Whether the queue is below 1/share of its bounds. */
static bool
is_below(const struct ps_prefetcher *f, size_t share)
{
	return f->queued < LEAST_AHEAD ||
	       (f->queued + HANDS <= MOST_AHEAD / share && f->queued_bytes < AHEAD_BYTES / share);
}

static struct ps_batch_buffer *
claim_tray(struct ps_prefetcher *f)
{
	struct ps_batch_buffer *tray;

	pthread_mutex_lock(&f->lock);
	while (!f->closing && !(f->spares > 0 && is_below(f, 1)))
		pthread_cond_wait(&f->has_room, &f->lock);
	tray = f->closing ? NULL : f->spare[--f->spares];
	pthread_mutex_unlock(&f->lock);
	return tray;
}

/* What one turn at reading gave. */
struct outcome {
	struct ps_batch_buffer *tray; /* NULL if the feed is over */
	uint64_t number;
	int status; /* ps_batcher_next's */
	bool is_last;
};

static struct outcome
read_next(struct ps_prefetcher *f, struct hand *hand)
{
	struct outcome next = { 0 };

	pthread_mutex_lock(&f->reading);
	if (!f->has_ended && (next.tray = claim_tray(f))) {
		next.number = f->batches_read++;
		next.status = ps_batcher_next(&f->batcher, &hand->bench, next.tray, &hand->error);
		next.is_last = f->batcher.pass >= f->batcher.options.passes;
		f->has_ended = next.status < 0 || next.is_last;
	}
	pthread_mutex_unlock(&f->reading);
	return next;
}

static void
enqueue(struct ps_prefetcher *f, struct outcome next, const struct ps_error *error)
{
	if (next.status > 0)
		f->queued_bytes += next.tray->packed.bytes.size;
	else
		f->spare[f->spares++] = next.tray;
	if (next.status < 0) {
		f->error = *error;
		f->afterwards = PS_PREFETCH_ERROR;
		return;
	}
	f->queue[(f->first + f->queued++) % MOST_AHEAD] = next.status > 0 ? next.tray : NULL;
	if (next.is_last)
		f->afterwards = PS_PREFETCH_PASS_END;
}

/* In the order of reading.  Return whether the feed goes on. */
static bool
publish(struct ps_prefetcher *f, struct outcome next, const struct ps_error *error)
{
	const struct ps_prefetch_options *o = &f->batcher.options;
	bool is_news, goes_on;

	pthread_mutex_lock(&f->lock);
	while (f->published != next.number)
		pthread_cond_wait(&f->has_published, &f->lock);
	is_news = f->queued == 0 && !f->closing;
	if (f->afterwards == PS_PREFETCH_NOT_YET)
		enqueue(f, next, error);
	f->published++;
	goes_on = f->afterwards == PS_PREFETCH_NOT_YET;
	pthread_mutex_unlock(&f->lock);
	pthread_cond_signal(&f->has_published);
	pthread_cond_signal(&f->has_news);
	if (next.status == 0)
		pthread_cond_signal(&f->has_room); /* its tray is spare again */
	if (is_news && o->wake)
		o->wake(o->context);
	return goes_on;
}

static void *
produce(void *argument)
{
	struct hand *hand = argument;
	struct outcome next;

	while ((next = read_next(hand->feed, hand)).tray) {
		if (next.status > 0 && ps_batch_finish(&hand->bench, next.tray, &hand->error) < 0)
			next.status = -1;
		if (!publish(hand->feed, next, &hand->error))
			break;
	}
	return NULL;
}

static void
free_feed(struct ps_prefetcher *f)
{
	ps_batcher_free(&f->batcher);
	for (size_t i = 0; i < HANDS; i++)
		ps_batch_builder_free(&f->hands[i].bench);
	for (size_t i = 0; i < TRAYS; i++)
		ps_batch_buffer_free(&f->trays[i]);
	ps_cancel_destroy(&f->cancel);
	pthread_cond_destroy(&f->has_room);
	pthread_cond_destroy(&f->has_news);
	pthread_cond_destroy(&f->has_published);
	pthread_mutex_destroy(&f->reading);
	pthread_mutex_destroy(&f->lock);
	free(f);
}

int
ps_prefetch_open(struct ps_prefetcher **out, struct ps_inputs *inputs,
                 const struct ps_prefetch_options *options, struct ps_error *err)
{
	struct ps_prefetcher *f = calloc(1, sizeof *f);

	*out = NULL;
	if (!f)
		return ps_fail_memory(err);
	f->batcher =
	    (struct ps_batcher){ .inputs = inputs, .options = *options, .cancel = &f->cancel };
	f->batcher.options.shuffle &= !ps_inputs_are_followed(inputs);
	pthread_mutex_init(&f->lock, NULL);
	pthread_cond_init(&f->has_room, NULL);
	pthread_cond_init(&f->has_news, NULL);
	pthread_cond_init(&f->has_published, NULL);
	pthread_mutex_init(&f->reading, NULL);
	for (; f->spares < TRAYS; f->spares++)
		f->spare[f->spares] = &f->trays[f->spares];
	f->has_ended = options->start_pass >= options->passes;
	f->afterwards = f->has_ended ? PS_PREFETCH_PASS_END : PS_PREFETCH_NOT_YET;
	if (ps_cancel_init(&f->cancel, err) < 0) {
		free_feed(f);
		return -1;
	}
	for (; f->hand_count < (options->cores > HANDS ? HANDS : 1); f->hand_count++) {
		struct hand *hand = &f->hands[f->hand_count];

		hand->feed = f;
		if (ps_thread_start(&hand->thread, produce, hand, err) < 0) {
			ps_prefetch_close(f);
			return -1;
		}
	}
	*out = f;
	return 0;
}

static enum ps_prefetch_status
dequeue(struct ps_prefetcher *f, const struct ps_batch **batch)
{
	struct ps_batch_buffer *tray = f->queue[f->first];

	f->first = (f->first + 1) % MOST_AHEAD;
	f->queued--;
	if (tray) {
		f->queued_bytes -= tray->packed.bytes.size;
		*batch = &tray->batch;
	}
	/* Waking the thread for each batch would cost more than making a small one. */
	if (is_below(f, 2))
		pthread_cond_signal(&f->has_room);
	return tray ? PS_PREFETCH_BATCH : PS_PREFETCH_PASS_END;
}

static enum ps_prefetch_status
take(struct ps_prefetcher *f, bool wait, const struct ps_batch **batch, struct ps_error *err)
{
	enum ps_prefetch_status status;

	*batch = NULL;
	pthread_mutex_lock(&f->lock);
	while (wait && f->queued == 0 && f->afterwards == PS_PREFETCH_NOT_YET)
		pthread_cond_wait(&f->has_news, &f->lock);
	status = f->queued > 0 ? dequeue(f, batch) : f->afterwards;
	if (status == PS_PREFETCH_ERROR)
		*err = f->error;
	pthread_mutex_unlock(&f->lock);
	return status;
}

enum ps_prefetch_status
ps_prefetch_take(struct ps_prefetcher *feed, const struct ps_batch **batch, struct ps_error *err)
{
	return take(feed, false, batch, err);
}

enum ps_prefetch_status
ps_prefetch_wait(struct ps_prefetcher *feed, const struct ps_batch **batch, struct ps_error *err)
{
	return take(feed, true, batch, err);
}

void
ps_prefetch_release(struct ps_prefetcher *feed, const struct ps_batch *batch)
{
	if (!batch)
		return;
	pthread_mutex_lock(&feed->lock);
	feed->spare[feed->spares++] =
	    &feed->trays[(const struct ps_batch_buffer *)batch - feed->trays];
	if (feed->spares == 1)
		pthread_cond_signal(&feed->has_room);
	pthread_mutex_unlock(&feed->lock);
}

void
ps_prefetch_close(struct ps_prefetcher *feed)
{
	if (!feed)
		return;
	pthread_mutex_lock(&feed->lock);
	feed->closing = true;
	pthread_cond_signal(&feed->has_room);
	pthread_mutex_unlock(&feed->lock);
	ps_cancel_raise(&feed->cancel);
	for (size_t i = 0; i < feed->hand_count; i++)
		pthread_join(feed->hands[i].thread, NULL);
	free_feed(feed);
}
