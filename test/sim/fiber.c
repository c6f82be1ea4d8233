#include "fiber.h"

#include <stdlib.h>
#include <ucontext.h>

#include "sim.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

enum {
	STACK_BYTES = 120 << 10
};

struct side {
	ucontext_t context;
	const void *stack;
	size_t stack_size;
	void *sanitizer_fiber;
};

struct fiber {
	struct side own, caller;
	void (*run)(void *);
	void *argument;
	bool returned;
};

static struct fiber *starting;

/* AddressSanitizer objects to swapcontext, and both sanitizers must be told of the new stack. */
static void
jump(struct side *from, struct side *to, bool for_good)
{
	volatile bool back = false;
	void *fake_stack = NULL;

	getcontext(&from->context);
	if (back) {
#ifdef __SANITIZE_ADDRESS__
		__sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
#endif
		return;
	}
	back = true;
#ifdef __SANITIZE_ADDRESS__
	__sanitizer_start_switch_fiber(for_good ? NULL : &fake_stack, to->stack, to->stack_size);
#endif
#ifdef __SANITIZE_THREAD__
	from->sanitizer_fiber = __tsan_get_current_fiber();
	__tsan_switch_to_fiber(to->sanitizer_fiber, 0);
#endif
	(void)fake_stack;
	(void)for_good;
	setcontext(&to->context);
}

static void
begin(void)
{
	struct fiber *f = starting;

#ifdef __SANITIZE_ADDRESS__
	__sanitizer_finish_switch_fiber(NULL, &f->caller.stack, &f->caller.stack_size);
#endif
	f->run(f->argument);
	f->returned = true;
	jump(&f->own, &f->caller, true);
}

struct fiber *
fiber_new(void (*run)(void *), void *argument)
{
	struct fiber *f = allocate(1, sizeof *f);

	f->run = run;
	f->argument = argument;
	getcontext(&f->own.context);
	f->own.stack = f->own.context.uc_stack.ss_sp = must(malloc(STACK_BYTES));
	f->own.stack_size = f->own.context.uc_stack.ss_size = STACK_BYTES;
	makecontext(&f->own.context, begin, 0);
#ifdef __SANITIZE_THREAD__
	f->own.sanitizer_fiber = __tsan_create_fiber(0);
#endif
	return f;
}

bool
fiber_resume(struct fiber *f)
{
	starting = f;
	jump(&f->caller, &f->own, false);
	if (!f->returned)
		return true;
#ifdef __SANITIZE_THREAD__
	__tsan_destroy_fiber(f->own.sanitizer_fiber);
#endif
	free((void *)f->own.stack);
	free(f);
	return false;
}

void
fiber_yield(struct fiber *f)
{
	jump(&f->own, &f->caller, false);
}
