#include "run/run.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "run/reaper.h"
#include "run/supervisor.h"

/* It lies in memory that the reaper and the supervisor share with the caller. */
struct run {
	const struct ps_run_options *options;
	struct ps_run_dir dir;
	struct ps_run_result outcome;
};

static void
supervise(void *context)
{
	struct run *run = context;

	ps_supervise(run->options, &run->dir, &run->outcome);
}

static void
clean_up(void *context)
{
	struct run *run = context;

	/* The other tasks may be going on without us. */
	if (ps_run_meets_in_etcd(run->options) && !run->dir.temporary && !run->outcome.is_written)
		run->dir.borrowed = true;
	if (!run->outcome.is_written && !run->dir.borrowed) {
		struct ps_run_result cut_short = { .resume_step = run->outcome.resume_step };

		(void)ps_fail(&cut_short.error, "ps-run was interrupted or killed");
		ps_run_result_write(&cut_short, &run->dir);
	}
	ps_run_dir_clean_up(&run->dir, !run->options->listen);
}

/* A pipe must not take the number of a standard stream that the caller has closed. */
static void
fill_standard_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int
ps_run(const struct ps_run_options *options, uint64_t *resume_step, struct ps_error *err)
{
	struct run *run =
	    mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const struct ps_launcher alone = { .one_host = true };
	bool unshared = !options->state && ps_run_meets_in_etcd(options);
	int result;

	*resume_step = 0;
	if (run == MAP_FAILED)
		return ps_fail_memory(err);
	run->options = options;
	fill_standard_streams();
	ps_reaper_prepare(options->launcher.present);
	result =
	    ps_run_dir_open(&run->dir, options->state, unshared ? &alone : &options->launcher, err);
	if (result == 0) {
		result = ps_reaper_run(supervise, clean_up, run, err);
		ps_run_dir_close(&run->dir);
	}
	if (result == 0 && run->outcome.error.kind) {
		*err = run->outcome.error;
		if (run->outcome.is_printed)
			err->text[0] = '\0';
		*resume_step = run->outcome.resume_step;
		result = -1;
	}
	munmap(run, sizeof *run);
	return result;
}
