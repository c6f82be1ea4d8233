/* ps-stat: show a live cluster. */
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "common/cluster.h"
#include "common/dashboard.h"
#include "common/program.h"
#include "common/terminal.h"
#include "io/local/descriptor.h"
#include "io/output.h"
#include "stat/export.h"
#include "stat/stat.h"

struct options {
	const char *cluster, *output, *log, *trace;
	bool json, prometheus;
	int64_t interval_us; /* 0: once */
	struct terminal terminal;
};

static const struct program program = {
	.usage = "usage: ps-stat [-c ADDR] [--json | --prometheus] [-o FILE] [SECONDS]\n"
	         "       ps-stat [-c ADDR] [--log FILE] [--trace FILE]\n"
	         "Show a cluster's job, shards, lanes and tables, once or every SECONDS.\n",
};

#define FIELD(field, type) PS_OPTION(struct options, field, type)

static const struct ps_option rows[] = {
	CLUSTER_OPTION(FIELD(cluster, text)),
	{ "--json", NULL, "print each report as one JSON object on one line", FIELD(json, switch) },
	{ "--prometheus", NULL, "print each report as metrics for Prometheus",
	  FIELD(prometheus, switch) },
	{ "-o", "FILE", "replace this file with each report (standard output)",
	  FIELD(output, text) },
	{ "--log", "FILE", "write the job's figures over time instead", FIELD(log, text) },
	{ "--trace", "FILE", "write a timeline of its lanes instead, for Perfetto",
	  FIELD(trace, text) },
	{ 0 },
};

static bool
is_plain_text(const struct options *o)
{
	return !o->json && !o->prometheus;
}

static int64_t
parse_interval(const char *text)
{
	const char *end = text + strlen(text);
	double seconds;

	if (ps_parse_double(text, end, &seconds) != end || seconds < 0.001 || seconds > 86400)
		bad_usage("\"%s\": expected seconds, from 0.001 to 86400", text);
	return (int64_t)(seconds * PS_SECOND);
}

static struct options
parse_options(int argc, char *argv[])
{
	struct options o = { 0 };
	struct ps_option_group groups[] = { { .rows = rows, .values = &o }, { 0 } };
	char **operands = parse_command_line(&program, groups, argc, argv).words;
	const char *seconds = operands[0];

	if (o.json && o.prometheus)
		bad_usage("give --json or --prometheus, not both");
	if (seconds)
		refuse_operands(operands + 1);
	if ((o.log || o.trace) && (seconds || o.output || !is_plain_text(&o)))
		bad_usage("--log and --trace do not go with --json, --prometheus, -o or SECONDS");
	o.output = o.output ? o.output : "-";
	o.interval_us = seconds ? parse_interval(seconds) : 0;
	if (strcmp(o.output, "-") == 0 && is_plain_text(&o))
		o.terminal = query_terminal();
	return o;
}

/* The text has no controls but its own colours, which must not be escaped. */
static int
write_console(const struct options *o, const struct ps_console *console, struct ps_error *err)
{
	if (!console->coloured)
		return ps_file_replace(o->output, console->text.data, console->text.size, false,
		                       err);
	if (ps_write_all(STDOUT_FILENO, console->text.data, console->text.size) < 0)
		return ps_fail_errno(err, "standard output");
	return 0;
}

static int
show(const struct options *o, const struct ps_stat_snapshot *snapshot, uint64_t *seen_us,
     struct ps_error *err)
{
	struct ps_console console = { .columns = o->terminal.columns,
		                      .coloured = o->terminal.coloured };
	int result;

	if (o->json)
		ps_stat_json(snapshot, &console.text);
	else if (o->prometheus)
		ps_stat_prometheus(snapshot, &console.text);
	else if (o->interval_us && strcmp(o->output, "-") == 0)
		ps_stat_oneline(snapshot, seen_us, &console);
	else
		ps_stat_summary(snapshot, &console);
	result = console.text.failed ? ps_fail_memory(err) : write_console(o, &console, err);
	ps_buffer_free(&console.text);
	return result;
}

/* Return 1 when it is time, 0 if the cluster has closed. */
static int
wait_until(struct ps_poller *poller, int64_t due_us, struct ps_error *err)
{
	int event;

	do
		event = ps_poller_wait(poller, due_us, err);
	while (event >= 0 && event != PS_POLLER_CLOSED && ps_now_us() < due_us);
	return event < 0 ? -1 : event != PS_POLLER_CLOSED;
}

/* A running job's present rates take two polls. */
static int
report_once(const struct options *o, struct ps_poller *poller, struct ps_error *err)
{
	int again = 0;

	if (ps_poller_poll(poller, err) < 0)
		return -1;
	if (is_plain_text(o) && poller->present.view.job.phase == PS_PHASE_RUNNING) {
		ps_poller_subscribe(poller);
		again = wait_until(poller, poller->present_us + PS_MIN_POLL_INTERVAL_US, err);
	}
	if (again < 0 || (again && ps_poller_try_poll(poller, err) < 0))
		return -1;
	return show(o, &poller->snapshot, NULL, err);
}

static int
report_repeatedly(const struct options *o, struct ps_poller *poller, struct ps_error *err)
{
	uint64_t seen_us = 0;
	int result;

	do {
		int fresh = ps_poller_try_poll(poller, err);

		if (fresh < 0 || (fresh && show(o, &poller->snapshot, &seen_us, err) < 0))
			return -1;
		result = wait_until(poller, poller->present_us + o->interval_us, err);
	} while (result > 0);
	return result;
}

static int
run(const struct options *o, struct ps_poller *poller, struct ps_error *err)
{
	if (ps_output_check(o->output, err) < 0 || ps_output_check(o->log, err) < 0 ||
	    ps_output_check(o->trace, err) < 0)
		return -1;
	if (o->log && ps_history_export(poller->client, PS_EXPORT_LOG, o->log, err) < 0)
		return -1;
	if (o->trace && ps_history_export(poller->client, PS_EXPORT_TRACE, o->trace, err) < 0)
		return -1;
	if (o->log || o->trace)
		return 0;
	if (!o->interval_us)
		return report_once(o, poller, err);
	ps_poller_subscribe(poller);
	return o->terminal.rows ? run_dashboard(poller, o->interval_us, err)
	                        : report_repeatedly(o, poller, err);
}

int
main(int argc, char *argv[])
{
	struct options o = parse_options(argc, argv);
	struct ps_poller poller = { .client = connect_to_cluster(o.cluster) };
	struct ps_error error;
	int result;

	setlocale(LC_CTYPE, "");
	result = run(&o, &poller, &error);
	ps_poller_free(&poller);
	ps_disconnect(poller.client);
	if (result < 0)
		die(&error);
	return 0;
}
