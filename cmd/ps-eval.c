/* ps-eval: score a model, or predict with it. */
#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread-pool.h"
#include "base/thread.h"
#include "base/util.h"
#include "common/cluster.h"
#include "common/input-summary.h"
#include "common/program.h"
#include "learn/eval/eval.h"

struct arguments {
	struct ps_eval_options eval;
	const char *cluster, *export;
	uint32_t threads;
	bool predict, importance, live;
};

static const struct program program = {
	.usage = "usage: ps-eval [OPTION...] MODEL|--live [INPUT...]\n"
	         "Score a model on labelled rows.\n",
};

static int
parse_user(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	if (!text[strspn(text, " \t")])
		return ps_option_refuse(option, text, err, "a user's id");
	*(const char **)field = text;
	return 0;
}

static const struct ps_option_type ps_option_user = { .parse = parse_user };

#define FIELD(field, type) PS_OPTION(struct arguments, field, type)

static const struct ps_option rows[] = {
	{ "--group", "COLUMN", "add the AUC within groups of rows, such as each user's",
	  FIELD(eval.text.group, text) },
	{ "--plot", "FILE", "draw the ROC, precision-recall and calibration curves as SVG",
	  FIELD(eval.plot, text) },
	{ "--importance", NULL, "print how much each column matters to the loss instead",
	  FIELD(importance, switch) },
	{ "--predict", NULL, "print a prediction for each row instead", FIELD(predict, switch) },
	{ "--export", "FILE", "write the model without its solver's state instead",
	  FIELD(export, text) },
	{ "--top", "N",
	  "print a sketch's most frequent keys instead, or each topic's commonest words, or the "
	  "best unrated items for each user",
	  FIELD(eval.top, u64), .least = 1, .most = UINT32_MAX },
	{ "--user", "ID", "with --top, for this user alone", FIELD(eval.user, user) },
	{ "--live", NULL, "use the model that a cluster holds", FIELD(live, switch) },
	CLUSTER_OPTION(FIELD(cluster, text)),
	{ "--threads", "N", "cores to use (all)", FIELD(threads, u32), .least = 1,
	  .most = PS_MAX_THREADS },
	{ 0 },
};

/* The first few each print something else than the figures, to which the others add. */
static void
check_modes(const struct ps_option_group *groups)
{
	static const char *const names[] = { "--importance", "--predict", "--top",
		                             "--export",     "--group",   "--plot" };
	const size_t modes = 4;

	for (size_t i = 0; i < modes; i++)
		for (size_t j = i + 1; j < PS_COUNT(names); j++)
			if (ps_option_given(groups, names[i]) && ps_option_given(groups, names[j]))
				bad_usage("give %s or %s, not both", names[i], names[j]);
}

static void
parse_arguments(struct arguments *a, int argc, char *argv[])
{
	struct ps_option_group groups[] = { { .rows = rows, .values = a },
		                            PS_TEXT_OPTIONS(&a->eval.text),
		                            { 0 } };
	struct operands operands = parse_command_line(&program, groups, argc, argv);
	bool has_text_options = groups[1].given;

	if (a->predict && a->eval.text.most_bad && !a->eval.text.columns[PS_ID])
		bad_usage(
		    "--max-bad would put the predictions out of step with the rows; add --id");
	check_modes(groups);
	if (a->cluster && !a->live)
		bad_usage("--cluster applies only with --live");
	if (a->live && !a->cluster)
		a->cluster = getenv("PS_CLUSTER");
	if (a->live && !(a->cluster && a->cluster[0]))
		bad_usage("--live needs a cluster: give -c ADDR, or set PS_CLUSTER");
	if (!a->live && operands.count == 0)
		bad_usage("expected a MODEL, or --live; see --help");
	a->eval.model = a->live ? NULL : operands.words[0];
	a->eval.inputs = operands.words + !a->live;
	a->eval.input_count = operands.count - !a->live;
	if (a->export && (a->eval.input_count || a->eval.user || has_text_options))
		bad_usage("--export takes a MODEL or --live, and no INPUT or other option");
	if (a->eval.model && strcmp(a->eval.model, "-") == 0 && !a->eval.input_count &&
	    !a->eval.top && !a->export)
		bad_usage("the model is on standard input, so name an INPUT");
}

static void
print_figure(const char *name, double value)
{
	if (!isnan(value))
		printf("%s\t%.8g\n", name, value);
}

static void
warn_of_unknown(uint64_t count, const char *labels)
{
	if (count)
		warnx("%" PRIu64 " row%s left out, with labels that the model never saw: %s", count,
		      count == 1 ? "" : "s", labels);
}

static void
warn_of_gaps(const struct ps_figures *f, bool has_groups)
{
	if (f->one_class)
		warnx("AUC is undefined: it compares the two classes, and every row is of one");
	else if (has_groups && isnan(f->group_auc))
		warnx("group_auc is undefined: no group has both classes");
	if (f->ungrouped_rows)
		warnx("%" PRIu64 " row%s left out of group_auc, with no value for --group",
		      f->ungrouped_rows, f->ungrouped_rows == 1 ? "" : "s");
	warn_of_unknown(f->unknown_rows, f->unknown_labels);
}

static int
print_figures(const struct ps_eval_options *options, struct ps_error *error)
{
	struct ps_figures figures;
	int status = ps_evaluate(options, &figures, stdout, error);

	if (status != 0)
		return status;
	warn_of_gaps(&figures, options->text.group);
	if (options->plot && strcmp(options->plot, "-") == 0)
		return 0;
	printf("rows\t%" PRIu64 "\n", figures.rows);
	print_figure("logloss", figures.logloss);
	print_figure("auc", figures.auc);
	print_figure("accuracy", figures.accuracy);
	print_figure("deviance", figures.deviance);
	print_figure("rmse", figures.rmse);
	print_figure("calibration", figures.calibration);
	print_figure("pr_auc", figures.pr_auc);
	print_figure("f1", figures.f1);
	print_figure("macro_f1", figures.macro_f1);
	print_figure("mae", figures.mae);
	print_figure("group_auc", figures.group_auc);
	print_figure("unseen", figures.unseen);
	return 0;
}

static int
print_importance(const struct ps_eval_options *options, struct ps_error *error)
{
	struct ps_importance_summary s;

	if (ps_print_importance(options, &s, stdout, error) < 0)
		return -1;
	warn_of_unknown(s.unknown_rows, s.unknown_labels);
	if (s.sampled_rows < s.rows)
		warnx("measured on an even sample of %" PRIu64 " of the %" PRIu64 " rows",
		      s.sampled_rows, s.rows);
	if (s.listed_columns < s.columns)
		warnx("only the %" PRIu64 " commonest of %" PRIu64 " features are listed",
		      s.listed_columns, s.columns);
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
	ps_process_pool_set_size(a.threads);
	if (a.live && ps_connect(&a.eval.client, a.cluster, &error) < 0)
		die(&error);
	if (a.export)
		status = ps_export(a.eval.model, a.eval.client, a.export, &error);
	else if (a.importance)
		status = print_importance(&a.eval, &error);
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
