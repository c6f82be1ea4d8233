#include "io/remote/hdfs/datanodes.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>

#include "base/util.h"

enum {
	MOST_EXCLUDED = 32
};

/* The newest takes the place of the oldest. */
static struct {
	pthread_mutex_t lock;
	size_t count;
	struct in_addr addresses[MOST_EXCLUDED];
} excluded = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* A NameNode redirects to a host name and an HTTP port, but knows neither when it is given them
 * back: only the bare IPv4 address has an effect. */
static int
resolve(const struct ps_url *location, struct in_addr *address)
{
	struct addrinfo wanted = { .ai_family = AF_INET }, *found;
	char host[NI_MAXHOST];

	snprintf(host, sizeof host, "%.*s", (int)strcspn(location->host, ":"), location->host);
	if (getaddrinfo(host, NULL, &wanted, &found) != 0)
		return -1;
	*address = ((const struct sockaddr_in *)found->ai_addr)->sin_addr;
	freeaddrinfo(found);
	return 0;
}

void
ps_datanodes_exclude(const struct ps_url *location)
{
	struct in_addr address;
	bool is_new = true;

	if (resolve(location, &address) < 0)
		return;
	pthread_mutex_lock(&excluded.lock);
	for (size_t i = 0; i < PS_MIN(excluded.count, MOST_EXCLUDED); i++)
		is_new &= excluded.addresses[i].s_addr != address.s_addr;
	if (is_new)
		excluded.addresses[excluded.count++ % MOST_EXCLUDED] = address;
	pthread_mutex_unlock(&excluded.lock);
}

bool
ps_datanodes_put_excluded(struct ps_buffer *query)
{
	char text[INET_ADDRSTRLEN];
	size_t count;

	pthread_mutex_lock(&excluded.lock);
	count = PS_MIN(excluded.count, MOST_EXCLUDED);
	for (size_t i = 0; i < count; i++)
		ps_put_printf(query, "%s%s", i == 0 ? "&excludedatanodes=" : ",",
		              inet_ntop(AF_INET, &excluded.addresses[i], text, sizeof text));
	pthread_mutex_unlock(&excluded.lock);
	return count > 0;
}

void
ps_datanodes_clear_excluded(void)
{
	pthread_mutex_lock(&excluded.lock);
	excluded.count = 0;
	pthread_mutex_unlock(&excluded.lock);
}
