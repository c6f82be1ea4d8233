#include "run/interface.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"

/* Of the addresses that qualify, those earlier in this list are tried first. */
enum priority {
	ON_DEFAULT_ROUTE,
	ORDINARY,
	IPV6, /* only where there is no other */
	EXCLUDED
};

struct filter {
	const char *name; /* of an interface, or NULL */
	int family;       /* of a subnet, or AF_UNSPEC */
	unsigned char prefix[sizeof(struct in6_addr)];
	uint64_t bits;
	char default_route[IF_NAMESIZE];
};

static int
parse_filter(const char *text, struct filter *filter, struct ps_error *err)
{
	const char *slash = strchr(text, '/'), *end = text + strlen(text);
	int length = (int)((slash ? slash : end) - text);
	char address[INET6_ADDRSTRLEN + 1];
	uint64_t most;

	snprintf(address, sizeof address, "%.*s", length, text);
	filter->family = strchr(address, ':') ? AF_INET6 : AF_INET;
	filter->bits = most = filter->family == AF_INET6 ? 128 : 32;
	if (inet_pton(filter->family, address, filter->prefix) == 1 &&
	    (!slash ||
	     (ps_parse_u64(slash + 1, end, &filter->bits) == end && filter->bits <= most)))
		return 0;
	if (slash || length == 0 || length >= IF_NAMESIZE)
		return ps_fail_usage(err,
		                     "--interface \"%s\": expected a name, such as eth0, or a "
		                     "subnet, such as 10.1.0.0/16",
		                     text);
	filter->family = AF_UNSPEC;
	filter->name = text;
	return 0;
}

int
ps_interface_check(const char *interface, struct ps_error *err)
{
	struct filter filter = { 0 };

	return parse_filter(interface, &filter, err);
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
in_subnet(const struct filter *filter, const unsigned char *bytes)
{
	for (unsigned bit = 0; bit < filter->bits; bit++)
		if ((bytes[bit / 8] ^ filter->prefix[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static enum priority
priority_of(const struct filter *filter, const struct ifaddrs *entry)
{
	const unsigned char *bytes = bytes_of(entry);

	if (!bytes || !(entry->ifa_flags & IFF_UP))
		return EXCLUDED;
	if (filter->family != AF_UNSPEC)
		return entry->ifa_addr->sa_family == filter->family && in_subnet(filter, bytes)
		           ? ORDINARY
		           : EXCLUDED;
	if (filter->name ? strcmp(entry->ifa_name, filter->name) != 0
	                 : entry->ifa_flags & IFF_LOOPBACK)
		return EXCLUDED;
	if (entry->ifa_addr->sa_family == AF_INET6)
		return IPV6;
	return strcmp(entry->ifa_name, filter->default_route) == 0 ? ON_DEFAULT_ROUTE : ORDINARY;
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
	struct filter filter = { 0 };
	struct ifaddrs *all;
	int result;

	if (interface && parse_filter(interface, &filter, err) < 0)
		return -1;
	if (getifaddrs(&all) < 0)
		return ps_fail_errno(err, "network interfaces");
	find_default_route(filter.default_route);
	found->count = 0;
	for (enum priority priority = 0; priority < (found->count ? IPV6 : EXCLUDED); priority++)
		for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
			if (found->count < most && priority_of(&filter, entry) == priority)
				format_host(entry, found->all[found->count++]);
	result = found->count ? 0 : fail_to_find(interface, all, err);
	freeifaddrs(all);
	return result;
}
