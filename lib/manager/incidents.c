/* The cluster's recent joins and failures, in words. */
#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"
#include "manager/core.h"

uint64_t
ps_manager_date_us(const struct ps_manager *m)
{
	return (uint64_t)(m->config.date ? m->config.date() : m->net->now_us);
}

void
ps_history_log(struct ps_manager *m, bool is_failure, const char *format, ...)
{
	struct ps_manager_history *a = &m->annals;
	struct ps_history_event incident = { ps_manager_date_us(m), is_failure, "" };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(incident.text, sizeof incident.text, format, arguments);
	va_end(arguments);
	/* Watchers tell the new ones by their dates. */
	if (a->incident_count > 0)
		incident.date_us =
		    PS_MAX(incident.date_us, a->incidents[a->incident_count - 1].date_us + 1);
	if (a->incident_count == PS_MAX_LOGGED_EVENTS)
		memmove(a->incidents, a->incidents + 1, --a->incident_count * sizeof incident);
	a->incidents[a->incident_count++] = incident;
}

static const char *
role_name(enum ps_role role)
{
	return role == PS_ROLE_SHARD ? "shard" : "worker";
}

void
ps_history_log_member(struct ps_manager *m, enum ps_role role, uint32_t number,
                      enum ps_member_state from, enum ps_member_state to)
{
	const char *what = NULL;

	if (to == PS_MEMBER_UP)
		what = from == PS_MEMBER_ABSENT ? "joined" : "is back";
	else if (to == PS_MEMBER_SILENT)
		what = "fell silent";
	else if (to == PS_MEMBER_DRAINING)
		what = "began to drain";
	else if (to == PS_MEMBER_LEFT && role == PS_ROLE_SHARD)
		what = "left";
	if (what)
		ps_history_log(m, to == PS_MEMBER_SILENT, "%s %u %s", role_name(role), number,
		               what);
}

void
ps_history_log_death(struct ps_manager *m, enum ps_role role, uint32_t number, const char *how)
{
	ps_history_log(m, true, "%s %u is gone: %s", role_name(role), number, how);
}
