#include "wire/transport/contact.h"

#include "base/util.h"
#include "io/etcd/etcd.h"
#include "wire/transport/address.h"
#include "wire/transport/leader.h"

int
ps_contact_use_key(struct ps_contact *contact, const char *path, int64_t timeout_us,
                   struct ps_error *err)
{
	int64_t deadline_us = ps_now_us() + timeout_us;
	int found;

	while ((found = ps_secret_load(&contact->secret, path, err)) == 0)
		if (!ps_retry_until(deadline_us))
			return ps_fail(err, "key file %s: there is none; is its cluster running?",
			               path);
	contact->has_key = found > 0;
	return found < 0 ? -1 : 0;
}

/* A manager says which key goes with its port before it listens there. */
static int
find_loopback_key(struct ps_contact *contact, int64_t timeout_us, struct ps_error *err)
{
	int64_t deadline_us = ps_now_us() + timeout_us;
	char place[PS_ADDRESS_SIZE], key[PATH_MAX];

	for (;;) {
		ps_contact_locate(contact, contact->manager, place);
		if (!ps_address_is_loopback(place))
			return 0;
		if (ps_address_is_taken(place))
			break;
		if (!ps_retry_until(deadline_us))
			return ps_fail(err, "no manager answers at %s", contact->manager);
	}
	return ps_key_registry_find(place, key) ? ps_contact_use_key(contact, key, 0, err) : 0;
}

int
ps_contact_open(struct ps_contact *contact, const char *cluster, int64_t timeout_us,
                struct ps_error *err)
{
	struct ps_full_address full;

	if (ps_address_of_cluster(cluster, timeout_us, &full, err) < 0)
		return -1;
	PS_SET_TEXT(contact->manager, full.place);
	if ((ps_is_etcd(full.place) ? ps_leader_find(&contact->leader, full.place, timeout_us, err)
	                            : ps_address_resolve(full.place, contact->manager, err)) < 0)
		return -1;
	return full.key[0] ? ps_contact_use_key(contact, full.key, timeout_us, err)
	                   : find_loopback_key(contact, timeout_us, err);
}

void
ps_contact_close(struct ps_contact *contact)
{
	ps_leader_free(contact->leader);
	ps_secret_wipe(&contact->secret);
}

void
ps_contact_locate(const struct ps_contact *contact, const char *address,
                  char place[PS_ADDRESS_SIZE])
{
	if (contact->leader && strcmp(address, contact->manager) == 0)
		ps_leader_address(contact->leader, place);
	else
		ps_copy_text(place, PS_ADDRESS_SIZE, address);
}

int
ps_contact_may_listen(const struct ps_contact *contact, const char *address, struct ps_error *err)
{
	bool is_local = ps_address_is_local(address);

	/* Beside a manager that is open on TCP, a port on loopback lets nobody new in. */
	if (contact->has_key || contact->insecure || ps_address_path(address) ||
	    (is_local && !ps_address_path(contact->manager)))
		return 0;
	return ps_fail_usage(err,
	                     "will not listen on %s without a key, for other %s could get in; "
	                     "give the manager --key FILE, or say --insecure",
	                     address, is_local ? "users" : "hosts");
}
