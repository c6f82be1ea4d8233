#include "learn/step/best-pass.h"

#include <stdio.h>

#include "client/kv/tables.h"

enum {
	COPIED_AT_ONCE = 64 << 20 /* bytes */
};

static const char *
best_name(const struct ps_trainer *t, size_t table, char name[PS_NAME_SIZE])
{
	snprintf(name, PS_NAME_SIZE, "solver/best/%s", t->model.shapes[table].name);
	return name;
}

/* Its rows are the states as they lie, which no rule or bound then touches. */
int
ps_best_pass_prepare(struct ps_trainer *t, struct ps_error *err)
{
	for (size_t i = 0; t->options->validation && i < t->model.table_count; i++) {
		struct ps_table_spec own;
		char name[PS_NAME_SIZE];

		if (ps_table_describe(t->client, t->model.tables[i], &own, err) < 0 ||
		    ps_stage_work_table(t->client, best_name(t, i, name), ps_state_width(&own),
		                        "add", err) < 0)
			return -1;
	}
	return 0;
}

/* A checkpoint of version 1 has none. */
bool
ps_best_pass_find(const struct ps_trainer *t, int *tables)
{
	char name[PS_NAME_SIZE];
	struct ps_error ignored;

	for (size_t i = 0; i < t->model.table_count; i++) {
		tables[i] = ps_table_open(t->client, best_name(t, i, name), NULL, &ignored);
		if (tables[i] < 0)
			return false;
	}
	return true;
}

struct copy {
	struct ps_buffer keys, states;
	size_t width;
	uint64_t last;
};

static int
take_states(void *context, const uint64_t *keys, size_t count, const float *states)
{
	struct copy *c = context;

	ps_put(&c->keys, keys, count * sizeof *keys);
	ps_put(&c->states, states, count * c->width * sizeof *states);
	c->last = count ? keys[count - 1] : c->last;
	return c->keys.size + c->states.size >= COPIED_AT_ONCE && c->last < UINT64_MAX;
}

/* Copy the rows of the keys that table `listed` has.  Those that `from` lacks become zeros. */
static int
copy_table(struct ps_client *client, int listed, int from, int to, struct ps_error *err)
{
	struct ps_table_spec spec;
	struct copy c = { 0 };
	int more = ps_table_describe(client, from, &spec, err) < 0 ? -1 : 1;

	for (uint64_t first = 0; more > 0; first = c.last + 1) {
		c.width = ps_state_width(&spec);
		c.keys.size = c.states.size = 0;
		more = ps_scan_states(client, listed, first, UINT64_MAX, take_states, &c, err);
		if (c.keys.failed || c.states.failed)
			more = ps_fail_memory(err);
		if (more >= 0 && c.keys.size > 0 && listed != from &&
		    ps_wait(client,
		            ps_pull(client, from, (void *)c.keys.data,
		                    c.keys.size / sizeof(uint64_t), (void *)c.states.data, err),
		            err) < 0)
			more = -1;
		if (more >= 0 && c.keys.size > 0 &&
		    ps_wait(client,
		            ps_put_states(client, to, (void *)c.keys.data,
		                          c.keys.size / sizeof(uint64_t), (void *)c.states.data,
		                          err),
		            err) < 0)
			more = -1;
	}
	ps_buffer_free(&c.keys);
	ps_buffer_free(&c.states);
	return more;
}

static int
copy_tables(struct ps_trainer *t, const int *from, const int *to, struct ps_error *err)
{
	for (size_t i = 0; i < t->model.table_count; i++)
		if (copy_table(t->client, from[i], from[i], to[i], err) < 0)
			return -1;
	return 0;
}

int
ps_best_pass_save(struct ps_trainer *t, struct ps_error *err)
{
	int best[PS_MAX_TABLES];

	return ps_best_pass_find(t, best) ? copy_tables(t, t->model.tables, best, err) : 0;
}

/* A key that was admitted after the best pass must count for nothing again. */
int
ps_best_pass_restore(struct ps_trainer *t, struct ps_error *err)
{
	for (size_t i = 0; i < t->model.table_count; i++) {
		const struct ps_table_shape *shape = &t->model.shapes[i];
		int table = t->model.tables[i];

		if (shape->by_feature && (shape->admit || t->model.config.bounds.admit) &&
		    copy_table(t->client, table, t->best_tables[i], table, err) < 0)
			return -1;
	}
	return copy_tables(t, t->best_tables, t->model.tables, err);
}
