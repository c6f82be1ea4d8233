/* ps-worker: train a model, alone or as one worker of a cluster. */
#include <signal.h>

#include "base/thread.h"
#include "client/admin/control.h"
#include "client/kv/tables.h"
#include "common/endless.h"
#include "common/meter.h"
#include "common/network.h"
#include "common/text.h"
#include "learn/core/model-type.h"
#include "run/launcher.h"
#include "stat/export.h"
#include "wire/filter/filter.h"

#define MODELS "linear, fm, mf, deepfm, mlp, lda or sketch"
#define LOSSES "logistic, squared, hinge or softmax"
#define SOLVERS "ftrl, adagrad, sgd, adam, block or lbfgs"

enum {
	MODEL = 256,
	LOSS,
	CLASSES,
	SOLVER,
	RATE,
	L1,
	L2,
	FACTORS,
	DECAY,
	TOL,
	FILTERS,
	WIDTH,
	DEPTH,
	TOPICS,
	ALPHA,
	BETA,
	BURN_IN,
	NO_BIAS,
	NO_SCALING,
	PASSES,
	VALIDATE,
	PATIENCE,
	BATCH,
	SHUFFLE,
	STALENESS,
	LANES,
	SEED,
	INIT,
	JOB,
	THREADS,
	REPORT,
	LOG,
	TRACE,
	CHECKPOINT,
	RESUME,
	STATE,
	QUIET
};

static const struct option long_options[] = {
	{ "model", required_argument, NULL, MODEL },
	{ "loss", required_argument, NULL, LOSS },
	{ "classes", required_argument, NULL, CLASSES },
	{ "solver", required_argument, NULL, SOLVER },
	{ "rate", required_argument, NULL, RATE },
	{ "l1", required_argument, NULL, L1 },
	{ "l2", required_argument, NULL, L2 },
	{ "factors", required_argument, NULL, FACTORS },
	{ "decay", required_argument, NULL, DECAY },
	{ "tol", required_argument, NULL, TOL },
	{ "filters", required_argument, NULL, FILTERS },
	{ "width", required_argument, NULL, WIDTH },
	{ "depth", required_argument, NULL, DEPTH },
	{ "topics", required_argument, NULL, TOPICS },
	{ "alpha", required_argument, NULL, ALPHA },
	{ "beta", required_argument, NULL, BETA },
	{ "burn-in", required_argument, NULL, BURN_IN },
	{ "no-bias", no_argument, NULL, NO_BIAS },
	{ "no-scaling", no_argument, NULL, NO_SCALING },
	{ "passes", required_argument, NULL, PASSES },
	{ "validate", required_argument, NULL, VALIDATE },
	{ "patience", required_argument, NULL, PATIENCE },
	{ "batch", required_argument, NULL, BATCH },
	{ "shuffle", no_argument, NULL, SHUFFLE },
	{ "staleness", required_argument, NULL, STALENESS },
	{ "lanes", required_argument, NULL, LANES },
	{ "seed", required_argument, NULL, SEED },
	{ "init", required_argument, NULL, INIT },
	{ "job", required_argument, NULL, JOB },
	{ "threads", required_argument, NULL, THREADS },
	{ "report", required_argument, NULL, REPORT },
	{ "log", required_argument, NULL, LOG },
	{ "trace", required_argument, NULL, TRACE },
	{ "checkpoint", required_argument, NULL, CHECKPOINT },
	{ "resume", no_argument, NULL, RESUME },
	{ "state", required_argument, NULL, STATE },
	ENDLESS_OPTIONS,
	{ "quiet", no_argument, NULL, QUIET },
	{ "cluster", required_argument, NULL, 'c' },
	NETWORK_OPTIONS,
	TEXT_OPTIONS,
	{ 0 },
};

