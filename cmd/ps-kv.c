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
#include "learn/model/registry.h"
#include "store/rule/custom.h"

enum command_id {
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
	struct subcommand usage;
	size_t names; /* operands before any keys */
	bool takes_keys;
} commands[] = {
	[CREATE] = { { "create", "TABLE [OPTION...]", "make a table, unless it is there" },
	             1,
	             false },
	[PUSH] = { { "push", "TABLE", "apply \"key value...\" lines from standard input" },
	           1,
	           false },
	[PULL] = { { "pull", "TABLE", "print the row of each key on standard input" }, 1, false },
	[SCAN] = { { "scan", "TABLE [FROM TO]", "print the stored rows with FROM <= key <= TO" },
	           1,
	           true },
	[SAVE] = { { "save", "MODEL", "write every table to a model file" }, 1, false },
	[LOAD] = { { "load", "MODEL", "replace tables with those of a model file" }, 1, false },
	[DROP] = { { "drop", "TABLE", "remove a table" }, 1, false },
	[TABLES] = { { "tables", "", "print each table's name, width and rule" }, 0, false },
	[NORMS] = { { "norms", "X [FROM TO]",
	              "print the counts and norms of table X, as a vector" },
	            1,
	            true },
	[DOT] = { { "dot", "X Y [FROM TO]", "print the dot product of two tables" }, 2, true },
	[AXPY] = { { "axpy", "[--by A] X Y [FROM TO]", "add A times X to Y" }, 2, true },
	[SCALE] = { { "scale", "--by A X [FROM TO]", "multiply X by A" }, 1, true },
};

static const struct subcommand *
subcommand(size_t i)
{
	return i < PS_COUNT(commands) ? &commands[i].usage : NULL;
}

static const struct program program = {
	.usage = "usage: ps-kv [-c ADDR] COMMAND\n"
	         "Work on a cluster's tables.  The commands:\n",
	.subcommand = subcommand,
};

struct request {
	const char *cluster;
	enum command_id command;
	const char *operand, *last_operand;
	double factor;
	uint64_t first, last;
	uint32_t width;
	const char *rule_name, *rate, *l1, *l2, *init, *seed, *admit;
	char rule[512];
	bool has_create_options, has_factor;
};

static const char *
rule_name(size_t i)
{
	static const char *const names[] = { "add",     "sgd",  "sgdm", "adagrad",
		                             "rowwise", "ftrl", "adam" };

	return i < PS_COUNT(names) ? names[i] : NULL;
}

#define FIELD(field, type) PS_OPTION(struct request, field, type)

static const struct ps_option rows[] = {
	CLUSTER_OPTION(FIELD(cluster, text)),
	{ "--by", "A", "the factor, for axpy (1) and scale", FIELD(factor, double),
	  .least = -DBL_MAX, .most = DBL_MAX },
	{ 0 },
};

static const struct ps_option table_rows[] = {
	{ "--width", "N", "values in a row", FIELD(width, u32), .least = 1, .most = PS_MAX_WIDTH,
	  .initial = "1" },
	{ "--rule", "NAME", "your own, or one that is built in", FIELD(rule_name, text),
	  .choice = rule_name, .initial = "add" },
	{ 0 },
};

/* These are handed to the rule as text, for it to check. */
static const struct ps_option rule_rows[] = {
	{ "--rate", "X", "the rule's learning rate", FIELD(rate, text) },
	{ "--l1", "X", "its L1 penalty", FIELD(l1, text) },
	{ "--l2", "X", "its L2 penalty", FIELD(l2, text) },
	{ "--init", "X", "rows start at random within X of 0 (0)", FIELD(init, text) },
	{ "--seed", "N", "for those random values (0)", FIELD(seed, text) },
	{ "--admit", "N", "a key gets a row with its Nth push (1)", FIELD(admit, text) },
	{ 0 },
};

static struct operands
parse_options(struct request *request, int argc, char *argv[])
{
	struct ps_option_group groups[] = {
		{ .rows = rows, .values = request },
		{ .title = "For create:", .rows = table_rows, .values = request },
		{ .rows = rule_rows, .values = request },
		{ 0 },
	};
	struct operands operands = parse_command_line(&program, groups, argc, argv);

	request->has_create_options = groups[1].given || groups[2].given;
	request->has_factor = ps_option_given(groups, "--by");
	return operands;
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
parse_operands(struct request *request, size_t count, char *words[])
{
	size_t command = 0, names;

	if (count == 0)
		bad_usage("no command; see --help");
	while (strcmp(words[0], commands[command].usage.name) != 0)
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
		bad_usage("expected %s%s%s", words[0], names ? " " : "",
		          commands[command].usage.operands);
	}
	if (command != CREATE && request->has_create_options)
		bad_usage("%s takes none of create's options", words[0]);
	if (command != AXPY && request->has_factor != (command == SCALE))
		bad_usage(command == SCALE ? "%s needs --by" : "%s takes no --by", words[0]);
	request->command = (enum command_id)command;
	request->operand = words[1];
	request->last_operand = words[names];
}

/* Spell the rule as the library reads it, and refuse a bad one early, if no shard need be asked. */
static void
compose_rule(struct request *request)
{
	size_t capacity = sizeof request->rule;
	size_t used = (size_t)snprintf(request->rule, capacity, "%s", request->rule_name);
	struct ps_table_spec spec;
	struct ps_error error;

	for (const struct ps_option *o = rule_rows; o->name && used < capacity; o++) {
		const char *value = *(const char **)((char *)request + o->offset);

		if (value)
			used += (size_t)snprintf(request->rule + used, capacity - used, " %s=%s",
			                         o->name + 2, value);
	}
	if (used >= capacity)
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
execute(struct ps_client *client, const struct request *r, struct ps_error *err)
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
	struct request request = { .last = UINT64_MAX, .factor = 1 };
	struct operands operands = parse_options(&request, argc, argv);
	struct ps_client *client;
	struct ps_error error;
	bool failed;

	parse_operands(&request, operands.count, operands.words);
	if (request.command == CREATE)
		compose_rule(&request);
	client = connect_to_cluster(request.cluster);
	failed = execute(client, &request, &error) < 0 || ps_finish(client, &error) < 0;
	ps_disconnect(client);
	if (failed)
		die(&error);
	return finish_output();
}
