#include "stat/json.h"

#include <math.h>

#include "base/number.h"
#include "base/util.h"
#include "stat/stat.h"
#include "wire/filter/filter.h"

enum {
	SCHEMA_VERSION = 1
};

json_t *
ps_json_of_text(const char *text)
{
	json_t *value = json_string(text);
	char plain[1024];

	if (value)
		return value;
	PS_SET_TEXT(plain, text);
	for (char *c = plain; *c; c++)
		if (*c & 0x80)
			*c = '?';
	return json_string(plain);
}

static json_t *
text(const char *value)
{
	return value[0] ? ps_json_of_text(value) : json_null();
}

static json_t *
real(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static json_t *
integer(double value)
{
	return fabs(value) < 0x1p63 ? json_integer((json_int_t)value) : json_null();
}

static json_t *
id_or_null(uint32_t number)
{
	return number == PS_NOBODY ? json_null() : json_integer(number);
}

struct member {
	const char *name;
	json_t *value;
};

/* These take over their values.  Any may be NULL for want of memory, and then so is the result. */
#define ADD(object, ...) add_members(object, (const struct member[]){ __VA_ARGS__, { NULL, NULL } })
#define OBJECT(...) ADD(json_object(), __VA_ARGS__)

static json_t *
add_members(json_t *object, const struct member *members)
{
	bool failed = false;

	for (; members->name; members++)
		failed |= json_object_set_new(object, members->name, members->value) < 0;
	if (!failed)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *
append(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value) == 0)
		return array;
	json_decref(array);
	return NULL;
}

static json_t *
list(const struct ps_stat_snapshot *s, size_t count,
     json_t *(*item)(const struct ps_stat_snapshot *, size_t))
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		array = append(array, item(s, i));
	return array;
}

static json_t *
by_percentile(const double *values, json_t *(*number)(double))
{
	return OBJECT({ "p50", number(values[PS_P50]) }, { "p90", number(values[PS_P90]) },
	              { "p99", number(values[PS_P99]) });
}

static json_t *
by_activity(const double *values)
{
	json_t *o = json_object();

	for (int a = 0; a < PS_ACTIVITIES; a++)
		o = ADD(o, { ps_activity_name(a), real(values[a]) });
	return o;
}

static json_t *
add_figures(json_t *o, const double *figures, double rows, double steps)
{
	json_t *saved = json_object();

	for (size_t i = 0; i < PS_FILTER_COUNT; i++)
		saved = ADD(saved, { ps_filter_table[i].name,
		                     integer(figures[ps_filter_table[i].figure]) });
	return ADD(o, { "rows", integer(rows) },
	           { "loss", real(ps_ratio(figures[PS_FIGURE_LOSS], figures[PS_FIGURE_WEIGHT])) },
	           { "steps", integer(steps) },
	           { "bytes_pushed", integer(figures[PS_FIGURE_BYTES_PUSHED]) },
	           { "bytes_pulled", integer(figures[PS_FIGURE_BYTES_PULLED]) },
	           { "bytes_saved", saved },
	           { "wait_seconds", real(figures[PS_FIGURE_WAIT_SECONDS]) },
	           { "max_staleness", integer(figures[PS_FIGURE_MAX_STALENESS]) });
}

static json_t *
shard_object(const struct ps_stat_snapshot *s, size_t id)
{
	static const struct ps_counters none;
	const struct ps_shard_status *status = &s->status->shards[id];
	const struct ps_stat_shard *shard = &s->shards[id];
	const struct ps_counters *c = status->counters ? status->counters : &none;

	return OBJECT({ "id", integer(status->id) }, { "state", text(status->state) },
	              { "keys", integer((double)c->keys) }, { "pid", integer(status->pid) },
	              { "address", text(status->address) },
	              { "primary_ranges", integer(status->primary_ranges) },
	              { "replica_ranges", integer(status->replica_ranges) },
	              { "arriving_ranges", integer(shard->arriving) },
	              { "leaving_ranges", integer(shard->leaving) },
	              { "memory", integer((double)c->memory) },
	              { "pushes", integer((double)c->total.pushes) },
	              { "pulls", integer((double)c->total.pulls) },
	              { "bytes_in", integer((double)c->total.bytes_in) },
	              { "bytes_out", integer((double)c->total.bytes_out) },
	              { "busy_seconds", real((double)c->total.busy_us / PS_SECOND) },
	              { "refused", integer((double)c->refused) },
	              { "lag_updates", integer((double)c->lag_updates) },
	              { "lag_seconds", real((double)c->lag_us / PS_SECOND) },
	              { "pushes_per_second", real(shard->pushes) },
	              { "pulls_per_second", real(shard->pulls) },
	              { "bytes_in_per_second", real(shard->bytes_in) },
	              { "bytes_out_per_second", real(shard->bytes_out) },
	              { "latency_seconds", by_percentile(shard->latency_seconds, real) },
	              { "busy", real(shard->busy) }, { "awaited", real(shard->awaited) });
}

