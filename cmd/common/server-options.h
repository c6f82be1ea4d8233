/* The options that ps-run shares with the servers that it starts. */
#ifndef PS_CMD_SERVER_OPTIONS_H
#define PS_CMD_SERVER_OPTIONS_H

#include "base/option.h"
#include "manager/manager.h"

/* -s, -w, -r and --ranges, for a struct ps_cluster_shape. */
extern const struct ps_option shape_rows[];

extern const struct ps_option_type ps_option_etcd, /* const char *: an address in etcd */
    ps_option_libraries;                           /* struct ps_rule_libraries; repeatable */

/* Fill in the defaults, and refuse a shape that cannot be. */
void resolve_shape(struct ps_cluster_shape *shape);

/* Bad usage if --key, whose argument may be NULL, comes with --insecure. */
void check_key_options(const char *key, bool insecure);

#endif
