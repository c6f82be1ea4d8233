#include "base/cgroup.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/number.h"
#include "base/util.h"

static const struct hierarchy {
	const char *type, *controller;
} hierarchies[] = {
	{ "cgroup2", "" }, /* version 2 has one, which names no controller */
	{ "cgroup", "memory" },
	{ "cgroup", "cpu" },
};

static FILE *
open_in(const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
		return NULL;
	return fopen(path, "re");
}

/* The number after the label's first occurrence.  "max", "-1" and a missing file set no limit. */
static uint64_t
number_in(const char *group, const char *name, const char *label)
{
	FILE *file = open_in(group, name);
	char text[4096];
	uint64_t value;
	size_t size;

	if (!file)
		return UINT64_MAX;
	size = fread(text, 1, sizeof text - 1, file);
	fclose(file);
	text[size] = '\0';
	return ps_parse_after(strstr(text, label), label, &value) && value ? value : UINT64_MAX;
}

static void
limit_cores(struct ps_cgroup_limits *limits, const char *group, uint64_t quota, uint64_t period)
{
	uint64_t cores = (quota - 1) / period + 1;
	struct stat status;

	if (quota == UINT64_MAX || cores > limits->cores || stat(group, &status) < 0)
		return;
	limits->cores = cores;
	limits->cores_group = status.st_ino;
}

static void
read_group(struct ps_cgroup_limits *limits, const struct hierarchy *h, const char *group)
{
	uint64_t memory;

	if (*h->controller) {
		/* Unlike memory.limit_in_bytes, this covers ancestors that are not mounted. */
		memory = number_in(group, "memory.stat", "hierarchical_memory_limit ");
		limit_cores(limits, group, number_in(group, "cpu.cfs_quota_us", ""),
		            number_in(group, "cpu.cfs_period_us", ""));
	} else {
		uint64_t high = number_in(group, "memory.high", ""); /* past it, a process stalls */

		memory = number_in(group, "memory.max", "");
		memory = PS_MIN(memory, high);
		limit_cores(limits, group, number_in(group, "cpu.max", ""),
		            number_in(group, "cpu.max", " "));
	}
	limits->memory_bytes = PS_MIN(limits->memory_bytes, memory);
}

/* The list is cut at its commas. */
static bool
list_contains(char *list, const char *name)
{
	while (list)
		if (strcmp(strsep(&list, ","), name) == 0)
			return true;
	return false;
}

/* A line of "cgroup" is NUMBER:CONTROLLERS:PATH. */
static bool
find_group(const char *process, const struct hierarchy *h, char path[PATH_MAX])
{
	FILE *file = open_in(process, "cgroup");
	char line[PATH_MAX];
	bool found = false;

	while (file && !found && fgets(line, sizeof line, file)) {
		char *rest = line, *controllers;

		line[strcspn(line, "\n")] = '\0';
		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		if ((found = rest && list_contains(controllers, h->controller)))
			ps_copy_text(path, PATH_MAX, rest);
	}
	if (file)
		fclose(file);
	return found;
}

/* If this line of "mountinfo" shows the group, read from there up to the mount point.  In a
 * container, the root of the mount is the container's group. */
static void
read_mount(struct ps_cgroup_limits *limits, const struct hierarchy *h, const char *line,
           const char *path)
{
	const char *source = strstr(line, " - ");
	char root[1024], point[1024], type[16], options[256], group[2 * PATH_MAX];
	size_t hidden;

	if (!source || sscanf(source, " - %15s %*s %255s", type, options) != 2 ||
	    strcmp(type, h->type) != 0 ||
	    (*h->controller && !list_contains(options, h->controller)) ||
	    sscanf(line, "%*s %*s %*s %1023s %1023s", root, point) != 2)
		return;
	hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
	if (strncmp(path, root, hidden) != 0 || (path[hidden] && path[hidden] != '/'))
		return;
	snprintf(group, sizeof group, "%s%s/", point, path + hidden);
	for (char *slash; (slash = strrchr(group + strlen(point), '/'));) {
		*slash = '\0';
		read_group(limits, h, group);
	}
}

struct ps_cgroup_limits
ps_cgroup_read(const char *process)
{
	struct ps_cgroup_limits limits = { .memory_bytes = UINT64_MAX, .cores = UINT64_MAX };
	char paths[PS_COUNT(hierarchies)][PATH_MAX], *line = NULL;
	bool member[PS_COUNT(hierarchies)];
	FILE *mounts = open_in(process, "mountinfo");
	size_t capacity = 0;

	if (!mounts)
		return limits;
	for (size_t i = 0; i < PS_COUNT(hierarchies); i++)
		member[i] = find_group(process, &hierarchies[i], paths[i]);
	while (getline(&line, &capacity, mounts) > 0)
		for (size_t i = 0; i < PS_COUNT(hierarchies); i++)
			if (member[i])
				read_mount(&limits, &hierarchies[i], line, paths[i]);
	free(line);
	fclose(mounts);
	return limits;
}

static struct ps_cgroup_limits own_limits;

static void
read_own(void)
{
	own_limits = ps_cgroup_read("/proc/self");
}

const struct ps_cgroup_limits *
ps_cgroup_limits(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_own);
	return &own_limits;
}