static const struct program program = {
	.help =
	    "usage: ps-worker [OPTION...] [-o MODEL] [INPUT...]\n"
	    "Train a model, alone or as one worker of a cluster.\n\n"
	    "  -o MODEL             write the model when the job has finished\n"
	    "  --model NAME         " MODELS " (linear)\n"
	    "  --loss NAME          " LOSSES " (by the labels)\n"
	    "  --classes LIST       the labels, with commas (found in the input)\n"
	    "  --solver NAME        " SOLVERS " (ftrl)\n"
	    "  --rate X             learning rate (by solver and loss)\n"
	    "  --l1 X, --l2 X       penalties on the weights (by solver and loss)\n"
	    "  --factors K          in each embedding (8; for mf, 32)\n"
	    "  --decay X            pull a row's factors toward 0 by this times its error\n"
	    "  --tol X              block, lbfgs: stop when the objective moves less (by solver)\n"
	    "  --width N, --depth N a sketch's counters in a line, and its lines (65536, 5)\n"
	    "  --topics K           lda: how many there are (20)\n"
	    "  --alpha X, --beta X  lda: priors of a document's topics, a topic's words (0.1, "
	    "0.01)\n"
	    "  --burn-in N          lda: passes over which the priors fall to those (40)\n"
	    "  --no-bias            learn no constant term\n"
	    "  --no-scaling         take values as they are, however large or small\n"
	    "  --init MODEL         go on from this model\n"
	    "  --passes N           over the input (1 if it is large, else to convergence)\n"
	    "  --validate INPUT     score this after each pass, and write the best\n"
	    "  --patience N         passes to wait for a better one (3)\n"
	    "  --batch N            rows in a step (growing to 4096)\n"
	    "  --shuffle            take the rows in a new order on each pass\n"
	    "  --no-shuffle         keep their order, even if they are sorted by label\n"
	    "  --seed N             for that order, or a sketch's hash (0)\n"
	    "  --lanes N            shares of the input (one for each worker)\n"
	    "  --staleness N|inf    steps by which a lane may run ahead (0)\n"
	    "  --filters none|LIST  ways to send less (those that pay and lose nothing)\n"
	    "  -c, --cluster ADDR   the manager's address ($PS_CLUSTER, or embed a shard)\n"
	    "  --job NAME           the job to join (this rank's next)\n"
	    "  --threads N          cores to use (this worker's share of them)\n"
	    "  --checkpoint STEPS   save the job's state this often (never)\n"
	    "  --resume             go on from the last checkpoint\n"
	    "  --state DIR          where checkpoints are (the cluster's)\n"
	    "  --report FILE        write the job's figures\n"
	    "  --log FILE           write its figures over time\n"
	    "  --trace FILE         write a timeline of its lanes, for Perfetto\n"
	    "  --quiet              show no progress\n" ENDLESS_HELP NETWORK_HELP TEXT_HELP,
	.letters = "c:o:",
	.options = long_options,
	.print_build = print_kernels,
};

struct worker {
	struct ps_train_options train;
	const char *cluster;
	bool quiet;
	struct meter meter;
	struct ps_skipped_rows skipped;
};

static volatile sig_atomic_t signalled;

static const void *
known(const void *found, const char *option, const char *names)
{
	if (!found)
		bad_usage("%s \"%s\": expected %s", option, optarg, names);
	return found;
}

static void
model_option(struct ps_train_options *o, int code)
{
	struct ps_error error;

	if (code == MODEL)
		o->learner = known(ps_model_type_named(optarg), "--model", MODELS);
	else if (code == LOSS)
		o->loss = known(ps_loss_named(optarg), "--loss", LOSSES);
	else if (code == CLASSES && ps_classes_parse(&o->classes, optarg, &error) < 0)
		die(&error);
	else if (code == SOLVER)
		o->solver = known(ps_solver_named(optarg), "--solver", SOLVERS);
	else if (code == RATE)
		o->tuning.rate = (float)real_argument(1e-30, 1e30);
	else if (code == L1)
		o->tuning.l1 = (float)real_argument(0, 1e30);
	else if (code == L2)
		o->tuning.l2 = (float)real_argument(0, 1e30);
	else if (code == FACTORS)
		o->factoring.factors = (uint32_t)integer_argument(1, PS_MOST_FACTORS);
	else if (code == DECAY)
		o->factoring.decay = (float)real_argument(0, 1000);
	else if (code == TOL)
		o->tolerance = real_argument(0, 1);
	else if (code == WIDTH)
		o->width = (uint32_t)integer_argument(1, UINT32_MAX);
	else if (code == DEPTH)
		o->depth = (uint32_t)integer_argument(1, PS_SKETCH_DEEPEST);
	else if (code == TOPICS)
		o->lda.topics = (uint32_t)integer_argument(2, PS_LDA_MOST_TOPICS);
	else if (code == ALPHA)
		o->lda.alpha = (float)real_argument(PS_LDA_LEAST_PRIOR, PS_LDA_MOST_PRIOR);
	else if (code == BETA)
		o->lda.beta = (float)real_argument(PS_LDA_LEAST_PRIOR, PS_LDA_MOST_PRIOR);
	else if (code == BURN_IN)
		o->burn_in = (uint32_t)integer_argument(0, 1000000);
	else if (code == NO_BIAS)
		o->no_bias = true;
	else if (code == NO_SCALING)
		o->no_scaling = true;
	else if (code == INIT)
		o->init = optarg;
	o->has_burn_in |= code == BURN_IN;
}

