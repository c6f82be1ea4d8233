/* Where a cloud machine hands its keys to whoever asks.  No redirect may lead us there. */
#ifndef PS_IO_REMOTE_HTTP_METADATA_H
#define PS_IO_REMOTE_HTTP_METADATA_H

#include <stdbool.h>
#include <sys/socket.h>

bool ps_is_metadata_address(const struct sockaddr *address);

#endif
