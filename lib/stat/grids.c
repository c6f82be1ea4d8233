#include <inttypes.h>
#include <math.h>

#include "base/util.h"
#include "stat/stat.h"

enum {
	BAR_WIDTH = 20,
	SHOWN_HOT_KEYS = 5
};

enum shard_column {
	SHARD_ID,
	SHARD_STATE,
	SHARD_RANGES,
	SHARD_KEYS,
	SHARD_MEMORY,
	SHARD_PUSHES,
	SHARD_PULLS,
	SHARD_IN,
	SHARD_OUT,
	SHARD_BUSY,
	SHARD_P50,
	SHARD_P90,
	SHARD_P99,
	SHARD_LAG,
	SHARD_MOVES,
	SHARD_ADDRESS
};

static const struct ps_console_column shard_columns[] = {
	{ "SHARD", PS_RIGHT, 0 },   { "STATE", PS_LEFT, 0 }, { "RANGES", PS_RIGHT, 3 },
	{ "KEYS", PS_RIGHT, 0 },    { "MEM", PS_RIGHT, 1 },  { "PUSH/S", PS_RIGHT, 0 },
	{ "PULL/S", PS_RIGHT, 2 },  { "IN/S", PS_RIGHT, 4 }, { "OUT/S", PS_RIGHT, 5 },
	{ "BUSY", PS_RIGHT, 9 },    { "P50", PS_RIGHT, 8 },  { "P90", PS_RIGHT, 10 },
	{ "P99", PS_RIGHT, 1 },     { "LAG", PS_RIGHT, 6 },  { "MOVES", PS_RIGHT, 7 },
	{ "ADDRESS", PS_LEFT, 11 },
};

static void
add_moves(const struct ps_stat_shard *shard, struct ps_strbuf *out)
{
	if (shard->arriving)
		ps_strbuf_add(out, "+%" PRIu32, shard->arriving);
	if (shard->leaving)
		ps_strbuf_add(out, "-%" PRIu32, shard->leaving);
	if (out->size == 0)
		ps_strbuf_add(out, "0");
}

static enum ps_style
shard_cell(const void *context, size_t id, size_t column, struct ps_strbuf *out)
{
	const struct ps_stat_snapshot *s = context;
	const struct ps_shard_status *status = &s->status->shards[id];
	const struct ps_stat_shard *shard = &s->shards[id];
	const struct ps_counters *c = status->counters;

	if (column == SHARD_ID)
		ps_strbuf_add(out, "%zu", id);
	else if (column == SHARD_STATE || column == SHARD_ADDRESS)
		ps_strbuf_add(out, "%s", column == SHARD_STATE ? status->state : status->address);
	else if (column == SHARD_RANGES)
		ps_strbuf_add(out, s->status->replicas ? "%" PRIu32 "+%" PRIu32 : "%" PRIu32,
		              status->primary_ranges, status->replica_ranges);
	else if (column == SHARD_MOVES)
		add_moves(shard, out);
	else if (!c)
		ps_strbuf_add(out, "-");
	else if (column == SHARD_KEYS || column == SHARD_LAG)
		ps_strbuf_count(out, (double)(column == SHARD_KEYS ? c->keys : c->lag_updates));
	else if (column == SHARD_MEMORY)
		ps_strbuf_bytes(out, (double)c->memory);
	else if (column == SHARD_PUSHES || column == SHARD_PULLS)
		ps_strbuf_count(out, column == SHARD_PUSHES ? shard->pushes : shard->pulls);
	else if (column == SHARD_IN || column == SHARD_OUT)
		ps_strbuf_bytes(out, column == SHARD_IN ? shard->bytes_in : shard->bytes_out);
	else if (column == SHARD_BUSY)
		ps_strbuf_percent(out, shard->busy);
	else
		ps_strbuf_latency(out, shard->latency_seconds[column - SHARD_P50]);
	return c || strcmp(status->state, "left") == 0 ? PS_PLAIN : PS_ALARM;
}

enum lane_column {
	LANE_NUMBER,
	LANE_WORKER,
	LANE_STATE,
	LANE_CLOCK,
	LANE_ROWS,
	LANE_RATE,
	LANE_SHARES,
	LANE_BAR = LANE_SHARES + PS_ACTIVITIES
};