static json_t *
worker_object(const struct ps_stat_snapshot *s, size_t rank)
{
	const struct ps_worker_status *worker = &s->status->workers[rank];

	return add_figures(
	    OBJECT({ "rank", integer(worker->rank) }, { "state", text(worker->state) },
	           { "pid", integer(worker->pid) }, { "lanes", integer(worker->lanes) }),
	    worker->figures, worker->figures[PS_FIGURE_ROWS], worker->figures[PS_FIGURE_STEPS]);
}

static json_t *
lane_object(const struct ps_stat_snapshot *s, size_t number)
{
	const struct ps_stat_lane *lane = &s->lanes[number];

	return OBJECT({ "id", integer((double)number) }, { "worker", id_or_null(lane->worker) },
	              { "ended", json_boolean(lane->ended) }, { "clock", integer(lane->clock) },
	              { "passes", integer(lane->pass) }, { "rows", integer(lane->rows) },
	              { "seconds", by_activity(lane->total_seconds) },
	              { "rows_per_second", real(lane->rows_per_second) },
	              { "shares", by_activity(lane->shares) });
}

/* Keys are strings, since most readers of JSON round a number above 2^53. */
static json_t *
hot_key_list(const struct ps_hot_key *hot)
{
	json_t *array = json_array();
	char key[PS_NUMBER_SIZE];

	for (size_t i = 0; i < PS_HOT_KEYS && hot[i].share > 0; i++) {
		ps_format_u64(key, hot[i].key);
		array =
		    append(array, OBJECT({ "key", text(key) }, { "share", real(hot[i].share) }));
	}
	return array;
}

static json_t *
table_object(const struct ps_stat_snapshot *s, size_t i)
{
	const struct ps_table_entry *entry = &s->status->view.tables[i];
	const struct ps_stat_table *table = &s->tables[i];

	return OBJECT({ "name", text(entry->name) }, { "width", integer(entry->width) },
	              { "rule", text(entry->rule) }, { "keys", integer(table->keys) },
	              { "nonzeros", integer(table->nonzeros) },
	              { "nonzeros_estimated", json_boolean(table->is_estimate) },
	              { "hot_keys", hot_key_list(table->hot) });
}

static json_t *
event_object(const struct ps_stat_snapshot *s, size_t i)
{
	const struct ps_history_event *event = &s->status->history.events[i];

	return OBJECT({ "time_ms", integer((double)event->date_us / PS_MILLISECOND) },
	              { "is_failure", json_boolean(event->is_failure) },
	              { "text", text(event->text) });
}

static json_t *
diagnosis_object(const struct ps_diagnosis *d)
{
	return OBJECT({ "bound", text(ps_bottleneck_name(d->bound)) },
	              { "shard", id_or_null(d->shard) }, { "worker", id_or_null(d->worker) },
	              { "text", text(d->text) });
}

json_t *
ps_json_of_snapshot(const struct ps_stat_snapshot *s)
{
	const struct ps_cluster_status *status = s->status;
	json_t *o = OBJECT(
	    { "version", integer(SCHEMA_VERSION) },
	    { "time_ms", integer((double)status->history.date_us / PS_MILLISECOND) },
	    { "interval_seconds", real(s->interval_seconds) },
	    { "clock", integer((double)status->clock) }, { "job", text(status->job) },
	    { "phase", text(status->phase) }, { "failure", text(status->failure) },
	    { "checkpoint_clock", integer((double)status->checkpoint_clock) },
	    { "ranges", integer(status->ranges) }, { "replicas", integer(status->replicas) },
	    { "moving_ranges", integer(status->moving_ranges) },
	    { "underreplicated_ranges", integer(s->underreplicated_ranges) },
	    { "lost_ranges", integer(status->lost_ranges) }, { "pushes", integer(s->pushes) },
	    { "manager_refused", integer((double)status->history.refused) });

	return ADD(add_figures(o, status->totals, s->rows, s->steps),
	           { "rows_per_second", real(s->rows_per_second) },
	           { "recent_loss", real(s->recent_loss) }, { "progress", real(s->progress) },
	           { "seconds_left", real(s->seconds_left) },
	           { "staleness", by_percentile(s->staleness, integer) },
	           { "shares", by_activity(s->shares) },
	           { "diagnosis", diagnosis_object(&s->diagnosis) },
	           { "shards", list(s, status->shard_count, shard_object) },
	           { "workers", list(s, status->worker_count, worker_object) },
	           { "lanes", list(s, status->lanes, lane_object) },
	           { "tables", list(s, status->view.table_count, table_object) },
	           { "events", list(s, status->history.event_count, event_object) });
}

static int
put_piece(const char *piece, size_t size, void *out)
{
	ps_put(out, piece, size);
	return 0;
}

void
ps_json_put(struct ps_buffer *out, json_t *value)
{
	if (json_dump_callback(value, put_piece, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9)) < 0)
		out->failed = true;
	json_decref(value);
}

void
ps_stat_json(const struct ps_stat_snapshot *snapshot, struct ps_buffer *out)
{
	ps_json_put(out, ps_json_of_snapshot(snapshot));
	ps_put_u8(out, '\n');
}
