/*
 * Rules from libraries.  A rule's full name, NAME@REVISION:PLANES:SHARED, gives the layout of its
 * states, so a process that has not loaded it can do everything with them but update them.
 */
#ifndef PS_STORE_RULE_CUSTOM_H
#define PS_STORE_RULE_CUSTOM_H

#include "store/rule/rule.h"

enum {
	PS_OFFER_SIZE = 96
};

/* Whether a rule's text starts with a name that only a shard can make a full one. */
bool ps_custom_is_short(const char *text);

/* Load a library for good.  Call it before any thread is started. */
int ps_custom_load(const char *path, struct ps_error *err);

/* Append a list of offers: for each loaded rule, a text with its full name and default rate. */
void ps_offers_put(struct ps_buffer *out);

/* Find the offer of the rule whose name, short or full, starts the text. */
bool ps_offers_find(struct ps_bytes offers, const char *text, char offer[PS_OFFER_SIZE]);

/* As ps_spec_parse, but the text may have the short name of the offered rule, and no rate. */
int ps_offer_parse(struct ps_table_spec *spec, const char *name, uint32_t width, const char *text,
                   const char *offer, struct ps_error *err);

#endif
