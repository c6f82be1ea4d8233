/* ps-run: start a cluster, run copies of a command in it, and stop it. */
#include <signal.h>
#include <stdlib.h>

#include "base/thread.h"
#include "common/cluster.h"
#include "common/daemon.h"
#include "common/libraries.h"
#include "common/program.h"
#include "common/shape.h"
#include "run/interface.h"
#include "run/resume-hint.h"
#include "run/run.h"

enum {
	OPTION_STATE = 256,
	OPTION_LISTEN,
	OPTION_INTERFACE,
	OPTION_KEY,
	OPTION_INSECURE,
	OPTION_MEMORY,
	OPTION_THREADS,
	OPTION_RULE_LIBRARY
};

static const struct program program = {
	.help =
	    "usage: ps-run [-s SHARDS] [-w WORKERS] [-r REPLICAS] [OPTION...] COMMAND [ARG...]\n"
	    "Start a cluster, run copies of COMMAND in it, and stop it.  Under srun or mpirun\n"
	    "the tasks make one cluster between them, and each runs one copy.\n"
	    "\n"
	    "  -s SHARDS      shards to start (1)\n"
	    "  -w WORKERS     copies of COMMAND to run (1, or one for each task)\n"
	    "  -r REPLICAS    extra copies of each range; fewer than SHARDS (0)\n"
	    "  --state DIR    for the address, pids, checkpoints and result (a temporary one)\n"
	    "  --listen ADDR  for the manager: HOST:PORT or ipc://PATH (a socket in DIR)\n"
	    "  --interface NAME|SUBNET\n"
	    "                 the network to listen on (one that all the tasks reach)\n"
	    "  -c, --cluster etcd://HOST:PORT/NAME\n"
	    "                 keep the manager's state there, for standbys (in DIR)\n"
	    "  --key FILE     the cluster's key (a new one, in DIR)\n"
	    "  --insecure     use no key, even beyond loopback\n"
	    "  --ranges N     ranges that the keys are cut into (as for ps-manager)\n"
	    "  --memory SIZE  each shard's limit, such as 16G (as for ps-shard)\n"
	    "  --threads N    each shard's (its share of the cores, up to 8)\n"
	    "  --rule-library FILE\n"
	    "                 update rules for every shard to load; repeatable\n",
	.letters = "+c:s:w:r:",
	.options =
	    (const struct option[]){
	        { "state", required_argument, NULL, OPTION_STATE },
	        { "listen", required_argument, NULL, OPTION_LISTEN },
	        { "interface", required_argument, NULL, OPTION_INTERFACE },
	        { "cluster", required_argument, NULL, 'c' },
	        { "key", required_argument, NULL, OPTION_KEY },
	        { "insecure", no_argument, NULL, OPTION_INSECURE },
	        { "ranges", required_argument, NULL, OPTION_RANGES },
	        { "memory", required_argument, NULL, OPTION_MEMORY },
	        { "threads", required_argument, NULL, OPTION_THREADS },
	        { "rule-library", required_argument, NULL, OPTION_RULE_LIBRARY },
	        { 0 } },
};

static void
settle_place(struct ps_run_options *options)
{
	struct ps_launcher *launcher = &options->launcher;
	struct ps_error error;

	if (options->interface && options->listen)
		bad_usage("--interface and --listen exclude each other");
	if ((options->interface && ps_interface_check(options->interface, &error) < 0) ||
	    ps_launcher_find(launcher, &error) < 0)
		die(&error);
	if (!launcher->name)
		return;
	if (options->shape.workers && options->shape.workers != launcher->tasks)
		bad_usage("-w %u: %s has started %u tasks, and each runs one copy",
		          options->shape.workers, launcher->name, launcher->tasks);
	if (launcher->anonymous && !options->state && !options->cluster)
		bad_usage("%s does not tell one launch from another; give each its own --state",
		          launcher->name);
	options->shape.workers = launcher->tasks;
}

static void
parse_options(struct ps_run_options *options, int argc, char *argv[])
{
	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == OPTION_STATE)
			options->state = optarg;
		else if (code == OPTION_LISTEN)
			options->listen = optarg;
		else if (code == OPTION_INTERFACE)
			options->interface = optarg;
		else if (code == 'c')
			options->cluster = etcd_argument();
		else if (code == OPTION_KEY)
			options->key = optarg;
		else if (code == OPTION_INSECURE)
			options->insecure = true;
		else if (code == OPTION_MEMORY)
			options->memory = size_argument();
		else if (code == OPTION_THREADS)
			options->threads = (unsigned)integer_argument(1, PS_MAX_THREADS);
		else if (code == OPTION_RULE_LIBRARY)
			add_rule_library(&options->libraries);
		else
			shape_option(&options->shape, code);
	}
	check_key_options(options->key, options->insecure);
	settle_place(options);
	settle_shape(&options->shape);
	if (optind == argc)
		bad_usage("no command to run; see --help");
	options->command = argv + optind;
}

/* A shell stops its script only if the program dies of the signal too. */
static void
die_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void
advise(char *argv[], const struct ps_run_options *options, uint64_t step)
{
	char *advice = ps_resume_hint(argv, options->command, options->launcher.name, step);

	if (advice)
		notice(advice);
	free(advice);
}

int
main(int argc, char *argv[])
{
	struct ps_run_options options = { .notice = notice };
	struct ps_error error;
	uint64_t resume_step;
	int result;

	parse_options(&options, argc, argv);
	result = ps_run(&options, &resume_step, &error);
	if (result > 0)
		die_of(result);
	if (result < 0 && error.text[0])
		notice(error.text);
	if (resume_step)
		advise(argv, &options, resume_step);
	return result < 0 ? error.kind : result > 0;
}
