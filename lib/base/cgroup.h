/* The limits that control groups, of version 1 or 2, put on a process. */
#ifndef PS_BASE_CGROUP_H
#define PS_BASE_CGROUP_H

#include <stdint.h>

/* The tightest of its own group's and of each ancestor's; UINT64_MAX where none sets one. */
struct ps_cgroup_limits {
	uint64_t memory_bytes;
	uint64_t cores;       /* the CPU quota, rounded up */
	uint64_t cores_group; /* equal for processes that share that quota; 0 without one */
};

/* Those of the process with this folder, such as /proc/self. */
struct ps_cgroup_limits ps_cgroup_read(const char *process);

/* This process's, as they were at the first call. */
const struct ps_cgroup_limits *ps_cgroup_limits(void);

#endif
