/* ps-eval: score a model, or predict with it. */
#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "learn/eval/eval.h"
#include "learn/eval/export.h"

enum {
	OPTION_PREDICT = 256,
	OPTION_EXPORT,
	OPTION_TOP,
	OPTION_USER,
	OPTION_LIVE
};

static const struct option long_options[] = {
	{ "predict", no_argument, NULL, OPTION_PREDICT },
	{ "export", required_argument, NULL, OPTION_EXPORT },
	{ "top", required_argument, NULL, OPTION_TOP },
	{ "user", required_argument, NULL, OPTION_USER },
	{ "live", no_argument, NULL, OPTION_LIVE },
	{ "cluster", required_argument, NULL, 'c' },
	TEXT_OPTIONS,
	{ 0 },
};

static const struct program program = {
	.help = "usage: ps-eval [OPTION...] MODEL|--live [INPUT...]\n"
	        "Score a model on labelled rows.\n\n"
	        "  --predict            print a prediction for each row instead\n"
	        "  --export FILE        write the model without its solver's state instead\n"
	        "  --top N              print a sketch's most frequent keys instead, or each\n"
	        "                       topic's commonest words\n"
	        "  --top N [--user ID]  or the best unrated items for each user, or for this one\n"
	        "  --live               use the model that a cluster holds\n"
	        "  -c, --cluster ADDR   its manager's address ($PS_CLUSTER)\n" TEXT_HELP,
	.letters = "c:",
	.options = long_options,
};

struct arguments {
	struct ps_eval_options eval;
	const char *cluster, *export;
	bool predict, live, others; /* options than --export and those of the cluster */
};

static void
parse_arguments(struct arguments *a, int argc, char *argv[])
{
	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == 'c')
			a->cluster = optarg;
		if (code == OPTION_TOP)
			a->eval.top = integer_argument(1, UINT32_MAX);
		if (code == OPTION_USER && !optarg[strspn(optarg, " \t")])
			bad_usage("--user \"%s\": expected a user's id", optarg);
		if (code == OPTION_USER)
			a->eval.user = optarg;
		if (code == OPTION_EXPORT)
			a->export = optarg;
		a->others |= code != OPTION_EXPORT && code != OPTION_LIVE && code != 'c';
		a->predict |= code == OPTION_PREDICT;
		a->live |= code == OPTION_LIVE;
		text_option(&a->eval.text, code);
	}
	if (a->predict && a->eval.text.most_bad && !a->eval.text.columns[PS_ID])
		bad_usage(
		    "--max-bad would put the predictions out of step with the rows; add --id");
	if (a->predict && a->eval.top)
		bad_usage("give --predict or --top, not both");
	if (a->cluster && !a->live)
		bad_usage("--cluster applies only with --live");
	if (a->live && !a->cluster)
		a->cluster = getenv("PS_CLUSTER");
	if (a->live && !(a->cluster && a->cluster[0]))
		bad_usage("--live needs a cluster: give -c ADDR, or set PS_CLUSTER");
	if (!a->live && optind == argc)
		bad_usage("expected a MODEL, or --live; see --help");
	a->eval.model = a->live ? NULL : argv[optind++];
	a->eval.inputs = argv + optind;
	a->eval.input_count = (size_t)(argc - optind);
	if (a->export && (a->others || optind < argc))
		bad_usage("--export takes a MODEL or --live, and no INPUT or other option");
	if (a->eval.model && strcmp(a->eval.model, "-") == 0 && optind == argc && !a->eval.top &&
	    !a->export)
		bad_usage("the model is on standard input, so name an INPUT");
}

static void
print_figure(const char *name, double value)
{
	if (!isnan(value))
		printf("%s\t%.8g\n", name, value);
}

static int
print_figures(const struct ps_eval_options *options, struct ps_error *error)
{
	struct ps_figures figures;
	int status = ps_evaluate(options, &figures, stdout, error);

	if (status != 0)
		return status;
	if (figures.one_class)
		warnx("AUC is undefined: it compares the two classes, and every row is of one");
	if (figures.unknown_rows)
		warnx("%" PRIu64 " row%s left out, with labels that the model never saw: %s",
		      figures.unknown_rows, figures.unknown_rows == 1 ? "" : "s",
		      figures.unknown_labels);
	printf("rows\t%" PRIu64 "\n", figures.rows);
	print_figure("logloss", figures.logloss);
	print_figure("auc", figures.auc);
	print_figure("accuracy", figures.accuracy);
	print_figure("rmse", figures.rmse);
	print_figure("calibration", figures.calibration);
	print_figure("unseen", figures.unseen);
	return 0;
}

int
main(int argc, char *argv[])
{
	struct ps_skipped_rows skipped = { 0 };
	struct arguments a = { .eval = { .output = "-", .skipped = &skipped } };
	struct ps_error error;
	int status;

	parse_arguments(&a, argc, argv);
	if (a.live && ps_connect(&a.eval.client, a.cluster, &error) < 0)
		die(&error);
	if (a.export)
		status = ps_export(a.eval.model, a.eval.client, a.export, &error);
	else if (a.predict)
		status = ps_print_predictions(&a.eval, stdout, &error);
	else
		status = print_figures(&a.eval, &error);
	ps_disconnect(a.eval.client);
	show_skipped(&skipped);
	if (status < 0)
		die(&error);
	return finish_output();
}
