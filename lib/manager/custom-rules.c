/*
 * Rules from libraries.  The manager loads none.  It sees to it that every shard has the rule of
 * every table: it refuses a table that a shard could not serve, and a shard that could not serve a
 * table.
 */
#include "base/util.h"
#include "manager/core.h"
#include "store/rule/custom.h"

static bool
is_custom(const char *rule)
{
	return rule[strcspn(rule, "@" PS_BLANKS)] == '@';
}

static int
name_length(const char *rule)
{
	return (int)strcspn(rule, PS_BLANKS);
}

static bool
may_hold_ranges(const struct ps_manager *m, uint32_t id)
{
	uint8_t state = m->view.shards[id].state;

	return state != PS_MEMBER_ABSENT && state < PS_MEMBER_DEAD;
}

int
ps_rules_check_shard(const struct ps_manager *m, struct ps_bytes offers, struct ps_error *err)
{
	const struct ps_view *view = &m->view;
	char offer[PS_OFFER_SIZE];

	for (const struct ps_table_entry *t = view->tables; t < view->tables + view->table_count;
	     t++)
		if (is_custom(t->rule) && !ps_offers_find(offers, t->rule, offer))
			return ps_fail(err,
			               "table %s has the rule %.*s, which this shard lacks; "
			               "give it --rule-library",
			               t->name, name_length(t->rule), t->rule);
	return 0;
}

static bool
find_offer(const struct ps_manager *m, const char *rule, char offer[PS_OFFER_SIZE])
{
	for (uint32_t id = 0; id < m->view.shard_count; id++)
		if (may_hold_ranges(m, id) &&
		    ps_offers_find(ps_buffer_bytes(&m->shards[id].offers), rule, offer))
			return true;
	return false;
}

int
ps_rules_require(const struct ps_manager *m, const struct ps_table_entry *table,
                 struct ps_error *err)
{
	const char *rule = table->rule;
	char offer[PS_OFFER_SIZE];

	for (uint32_t id = 0; is_custom(rule) && id < m->view.shard_count; id++) {
		struct ps_bytes offers = ps_buffer_bytes(&m->shards[id].offers);

		if (may_hold_ranges(m, id) && m->shards[id].liveness.report_serial > 0 &&
		    !ps_offers_find(offers, rule, offer))
			return ps_fail(err,
			               "table %s: shard %u at %s lacks the rule %.*s; every shard "
			               "needs its --rule-library, in that revision",
			               table->name, id, m->view.shards[id].address,
			               name_length(rule), rule);
	}
	return 0;
}

/* A manager that has just restarted does not know what the shards offer. */
static bool
all_have_reported(const struct ps_manager *m, struct ps_error *err)
{
	for (uint32_t id = 0; id < m->view.shard_count; id++) {
		if (may_hold_ranges(m, id) && m->shards[id].liveness.report_serial == 0) {
			(void)ps_fail(err, "shard %u has yet to say which rules it has", id);
			return false;
		}
	}
	return true;
}

int
ps_rules_resolve(const struct ps_manager *m, struct ps_table_entry *table, struct ps_error *err)
{
	struct ps_table_spec spec;
	char offer[PS_OFFER_SIZE];

	PS_SET_TEXT(table->rule, table->rule + strspn(table->rule, PS_BLANKS));
	if (is_custom(table->rule) || ps_custom_is_short(table->rule)) {
		if (!all_have_reported(m, err))
			return 0;
		if (find_offer(m, table->rule, offer)) {
			if (ps_offer_parse(&spec, table->name, table->width, table->rule, offer,
			                   err) < 0)
				return -1;
			ps_spec_rule_text(&spec, table->rule, sizeof table->rule);
		}
	}
	if (ps_rules_require(m, table, err) < 0 ||
	    ps_spec_parse(&spec, table->name, table->width, table->rule, err) < 0)
		return -1;
	return 1;
}