static const struct ps_console_column lane_columns[] = {
	{ "LANE", PS_RIGHT, 0 },  { "WORKER", PS_RIGHT, 0 }, { "STATE", PS_LEFT, 1 },
	{ "CLOCK", PS_RIGHT, 0 }, { "ROWS", PS_RIGHT, 2 },   { "ROWS/S", PS_RIGHT, 0 },
	{ "READ", PS_RIGHT, 0 },  { "COMP", PS_RIGHT, 0 },   { "NET", PS_RIGHT, 0 },
	{ "WAIT", PS_RIGHT, 0 },  { "TIME", PS_BAR, 3 },
};

static void
add_bar(const struct ps_stat_lane *lane, struct ps_strbuf *out)
{
	double reached = 0;

	for (int a = 0; a < PS_ACTIVITIES; a++) {
		reached += lane->shares[a] * BAR_WIDTH;
		while ((double)out->size + 0.5 < reached)
			ps_strbuf_add(out, "%c", ps_activity_name(a)[0]);
	}
}

static enum ps_style
lane_cell(const void *context, size_t number, size_t column, struct ps_strbuf *out)
{
	const struct ps_stat_snapshot *s = context;
	const struct ps_stat_lane *lane = &s->lanes[number];
	bool has_worker = lane->worker < s->status->worker_count;
	const char *state = has_worker ? s->status->workers[lane->worker].state : "-";

	if (column == LANE_NUMBER)
		ps_strbuf_add(out, "%zu", number);
	else if (column == LANE_WORKER)
		ps_strbuf_integer(out, has_worker ? (double)lane->worker : NAN);
	else if (column == LANE_STATE)
		ps_strbuf_add(out, "%s", lane->ended ? "ended" : state);
	else if (column == LANE_CLOCK)
		ps_strbuf_integer(out, lane->clock);
	else if (column == LANE_ROWS || column == LANE_RATE)
		ps_strbuf_count(out, column == LANE_ROWS ? lane->rows : lane->rows_per_second);
	else if (column == LANE_BAR)
		add_bar(lane, out);
	else
		ps_strbuf_percent(out, lane->shares[column - LANE_SHARES]);
	if (!lane->ended && (strcmp(state, "silent") == 0 || strcmp(state, "dead") == 0))
		return PS_ALARM;
	return column >= LANE_SHARES && column < LANE_BAR ? PS_FIRST_COLOUR + column - LANE_SHARES
	                                                  : PS_PLAIN;
}

enum table_column {
	TABLE_NAME,
	TABLE_WIDTH,
	TABLE_KEYS,
	TABLE_NONZEROS
};

static const struct ps_console_column table_columns[] = {
	{ "TABLE", PS_LEFT, 0 },     { "WIDTH", PS_RIGHT, 1 },       { "KEYS", PS_RIGHT, 0 },
	{ "NONZEROS", PS_RIGHT, 0 }, { "HOTTEST KEYS", PS_LIST, 0 },
};

static void
add_hot_keys(const struct ps_hot_key *hot, struct ps_strbuf *out)
{
	for (size_t i = 0; i < SHOWN_HOT_KEYS && hot[i].share > 0; i++)
		ps_strbuf_add(out, "%s%" PRIu64 " (%.0f%%)", i ? ", " : "", hot[i].key,
		              100 * hot[i].share);
}

static enum ps_style
table_cell(const void *context, size_t i, size_t column, struct ps_strbuf *out)
{
	const struct ps_stat_snapshot *s = context;
	const struct ps_stat_table *table = &s->tables[i];

	if (column == TABLE_NAME) {
		ps_strbuf_add(out, "%s", s->status->view.tables[i].name);
	} else if (column == TABLE_WIDTH || column == TABLE_KEYS) {
		ps_strbuf_integer(out, column == TABLE_KEYS ? table->keys
		                                            : s->status->view.tables[i].width);
	} else if (column == TABLE_NONZEROS && table->is_estimate && !isnan(table->nonzeros)) {
		ps_strbuf_add(out, "~");
		ps_strbuf_count(out, table->nonzeros);
	} else if (column == TABLE_NONZEROS) {
		ps_strbuf_integer(out, table->nonzeros);
	} else {
		add_hot_keys(table->hot, out);
	}
	return PS_PLAIN;
}

void
ps_stat_grids(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	const struct ps_console_grid grids[] = {
		{ shard_columns, PS_COUNT(shard_columns), s->status->shard_count, shard_cell, s },
		{ lane_columns, PS_COUNT(lane_columns), s->status->lanes, lane_cell, s },
		{ table_columns, PS_COUNT(table_columns), s->status->view.table_count, table_cell,
		  s },
	};

	for (size_t i = 0; i < PS_COUNT(grids); i++)
		ps_console_grid(console, &grids[i]);
}
