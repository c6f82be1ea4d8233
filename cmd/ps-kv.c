/* ps-kv: use a cluster's tables from the shell. */
#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"
#include "base/util.h"
#include "client/kv/lines.h"
#include "client/kv/saver.h"
#include "client/kv/tables.h"
#include "common/cluster.h"
#include "common/program.h"
#include "learn/core/model-spec.h"
#include "store/rule/custom.h"

enum {
	OPTION_WIDTH = 256,
	OPTION_RULE,
	OPTION_BY,
	OPTION_SETTING /* and up, in the order of settings[] */
};

static const char *const settings[] = { "rate", "l1", "l2", "init", "seed", "admit" };

static const struct program program = {
	.help =
	    "usage: ps-kv [-c ADDR] COMMAND\n"
	    "Work on a cluster's tables.  The commands:\n"
	    "\n"
	    "  create TABLE [OPTION...]  make a table, unless it is there\n"
	    "  push TABLE                apply \"key value...\" lines from standard input\n"
	    "  pull TABLE                print the row of each key on standard input\n"
	    "  scan TABLE [FROM TO]      print the stored rows with FROM <= key <= TO\n"
	    "  save MODEL                write every table to a model file\n"
	    "  load MODEL                replace tables with those of a model file\n"
	    "  drop TABLE                remove a table\n"
	    "  tables                    print each table's name, width and rule\n"
	    "  norms X [FROM TO]         print the counts and norms of table X, as a vector\n"
	    "  dot X Y [FROM TO]         print the dot product of two tables\n"
	    "  axpy X Y [FROM TO]        add A times X to Y\n"
	    "  scale X [FROM TO]         multiply X by A\n"
	    "\n"
	    "  -c, --cluster ADDR        the manager's address ($PS_CLUSTER)\n"
	    "  --by A                    the factor, for axpy (1) and scale\n"
	    "For create:\n"
	    "  --width N                 values in a row (1)\n"
	    "  --rule NAME               add, sgd, sgdm, adagrad, ftrl, adam or your own (add)\n"
	    "  --rate X, --l1 X, --l2 X  the rule's learning rate and penalties\n"
	    "  --init X, --seed N        rows start at random within X of 0 (0)\n"
	    "  --admit N                 a key gets a row with its Nth push (1)\n",
	.letters = "c:",
	.options =
	    (const struct option[]){ { "cluster", required_argument, NULL, 'c' },
	                             { "width", required_argument, NULL, OPTION_WIDTH },
	                             { "rule", required_argument, NULL, OPTION_RULE },
	                             { "by", required_argument, NULL, OPTION_BY },
	                             { "rate", required_argument, NULL, OPTION_SETTING },
	                             { "l1", required_argument, NULL, OPTION_SETTING + 1 },
	                             { "l2", required_argument, NULL, OPTION_SETTING + 2 },
	                             { "init", required_argument, NULL, OPTION_SETTING + 3 },
	                             { "seed", required_argument, NULL, OPTION_SETTING + 4 },
	                             { "admit", required_argument, NULL, OPTION_SETTING + 5 },
	                             { 0 } },
};

enum command {
	CREATE,
	PUSH,
	PULL,
	SCAN,
	SAVE,
	LOAD,
	DROP,
	TABLES,
	NORMS,
	DOT,
	AXPY,
	SCALE
};

static const struct {
	const char *name, *operands;
	int names; /* operands before any keys */
	bool takes_keys;
} commands[] = {
	[CREATE] = { "create", " TABLE [OPTION...]", 1, false },
	[PUSH] = { "push", " TABLE", 1, false },
	[PULL] = { "pull", " TABLE", 1, false },
	[SCAN] = { "scan", " TABLE [FROM TO]", 1, true },
	[SAVE] = { "save", " MODEL", 1, false },
	[LOAD] = { "load", " MODEL", 1, false },
	[DROP] = { "drop", " TABLE", 1, false },
	[TABLES] = { "tables", "", 0, false },
	[NORMS] = { "norms", " X [FROM TO]", 1, true },
	[DOT] = { "dot", " X Y [FROM TO]", 2, true },
	[AXPY] = { "axpy", " [--by A] X Y [FROM TO]", 2, true },
	[SCALE] = { "scale", " --by A X [FROM TO]", 1, true },
};

struct request {
	const char *cluster;
	enum command command;
	const char *operand, *last_operand;
	double factor;
	uint64_t first, last;
	uint32_t width;
	const char *rule_name, *settings[PS_COUNT(settings)];
	char rule[512];
	bool has_create_options, has_factor;
};

static void
parse_options(struct request *request, int argc, char *argv[])
{
	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == 'c')
			request->cluster = optarg;
		else if (code == OPTION_WIDTH)
			request->width = (uint32_t)integer_argument(1, PS_MAX_WIDTH);
		else if (code == OPTION_RULE)
			request->rule_name = optarg;
		else if (code == OPTION_BY)
			request->factor = real_argument(-DBL_MAX, DBL_MAX);
		else
			request->settings[code - OPTION_SETTING] = optarg;
		request->has_create_options |= code != 'c' && code != OPTION_BY;
		request->has_factor |= code == OPTION_BY;
	}
}