static void
schedule_option(struct ps_train_options *o, int code)
{
	if (code == PASSES)
		o->passes = (uint32_t)integer_argument(1, 1000000);
	else if (code == VALIDATE)
		o->validation = optarg;
	else if (code == PATIENCE)
		o->patience = (uint32_t)integer_argument(1, 1000000);
	else if (code == BATCH)
		o->batch = (uint32_t)integer_argument(1, 1000000);
	else if (code == SHUFFLE)
		o->shuffle = true;
	else if (code == SEED)
		o->seed = integer_argument(0, UINT64_MAX);
	else if (code == LANES)
		o->lanes = (uint32_t)integer_argument(1, 4096);
	else if (code == STALENESS)
		o->staleness = (uint32_t)limit_argument(0, 1000000, PS_ASYNCHRONOUS);
}

static void
job_option(struct worker *w, int code)
{
	struct ps_error error;

	if (code == 'o')
		w->train.output = optarg;
	else if (code == 'c')
		w->cluster = optarg;
	else if (code == JOB)
		w->train.job = optarg;
	else if (code == THREADS)
		w->train.plan.threads = (uint32_t)integer_argument(1, PS_MAX_THREADS);
	else if (code == REPORT)
		w->train.report = optarg;
	else if (code == LOG)
		w->train.log = optarg;
	else if (code == TRACE)
		w->train.trace = optarg;
	else if (code == CHECKPOINT)
		w->train.checkpoint_steps = integer_argument(1, UINT32_MAX);
	else if (code == RESUME)
		w->train.resume = true;
	else if (code == STATE)
		w->train.state = optarg;
	else if (code == FILTERS && ps_filters_parse(optarg, &w->train.filters, &error) < 0)
		bad_usage("--filters: %s", error.text);
	else if (code == QUIET)
		w->quiet = true;
}

static void
note_signal(int number)
{
	signalled = number;
}

/* The first signal has the work saved; a second has its usual effect. */
static void
catch_signals(void *context)
{
	static const int numbers[] = { SIGTERM, SIGINT };
	struct sigaction old,
	    action = { .sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART };

	(void)context;
	for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
}

static bool
stop_wanted(void *context)
{
	(void)context;
	return signalled;
}

static void
progress(void *context, const struct ps_progress *now)
{
	show_progress(context, now);
}

static void
validated(void *context, uint64_t passes, const struct ps_figures *figures)
{
	show_validation(context, passes, figures);
}

static void
chose_device(void *context, const char *name, bool is_slow, bool is_leader)
{
	show_device(context, name, is_slow, is_leader);
}

/* Given a cluster, the other tasks may be its manager and shards, so their number says nothing. */
static void
lost_checkpoint(void *context, const char *why)
{
	char line[sizeof(struct ps_error)];

	erase_bar(context);
	snprintf(line, sizeof line, "the model is written, but not the last checkpoint: %s", why);
	notice(line);
}

static int
check_launch(struct ps_client *client, struct ps_error *err)
{
	struct ps_launcher launcher;

	if (!ps_client_embedded(client))
		return 0;
	if (ps_launcher_find(&launcher, err) < 0)
		return -1;
	if (!launcher.name)
		return 0;
	return ps_fail_usage(err,
	                     "%s has started %u tasks, and each would train alone; put ps-run in "
	                     "front for one job, or set PS_LAUNCH=none for separate ones",
	                     launcher.name, launcher.tasks);
}

int
main(int argc, char *argv[])
{
	static struct worker w = { .train = PS_TRAIN_DEFAULTS };
	struct ps_train_hooks hooks = { .stop_wanted = stop_wanted, .context = &w.meter };
	struct ps_client *client;
	struct ps_error error;
	int status;

	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		model_option(&w.train, code);
		schedule_option(&w.train, code);
		endless_option(&w.train.endless, code);
		job_option(&w, code);
		network_option(&w.train.plan, code);
		text_option(&w.train.text, code);
	}
	w.train.skipped = &w.skipped;
	w.train.inputs = argv + optind;
	w.train.input_count = (size_t)(argc - optind);
	if (ps_train_check_options(&w.train, &error) < 0 ||
	    ps_connect_or_embed(&client, w.cluster, w.train.plan.threads, &error) < 0)
		die(&error);
	hooks.progress = w.quiet ? NULL : progress;
	hooks.validated = w.quiet ? NULL : validated;
	hooks.chose_device = chose_device;
	hooks.lost_checkpoint = lost_checkpoint;
	w.meter.is_quiet = w.quiet;
	if (w.train.endless.save_every_us ||
	    (w.train.checkpoint_steps && ps_client_embedded(client)))
		hooks.started = catch_signals;
	status = check_launch(client, &error);
	if (status == 0)
		status = ps_train(client, &w.train, &hooks, &error);
	status = ps_history_export_after_job(client, w.train.log, w.train.trace, status, &error);
	ps_disconnect(client);
	erase_bar(&w.meter);
	show_skipped(&w.skipped);
	if (status < 0)
		die(&error);
	return 0;
}
