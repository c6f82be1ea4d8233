/* The net of real processes, over nanomsg and shared memory. */
#ifndef PS_WIRE_TRANSPORT_SOCKETS_H
#define PS_WIRE_TRANSPORT_SOCKETS_H

#include "wire/transport/contact.h"

/* The contact is borrowed.  The caller sets (*out)->node before the first poll, and ends with
 * (*out)->free. */
int ps_sockets_open(struct ps_net **out, const struct ps_contact *contact, struct ps_error *err);

/* Take requests at a resolved address; a port of 0 is replaced by a free one. */
int ps_sockets_listen(struct ps_net *net, char address[PS_ADDRESS_SIZE], struct ps_error *err);

/* Under a key, let in only those who called this address: nobody can then pass off one listener
 * as another. */
void ps_sockets_require_address(struct ps_net *net, const char *address);

/* The bytes that all of this process's nets have put on their links, and taken from them. */
void ps_sockets_traffic(uint64_t *sent, uint64_t *received);

#endif
