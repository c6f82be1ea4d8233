#include "run/interface.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"

/* Of the addresses that qualify, those of a lower grade are tried first. */
enum grade {
	ON_DEFAULT_ROUTE,
	ORDINARY,
	IPV6, /* only where there is no other */
	UNFIT
};

struct wish {
	const char *name; /* of an interface, or NULL */
	int family;       /* of a subnet, or AF_UNSPEC */
	unsigned char prefix[sizeof(struct in6_addr)];
	uint64_t bits;
	char default_route[IF_NAMESIZE];
};

static int
read_wish(const char *text, struct wish *wish, struct ps_error *err)
{
	const char *slash = strchr(text, '/'), *end = text + strlen(text);
	int length = (int)((slash ? slash : end) - text);
	char address[INET6_ADDRSTRLEN + 1];
	uint64_t most;

	snprintf(address, sizeof address, "%.*s", length, text);
	wish->family = strchr(address, ':') ? AF_INET6 : AF_INET;
	wish->bits = most = wish->family == AF_INET6 ? 128 : 32;
	if (inet_pton(wish->family, address, wish->prefix) == 1 &&
	    (!slash || (ps_parse_u64(slash + 1, end, &wish->bits) == end && wish->bits <= most)))
		return 0;
	if (slash || length == 0 || length >= IF_NAMESIZE)
		return ps_fail_usage(err,
		                     "--interface \"%s\": expected a name, such as eth0, or a "
		                     "subnet, such as 10.1.0.0/16",
		                     text);
	wish->family = AF_UNSPEC;
	wish->name = text;
	return 0;
}

int
ps_interface_check(const char *interface, struct ps_error *err)
{
	struct wish wish = { 0 };

	return read_wish(interface, &wish, err);
}

static void
find_default_route(char name[IF_NAMESIZE])
{
	FILE *routes = fopen("/proc/net/route", "re");
	char line[256];

	while (routes && !name[0] && fgets(line, sizeof line, routes)) {
		int length = (int)strcspn(line, "\t");

		if (strncmp(line + length, "\t00000000\t", 10) == 0)
			snprintf(name, IF_NAMESIZE, "%.*s", length, line);
	}
	if (routes)
		fclose(routes);
}

/* NULL for what is no IP address, or one that needs its interface named too. */
static const unsigned char *
bytes_of(const struct ifaddrs *entry)
{
	const struct sockaddr_in *v4 = (const void *)entry->ifa_addr;
	const struct sockaddr_in6 *v6 = (const void *)entry->ifa_addr;
	int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;

	if (family == AF_INET)
		return (const void *)&v4->sin_addr;
	return family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr) ? v6->sin6_addr.s6_addr
	                                                                    : NULL;
}

static bool
in_subnet(const struct wish *wish, const unsigned char *bytes)
{
	for (unsigned bit = 0; bit < wish->bits; bit++)
		if ((bytes[bit / 8] ^ wish->prefix[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static enum grade
grade_of(const struct wish *wish, const struct ifaddrs *entry)
{
	const unsigned char *bytes = bytes_of(entry);

	if (!bytes || !(entry->ifa_flags & IFF_UP))
		return UNFIT;
	if (wish->family != AF_UNSPEC)
		return entry->ifa_addr->sa_family == wish->family && in_subnet(wish, bytes)
		           ? ORDINARY
		           : UNFIT;
	if (wish->name ? strcmp(entry->ifa_name, wish->name) != 0 : entry->ifa_flags & IFF_LOOPBACK)
		return UNFIT;
	if (entry->ifa_addr->sa_family == AF_INET6)
		return IPV6;
	return strcmp(entry->ifa_name, wish->default_route) == 0 ? ON_DEFAULT_ROUTE : ORDINARY;
}

static void
format_host(const struct ifaddrs *entry, char host[PS_HOST_SIZE])
{
	int family = entry->ifa_addr->sa_family;
	char text[INET6_ADDRSTRLEN];

	inet_ntop(family, bytes_of(entry), text, sizeof text);
	snprintf(host, PS_HOST_SIZE, family == AF_INET6 ? "[%s]" : "%s", text);
}

static int
fail_to_find(const char *interface, const struct ifaddrs *all, struct ps_error *err)
{
	char list[512] = "", host[PS_HOST_SIZE];

	if (!interface)
		return ps_fail(err, "this host has no address that others could reach");
	for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
		size_t used = strlen(list);

		if (!bytes_of(entry) || !(entry->ifa_flags & IFF_UP))
			continue;
		format_host(entry, host);
		snprintf(list + used, sizeof list - used, "%s%s %s", used ? ", " : "",
		         entry->ifa_name, host);
	}
	return ps_fail(err, "--interface %s: this host has no address there; it has %s", interface,
	               list[0] ? list : "none");
}

int
ps_interface_find(const char *interface, struct ps_hosts *found, struct ps_error *err)
{
	unsigned most = interface ? 1 : PS_MAX_ROUTES;
	struct wish wish = { 0 };
	struct ifaddrs *all;
	int result;

	if (interface && read_wish(interface, &wish, err) < 0)
		return -1;
	if (getifaddrs(&all) < 0)
		return ps_fail_errno(err, "network interfaces");
	find_default_route(wish.default_route);
	found->count = 0;
	for (enum grade grade = 0; grade < (found->count ? IPV6 : UNFIT); grade++)
		for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
			if (found->count < most && grade_of(&wish, entry) == grade)
				format_host(entry, found->all[found->count++]);
	result = found->count ? 0 : fail_to_find(interface, all, err);
	freeifaddrs(all);
	return result;
}
