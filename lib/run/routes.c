#include "run/routes.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/util.h"
#include "wire/transport/address.h"

struct heading {
	char text[48];
};

static struct heading
heading_of(uint64_t launch)
{
	struct heading heading;

	snprintf(heading.text, sizeof heading.text, "version\t1\nlaunch\t%016" PRIx64 "\n", launch);
	return heading;
}

void
ps_routes_only(struct ps_routes *routes, const char *address)
{
	PS_SET_TEXT(routes->all[0], address);
	routes->count = 1;
}

void
ps_routes_list(struct ps_routes *routes, const char *address, const struct ps_hosts *hosts)
{
	const char *port = memrchr(address, ':', strcspn(address, "?"));

	ps_routes_only(routes, address);
	if (hosts->count < 2 || !port)
		return;
	routes->count = hosts->count;
	for (unsigned i = 0; i < hosts->count; i++)
		snprintf(routes->all[i], sizeof routes->all[i], "tcp://%s%s", hosts->all[i], port);
}

int
ps_routes_of_etcd(struct ps_routes *routes, const char *cluster, const char *key,
                  struct ps_error *err)
{
	struct ps_full_address full;
	char here[PATH_MAX] = "";

	if (ps_address_split(cluster, &full, err) < 0)
		return -1;
	key = key ? key : full.key;
	if (*key && *key != '/' && !getcwd(here, sizeof here))
		return ps_fail_errno(err, "current directory");
	routes->count = 1;
	if (snprintf(routes->all[0], sizeof routes->all[0], "%s%s%s%s%s", full.place,
	             *key ? PS_KEY_MARK : "", here, *here ? "/" : "", key) >= PATH_MAX)
		return ps_fail_usage(err, "key file %s: its path is too long", key);
	return 0;
}

int
ps_routes_publish(const struct ps_routes *routes, const struct ps_run_dir *dir, uint64_t launch,
                  struct ps_error *err)
{
	struct heading heading = heading_of(launch);
	struct ps_buffer text = { 0 };
	int result;

	ps_put(&text, heading.text, strlen(heading.text));
	for (unsigned i = 0; i < routes->count; i++) {
		ps_put(&text, routes->all[i], strlen(routes->all[i]));
		ps_put_u8(&text, '\n');
	}
	ps_put_u8(&text, '\0');
	result = text.failed ? ps_fail_memory(err)
	                     : ps_run_dir_write(dir, PS_LAUNCH_FILE, (char *)text.data, err);
	ps_buffer_free(&text);
	return result;
}

int
ps_routes_read(struct ps_routes *routes, const struct ps_run_dir *dir, uint64_t launch,
               struct ps_error *err)
{
	struct heading heading = heading_of(launch);
	struct ps_buffer text = { 0 };
	int found = ps_run_dir_read(dir, PS_LAUNCH_FILE, &text, err);

	memset(routes, 0, sizeof *routes);
	if (found > 0 && strncmp((char *)text.data, heading.text, strlen(heading.text)) == 0) {
		char *line = (char *)text.data + strlen(heading.text), *end;

		for (; routes->count < PS_MAX_ROUTES && (end = strchr(line, '\n'));
		     line = end + 1) {
			*end = '\0';
			PS_SET_TEXT(routes->all[routes->count], line);
			routes->count++;
		}
	}
	ps_buffer_free(&text);
	return found < 0 ? -1 : 0;
}
