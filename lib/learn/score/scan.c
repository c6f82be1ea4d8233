/* Running a model over the inputs' batches, several at once. */
#include <stdlib.h>

#include "base/thread-pool.h"
#include "base/util.h"
#include "learn/score/evaluation.h"

enum {
	TASKS_PER_THREAD = 2,
	BATCH_ENTRIES = 1 << 18, /* every thread holds a few */
	SPARE_BYTES = 24 << 20   /* for the workspaces beyond the first */
};

struct task {
	struct ps_batch_task given;
	int status;
	struct ps_error error;
};

struct scan {
	struct ps_evaluation *evaluation;
	const struct ps_batch_visitor *visitor;
	void *context;
	struct ps_prefetcher *prefetcher;
	struct task *tasks;
	size_t count, capacity;
};

/* The first batch goes alone, and shows how large a workspace is. */
static size_t
most_tasks(const struct scan *s)
{
	size_t bytes = s->tasks[0].given.inference.work.capacity * sizeof(float);

	return bytes ? PS_MIN(1 + SPARE_BYTES / bytes, s->capacity) : 1;
}

/* Rows that have come from a pipe must not wait for more. */
static enum ps_prefetch_status
take_batches(struct scan *s, struct ps_error *err)
{
	bool is_followed = ps_inputs_are_followed(s->evaluation->inputs);
	enum ps_prefetch_status status;

	s->count = 0;
	do {
		const struct ps_batch **batch = &s->tasks[s->count].given.batch;

		status = is_followed && s->count > 0 ? ps_prefetch_take(s->prefetcher, batch, err)
		                                     : ps_prefetch_wait(s->prefetcher, batch, err);
	} while (status == PS_PREFETCH_BATCH && ++s->count < most_tasks(s));
	return status;
}

static void
work(void *context, size_t index)
{
	const struct scan *s = context;
	struct task *task = &s->tasks[index];

	task->given.evaluation = s->evaluation;
	task->given.inference.scorer = &s->evaluation->scorer;
	task->given.inference.work.bad_row = task->given.batch->block.rows;
	task->given.is_next = index == 0;
	task->given.result = calloc(1, s->visitor->result_size);
	task->status = task->given.result ? s->visitor->work(&task->given, &task->error)
	                                  : ps_fail_memory(&task->error);
}

static int
finish(const struct scan *s, const struct task *task, struct ps_error *err)
{
	const struct ps_batch *batch = task->given.batch;
	uint32_t bad_row = task->given.inference.work.bad_row;

	if (task->status >= 0)
		return s->visitor->finish(&task->given, s->context, err);
	*err = task->error;
	return bad_row < batch->block.rows
	           ? ps_inputs_fail_at(s->evaluation->inputs, &batch->origins[bad_row], err)
	           : -1;
}

static int
visit_batches(struct scan *s, struct ps_error *err)
{
	int status = 0;

	ps_thread_pool_run(ps_process_pool(), work, s, s->count);
	for (const struct task *task = s->tasks; task < s->tasks + s->count; task++) {
		if (status == 0)
			status = finish(s, task, err);
		if (task->given.result && s->visitor->release)
			s->visitor->release(task->given.result);
		free(task->given.result);
		ps_prefetch_release(s->prefetcher, task->given.batch);
	}
	return status;
}

static int
visit_all(struct scan *s, struct ps_error *err)
{
	enum ps_prefetch_status status;
	struct ps_error reading; /* it comes after the batches before it */
	bool any = false;

	do {
		status = take_batches(s, &reading);
		if (visit_batches(s, err) < 0)
			return -1;
		any |= s->count > 0;
	} while (status == PS_PREFETCH_BATCH || status == PS_PREFETCH_NOT_YET);
	if (status == PS_PREFETCH_ERROR) {
		*err = reading;
		return -1;
	}
	return any ? 0
	           : ps_fail(err, "%s: no rows to score", ps_inputs_name(s->evaluation->inputs));
}

int
ps_evaluation_scan(struct ps_evaluation *e, const struct ps_batch_visitor *visitor, void *context,
                   struct ps_error *err)
{
	const struct ps_prefetch_options options = { .parts = 1,
		                                     .passes = 1,
		                                     .batch_entries = BATCH_ENTRIES,
		                                     .pool = ps_process_pool(),
		                                     .wants = visitor->wants };
	struct scan s = { e, visitor, context, .capacity = 1 };
	int status;

	if (options.pool && !e->scorer.client) /* which only one thread may use */
		s.capacity = (size_t)TASKS_PER_THREAD * ps_thread_pool_size(options.pool);
	if (!(s.tasks = calloc(s.capacity, sizeof *s.tasks)))
		return ps_fail_memory(err);
	status = ps_prefetch_open(&s.prefetcher, e->inputs, &options, err);
	if (status == 0)
		status = visit_all(&s, err);
	ps_prefetch_close(s.prefetcher);
	for (size_t i = 0; i < s.capacity; i++)
		ps_inference_free(&s.tasks[i].given.inference);
	free(s.tasks);
	return status;
}
