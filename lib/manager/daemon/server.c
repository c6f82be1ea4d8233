#include "manager/daemon/server.h"

#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "io/output.h"
#include "manager/daemon/state-dir.h"
#include "wire/proto/message.h"
#include "wire/transport/secret.h"
#include "wire/transport/sockets.h"

struct ps_manager_config
ps_server_config(const struct ps_server *s)
{
	return (struct ps_manager_config){
		.shape = s->options->shape,
		.cluster = ps_unique(),
		.date = ps_date_us,
		.state = s->options->scratch || !s->state[0] ? NULL : s->state,
		.fresh = s->options->fresh,
		.disk = ps_local_disk(),
	};
}

/* The key that a cluster already has is never made anew.  Members elsewhere get its full path. */
int
ps_server_use_key(struct ps_server *s, const char *key, struct ps_error *err)
{
	char here[PATH_MAX] = "", path[2 * PATH_MAX];

	if (*key != '/' && !getcwd(here, sizeof here))
		return ps_fail_errno(err, "current directory");
	snprintf(path, sizeof path, "%s%s%s", here, *here ? "/" : "", key);
	if (strpbrk(path, "\r\n"))
		return ps_fail_usage(err, "key file %s: an address cannot hold a line break", path);
	if (strcmp(path, s->previous.key) != 0 &&
	    ps_secret_make(path, !s->options->scratch, err) < 0)
		return -1;
	return ps_contact_use_key(&s->contact, path, 0, err);
}

/* The standbys of a cluster in etcd need one key, and may have no state directory. */
static int
take_loopback_key(struct ps_server *s, struct ps_error *err)
{
	char folder[PATH_MAX], path[PATH_MAX + sizeof PS_LOOPBACK_KEY];

	if (s->options->cluster && ps_user_folder("", folder, sizeof folder, err) < 0)
		return -1;
	snprintf(path, sizeof path, "%s" PS_LOOPBACK_KEY, s->options->cluster ? folder : s->state);
	s->has_loopback_key = true;
	return ps_server_use_key(s, path, err);
}

static int
register_key(const struct ps_server *s, struct ps_error *err)
{
	const char *key = s->has_loopback_key ? s->contact.secret.path : NULL;

	return ps_address_is_loopback(s->address) ? ps_key_registry_set(s->address, key, err) : 0;
}

int
ps_server_listen(struct ps_server *s, struct ps_error *err)
{
	bool is_known = !ps_address_any_port(s->address); /* so a member may be waiting at it */

	if (!s->contact.has_key && !s->contact.insecure && ps_address_is_loopback(s->address) &&
	    take_loopback_key(s, err) < 0)
		return -1;
	if (is_known && !ps_address_is_taken(s->address))
		register_key(s, err);
	if (ps_sockets_listen(s->net, s->address, err) < 0)
		return -1;
	s->is_listening = true;
	if (register_key(s, err) < 0)
		s->options->notice("programs will need the whole address, with its key: %s",
		                   err->text);
	return ps_address_advertise(s->address, NULL, err);
}

int
ps_server_announce(struct ps_server *s, const char *place, struct ps_error *err)
{
	char line[2 * PATH_MAX + 8];
	struct ps_path path = ps_path_in(s->state, "address");
	/* A key that an address in etcd names would seal the state there too. */
	bool names_key = s->contact.has_key && !(s->has_loopback_key && s->options->cluster);
	size_t size =
	    (size_t)snprintf(line, sizeof line, "%s%s%s\n", place, names_key ? PS_KEY_MARK : "",
	                     names_key ? s->contact.secret.path : "");

	if (s->state[0] && ps_file_replace(path.text, line, size, !s->options->scratch, err) < 0)
		return -1;
	line[size - 1] = '\0';
	s->options->ready(line);
	return 0;
}

int
ps_server_run(struct ps_server *s, const struct ps_term *term, struct ps_error *err)
{
	int result = 0;

	while (result >= 0 && !*s->options->quit && (!term || ps_term_is_valid(term)) &&
	       (result = ps_manager_health(s->manager, err)) > 0)
		result = s->net->poll(s->net, PS_MANAGER_PARK_US, err);
	return result < 0 ? -1 : 0;
}

void
ps_server_stop(struct ps_server *s)
{
	struct ps_error none;

	ps_manager_free(s->manager);
	if (s->net)
		s->net->free(s->net);
	if (s->is_listening && s->has_loopback_key)
		ps_key_registry_set(s->address, NULL, &none);
	s->is_listening = false;
	s->manager = NULL;
	s->net = NULL;
}