static uint64_t
key_operand(const char *text)
{
	const char *end = text + strlen(text);
	uint64_t key;

	if (ps_parse_u64(text, end, &key) != end)
		bad_usage("\"%s\": expected a key from 0 to 18446744073709551615", text);
	return key;
}

static void
parse_operands(struct request *request, int count, char *words[])
{
	size_t command = 0;
	int names;

	if (count == 0)
		bad_usage("no command; see --help");
	while (strcmp(words[0], commands[command].name) != 0)
		if (++command == PS_COUNT(commands))
			bad_usage("unknown command %s; see --help", words[0]);
	names = commands[command].names;
	if (commands[command].takes_keys && count == names + 3) {
		request->first = key_operand(words[names + 1]);
		request->last = key_operand(words[names + 2]);
		if (request->first > request->last)
			bad_usage("%s: FROM, %s, is above TO, %s", words[0], words[names + 1],
			          words[names + 2]);
	} else if (count != names + 1) {
		bad_usage("expected %s%s", words[0], commands[command].operands);
	}
	if (command != CREATE && request->has_create_options)
		bad_usage("%s takes none of create's options", words[0]);
	if (command != AXPY && request->has_factor != (command == SCALE))
		bad_usage(command == SCALE ? "%s needs --by" : "%s takes no --by", words[0]);
	request->command = (enum command)command;
	request->operand = words[1];
	request->last_operand = words[names];
}

/* Spell the rule as the library reads it, and refuse a bad one early, if no shard need be asked. */
static void
compose_rule(struct request *request)
{
	size_t room = sizeof request->rule;
	size_t used = (size_t)snprintf(request->rule, room, "%s", request->rule_name);
	struct ps_table_spec spec;
	struct ps_error error;

	for (size_t i = 0; i < PS_COUNT(settings) && used < room; i++)
		if (request->settings[i])
			used += (size_t)snprintf(request->rule + used, room - used, " %s=%s",
			                         settings[i], request->settings[i]);
	if (used >= room)
		bad_usage("the rule and its settings are too long");
	if (!ps_custom_is_short(request->rule) &&
	    ps_spec_parse(&spec, request->operand, request->width, request->rule, &error) < 0)
		die(&error);
}

static void
print_number(const char *label, double value)
{
	char text[PS_NUMBER_SIZE];

	ps_format_double(text, value);
	printf("%s%s\n", label, text);
}

static int
print_norms(struct ps_client *client, int x, const struct request *r, struct ps_error *err)
{
	struct ps_norms norms;

	if (ps_vector_norms(client, x, r->first, r->last, &norms, err) < 0)
		return -1;
	printf("rows\t%" PRIu64 "\nnonzeros\t%" PRIu64 "\n", norms.rows, norms.nonzeros);
	print_number("l1\t", norms.l1);
	print_number("l2\t", norms.l2);
	print_number("max\t", norms.max);
	return 0;
}

static int
compute(struct ps_client *client, const struct request *r, struct ps_error *err)
{
	int x = ps_table_open(client, r->operand, NULL, err);
	int y = x < 0 ? -1 : ps_table_open(client, r->last_operand, NULL, err);
	double dot;

	if (y < 0)
		return -1;
	if (r->command == NORMS)
		return print_norms(client, x, r, err);
	if (r->command == AXPY)
		return ps_vector_axpy(client, r->factor, x, y, r->first, r->last, err);
	if (r->command == SCALE)
		return ps_vector_scale(client, r->factor, x, r->first, r->last, err);
	if (ps_vector_dot(client, x, y, r->first, r->last, &dot, err) < 0)
		return -1;
	print_number("", dot);
	return 0;
}

static int
drop(struct ps_client *client, const char *name, struct ps_error *err)
{
	int table = ps_table_open(client, name, NULL, err);

	return table < 0 ? -1 : ps_table_drop(client, table, err);
}

static int
perform(struct ps_client *client, const struct request *r, struct ps_error *err)
{
	switch (r->command) {
	case CREATE:
		return ps_table_create(client, r->operand, r->width, r->rule, err);
	case PUSH:
		return ps_lines_push(client, r->operand, err);
	case PULL:
		return ps_lines_pull(client, r->operand, stdout, err);
	case SCAN:
		return ps_lines_scan(client, r->operand, r->first, r->last, stdout, err);
	case SAVE:
		return ps_saver_backup(client, r->operand, err);
	case LOAD:
		return ps_saver_restore(client, r->operand, ps_model_has_table, err);
	case DROP:
		return drop(client, r->operand, err);
	case TABLES:
		return ps_lines_tables(client, stdout, err);
	default:
		return compute(client, r, err);
	}
}

int
main(int argc, char *argv[])
{
	struct request request = {
		.last = UINT64_MAX, .factor = 1, .width = 1, .rule_name = "add"
	};
	struct ps_client *client;
	struct ps_error error;
	bool failed;

	parse_options(&request, argc, argv);
	parse_operands(&request, argc - optind, argv + optind);
	if (request.command == CREATE)
		compose_rule(&request);
	client = connect_to_cluster(request.cluster);
	failed = perform(client, &request, &error) < 0 || ps_finish(client, &error) < 0;
	ps_disconnect(client);
	if (failed)
		die(&error);
	return finish_output();
}
