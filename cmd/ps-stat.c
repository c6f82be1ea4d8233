/* ps-stat: show a live cluster. */
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "base/util.h"
#include "common/cluster.h"
#include "common/program.h"
#include "common/screen.h"
#include "common/terminal.h"
#include "io/local/descriptor.h"
#include "io/output.h"
#include "stat/export.h"
#include "stat/stat.h"

enum format {
	TEXT,
	JSON = 256,
	PROMETHEUS
};

enum {
	LOG = PROMETHEUS + 1,
	TRACE
};

static const struct program program = {
	.help = "usage: ps-stat [-c ADDR] [--json | --prometheus] [-o FILE] [SECONDS]\n"
	        "       ps-stat [-c ADDR] [--log FILE] [--trace FILE]\n"
	        "Show a cluster's job, shards, lanes and tables, once or every SECONDS.\n"
	        "\n"
	        "  -c, --cluster ADDR  the manager's address ($PS_CLUSTER)\n"
	        "  --json              print each report as one JSON object on one line\n"
	        "  --prometheus        print each report as metrics for Prometheus\n"
	        "  -o FILE             replace this file with each report (standard output)\n"
	        "  --log FILE          write the job's figures over time instead\n"
	        "  --trace FILE        write a timeline of its lanes instead, for Perfetto\n",
	.letters = "c:o:",
	.options = (const struct option[]){ { "cluster", required_argument, NULL, 'c' },
	                                    { "json", no_argument, NULL, JSON },
	                                    { "prometheus", no_argument, NULL, PROMETHEUS },
	                                    { "log", required_argument, NULL, LOG },
	                                    { "trace", required_argument, NULL, TRACE },
	                                    { 0 } },
};

struct options {
	const char *cluster, *output, *log, *trace;
	enum format format;
	int64_t pause_us; /* 0: once */
	struct terminal terminal;
};

static int64_t
pause_of(const char *text)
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

	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == 'c')
			o.cluster = optarg;
		else if (code == 'o')
			o.output = optarg;
		else if (code == LOG)
			o.log = optarg;
		else if (code == TRACE)
			o.trace = optarg;
		else if (o.format == TEXT || (int)o.format == code)
			o.format = code;
		else
			bad_usage("give --json or --prometheus, not both");
	}
	refuse_operands(argv + PS_MIN(optind + 1, argc));
	if ((o.log || o.trace) && (optind < argc || o.output || o.format != TEXT))
		bad_usage("--log and --trace do not go with --json, --prometheus, -o or SECONDS");
	o.output = o.output ? o.output : "-";
	o.pause_us = optind < argc ? pause_of(argv[optind]) : 0;
	if (strcmp(o.output, "-") == 0 && o.format == TEXT)
		o.terminal = find_terminal();
	return o;
}

/* A page has no controls but its own colours, which must not be escaped. */
static int
write_page(const struct options *o, const struct ps_console *page, struct ps_error *err)
{
	if (!page->coloured)
		return ps_file_replace(o->output, page->text.data, page->text.size, false, err);
	if (ps_write_all(STDOUT_FILENO, page->text.data, page->text.size) < 0)
		return ps_fail_errno(err, "standard output");
	return 0;
}

static int
show(const struct options *o, const struct ps_stat_snapshot *scene, uint64_t *seen_us,
     struct ps_error *err)
{
	struct ps_console page = { .columns = o->terminal.columns,
		                   .coloured = o->terminal.coloured };
	int result;

	if (o->format == JSON)
		ps_stat_json(scene, &page.text);
	else if (o->format == PROMETHEUS)
		ps_stat_prometheus(scene, &page.text);
	else if (o->pause_us && strcmp(o->output, "-") == 0)
		ps_stat_oneline(scene, seen_us, &page);
	else
		ps_stat_summary(scene, &page);
	result = page.text.failed ? ps_fail_memory(err) : write_page(o, &page, err);
	ps_buffer_free(&page.text);
	return result;
}

/* Return 1 when it is time, 0 if the cluster has closed. */
static int
wait_until(struct ps_poller *watch, int64_t due_us, struct ps_error *err)
{
	int news;

	do
		news = ps_poller_wait(watch, due_us, err);
	while (news >= 0 && news != PS_POLLER_CLOSED && ps_now_us() < due_us);
	return news < 0 ? -1 : news != PS_POLLER_CLOSED;
}

/* People ask what a job is doing now, and that takes a second look. */
static int
report_once(const struct options *o, struct ps_poller *watch, struct ps_error *err)
{
	int again = 0;

	if (ps_poller_poll(watch, err) < 0)
		return -1;
	if (o->format == TEXT && watch->present.view.job.phase == PS_PHASE_RUNNING) {
		ps_poller_subscribe(watch);
		again = wait_until(watch, watch->present_us + PS_MIN_POLL_INTERVAL_US, err);
	}
	if (again < 0 || (again && ps_poller_try_poll(watch, err) < 0))
		return -1;
	return show(o, &watch->snapshot, NULL, err);
}

static int
report_often(const struct options *o, struct ps_poller *watch, struct ps_error *err)
{
	uint64_t seen_us = 0;
	int result;

	do {
		int fresh = ps_poller_try_poll(watch, err);

		if (fresh < 0 || (fresh && show(o, &watch->snapshot, &seen_us, err) < 0))
			return -1;
		result = wait_until(watch, watch->present_us + o->pause_us, err);
	} while (result > 0);
	return result;
}

static int
run(const struct options *o, struct ps_poller *watch, struct ps_error *err)
{
	if (ps_output_check(o->output, err) < 0 || ps_output_check(o->log, err) < 0 ||
	    ps_output_check(o->trace, err) < 0)
		return -1;
	if (o->log && ps_history_export(watch->client, PS_EXPORT_LOG, o->log, err) < 0)
		return -1;
	if (o->trace && ps_history_export(watch->client, PS_EXPORT_TRACE, o->trace, err) < 0)
		return -1;
	if (o->log || o->trace)
		return 0;
	if (!o->pause_us)
		return report_once(o, watch, err);
	ps_poller_subscribe(watch);
	return o->terminal.rows ? watch_on_screen(watch, o->pause_us, err)
	                        : report_often(o, watch, err);
}

int
main(int argc, char *argv[])
{
	struct options o = parse_options(argc, argv);
	struct ps_poller watch = { .client = connect_to_cluster(o.cluster) };
	struct ps_error error;
	int result;

	setlocale(LC_CTYPE, "");
	result = run(&o, &watch, &error);
	ps_poller_free(&watch);
	ps_disconnect(watch.client);
	if (result < 0)
		die(&error);
	return 0;
}
