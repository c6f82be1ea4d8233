/* The DataNodes that have failed this process.  A NameNode takes ten minutes to find that one is
 * dead, and sends clients to it meanwhile, unless they exclude it.  Any thread may call these. */
#ifndef PS_IO_REMOTE_HDFS_DATANODES_H
#define PS_IO_REMOTE_HDFS_DATANODES_H

#include "io/remote/url.h"

/* location is the URL that the NameNode redirected to. */
void ps_datanodes_exclude(const struct ps_url *location);

/* Append the parameter that names them, if there are any, to a query.  Return whether there are. */
bool ps_datanodes_put_excluded(struct ps_buffer *query);

void ps_datanodes_clear_excluded(void);

#endif
