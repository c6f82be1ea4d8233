#include "manager/daemon/serve.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "manager/daemon/server.h"
#include "manager/daemon/state-dir.h"
#include "wire/transport/secret.h"
#include "wire/transport/sockets.h"

#define SOCKET_NAME "/manager.sock"

enum {
	SHARD_SUFFIX = 8 /* a shard's socket is the manager's, a dot and a pid */
};

/* The name depends on the state directory alone, so that a restart listens where it did. */
static int
make_socket_folder(struct ps_server *s, struct ps_error *err)
{
	char suffix[24];

	snprintf(suffix, sizeof suffix, "-%016" PRIx64, ps_hash(s->state, strlen(s->state), 0));
	return ps_user_folder(suffix, s->socket_folder, sizeof s->socket_folder, err);
}

/* In an address "?" starts the key, and a line break ends it. */
static int
default_address(struct ps_server *s, struct ps_error *err)
{
	bool fits = strlen(s->state) + strlen(SOCKET_NAME) + SHARD_SUFFIX <= PS_MAX_SOCKET_PATH &&
	            !strpbrk(s->state, "?\r\n");

	if (!fits && make_socket_folder(s, err) < 0)
		return -1;
	snprintf(s->address, sizeof s->address, "ipc://%.100s" SOCKET_NAME,
	         fits ? s->state : s->socket_folder);
	return 0;
}

/* Choose the key and the address, before anything in the state is touched. */
static int
choose_key_and_address(struct ps_server *s, struct ps_error *err)
{
	const struct ps_manager_options *options = s->options;
	struct ps_error none;
	const char *key;

	if (options->fresh || !s->state[0] ||
	    ps_address_of_cluster(s->state, 0, &s->previous, &none) < 0)
		s->previous = (struct ps_full_address){ 0 };
	s->had_key = s->previous.key[0];
	if ((key = strrchr(s->previous.key, '/')) && strcmp(key, PS_LOOPBACK_KEY) == 0)
		s->previous.key[0] = '\0'; /* it goes with the address, and with the directory */
	if (options->listen && (ps_address_split(options->listen, &s->listen, err) < 0 ||
	                        ps_address_resolve(s->listen.place, s->address, err) < 0))
		return -1;
	key = s->cluster.key[0] ? s->cluster.key : s->listen.key;
	if (options->key)
		key = options->key;
	else if (!*key && !options->insecure)
		key = s->previous.key;
	if (*key && ps_server_use_key(s, key, err) < 0)
		return -1;
	return options->listen ? ps_contact_may_listen(&s->contact, s->address, err) : 0;
}

/* A cluster that goes on knows the manager by its old address, and above all by its old port. */
static void
return_to_old_address(struct ps_server *s)
{
	char previous[PS_ADDRESS_SIZE];
	struct ps_error none;

	if (ps_address_resolve(s->previous.place, previous, &none) < 0)
		return;
	if (!s->options->listen) {
		PS_SET_TEXT(s->address, previous);
	} else if (ps_address_any_port(s->address) && !ps_address_path(previous)) {
		char *port = strrchr(s->address, ':');

		ps_copy_text(port, sizeof s->address - (size_t)(port - s->address),
		             strrchr(previous, ':'));
	}
}

/* A manager without standbys. */
static int
serve_standalone(struct ps_server *s, struct ps_error *err)
{
	struct ps_manager_config config;
	struct ps_path state_file;
	bool is_restart;

	s->lock = ps_state_dir_lock(s->options->state, s->state, err);
	if (s->lock < 0 || choose_key_and_address(s, err) < 0)
		return -1;
	state_file = ps_path_in(s->state, "manager.state");
	config = ps_server_config(s);
	config.state_file = state_file.text;
	if (ps_sockets_open(&s->net, &s->contact, err) < 0 ||
	    ps_manager_new(&s->manager, s->net, &config, err) < 0 ||
	    (!s->options->listen && default_address(s, err) < 0))
		return -1;
	is_restart = ps_manager_view(s->manager)->cluster != config.cluster;
	if (is_restart)
		return_to_old_address(s);
	if (ps_server_listen(s, err) < 0)
		return -1;
	if (is_restart && s->has_loopback_key && !s->had_key)
		s->options->notice("the cluster now has a key; to let in members that were started "
		                   "without, give --insecure");
	return ps_server_announce(s, s->address, err) < 0 ? -1 : ps_server_run(s, NULL, err);
}

static int
serve_with_etcd(struct ps_server *s, struct ps_error *err)
{
	if (ps_address_split(s->options->cluster, &s->cluster, err) < 0 ||
	    (s->options->state && ps_state_dir_make(s->options->state, s->state, err) < 0) ||
	    choose_key_and_address(s, err) < 0)
		return -1;
	return ps_server_run_with_etcd(s, err);
}

int
ps_manager_serve(const struct ps_manager_options *options, struct ps_error *err)
{
	struct ps_server s = { .options = options,
		               .lock = -1,
		               .contact.insecure = options->insecure };
	int result = options->cluster ? serve_with_etcd(&s, err) : serve_standalone(&s, err);

	ps_server_stop(&s);
	if (s.socket_folder[0])
		rmdir(s.socket_folder);
	if (s.lock >= 0)
		close(s.lock);
	ps_contact_close(&s.contact);
	return result;
}
