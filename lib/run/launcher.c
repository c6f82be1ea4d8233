#include "run/launcher.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/util.h"
#include "compute/cpu.h"
#include "wire/view.h"

#define MARK "PS_LAUNCH"

/* Each field but the first names environment variables. */
struct kind {
	const char *name, *tasks, *rank;
	const char *hosts, *tasks_here; /* one of the two */
	const char *identity[8];
};

/* mpirun comes first: in an allocation, its own daemons are the tasks of a Slurm step. */
static const struct kind kinds[] = {
	{ "mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
	  .tasks_here = "OMPI_COMM_WORLD_LOCAL_SIZE",
	  .identity = { "PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports" } },
	{ "srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", .hosts = "SLURM_STEP_NUM_NODES",
	  .identity = { "SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID",
	                "SLURM_RESTART_COUNT", "SLURM_STEP_LAUNCHER_PORT" } },
};

static const char *
setting(const char *name)
{
	const char *text = name ? getenv(name) : NULL;

	return text ? text : "";
}

static bool
read_number(const char *name, uint64_t *value)
{
	const char *text = setting(name), *end = text + strlen(text);

	return ps_parse_u64(text, end, value) == end;
}

/* For what only improves a guess: unset or unreadable, it sets no limit. */
static unsigned
limit_in(const char *name)
{
	uint64_t value;

	return read_number(name, &value) && value ? (unsigned)PS_MIN(value, UINT_MAX) : UINT_MAX;
}

static uint64_t
identity_of(const struct kind *kind)
{
	uint64_t hash = 0;

	for (const char *const *name = kind->identity; *name; name++)
		hash = ps_hash(setting(*name), strlen(setting(*name)) + 1, hash);
	return hash;
}

static int
read_task(struct ps_launcher *launcher, const struct kind *kind, struct ps_error *err)
{
	uint64_t tasks, rank, marked, launch = identity_of(kind);

	if (!read_number(kind->tasks, &tasks) || tasks == 0 || tasks > PS_MAX_MEMBERS / 4)
		return ps_fail_usage(err, "%s \"%s\": expected a number from 1 to %d", kind->tasks,
		                     setting(kind->tasks), PS_MAX_MEMBERS / 4);
	if (tasks == 1 || (read_number(MARK, &marked) && marked == launch))
		return 0;
	if (!read_number(kind->rank, &rank) || rank >= tasks)
		return ps_fail_usage(err, "%s \"%s\": expected a number from 0 to %" PRIu64,
		                     kind->rank, setting(kind->rank), tasks - 1);
	launcher->name = kind->name;
	launcher->launch = launch;
	launcher->rank = (uint32_t)rank;
	launcher->tasks = (uint32_t)tasks;
	launcher->one_host = limit_in(kind->hosts) == 1 || limit_in(kind->tasks_here) == tasks;
	return 0;
}

int
ps_launcher_find(struct ps_launcher *launcher, struct ps_error *err)
{
	*launcher =
	    (struct ps_launcher){ .one_host = true, .signals_all = *setting("SLURMD_NODENAME") };
	for (const struct kind *kind = kinds; kind < kinds + PS_COUNT(kinds); kind++)
		if (*setting(kind->tasks))
			return read_task(launcher, kind, err);
	return 0;
}

int
ps_launcher_mark(const struct ps_launcher *launcher)
{
	char text[PS_NUMBER_ROOM];

	ps_format_u64(text, launcher->launch);
	return launcher->name ? setenv(MARK, text, 1) : 0;
}

/* Not the host's name: containers on one machine differ in it, and cloned machines may not. */
static uint64_t
kernel_identity(void)
{
	FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
	char text[HOST_NAME_MAX + 1] = "";

	if (!file || !fgets(text, sizeof text, file))
		gethostname(text, sizeof text - 1);
	if (file)
		fclose(file);
	return ps_hash(text, strlen(text), 0);
}

uint64_t
ps_host_identity(void)
{
	struct stat network = { 0 };

	stat("/proc/self/ns/net", &network);
	return ps_hash(&network.st_ino, sizeof network.st_ino, kernel_identity());
}

/* Launchers bind tasks to sets of cores that are the same or have none in common.
 * Containers may run on the same cores, and yet each have a quota of its own. */
uint64_t
ps_cores_identity(void)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	sched_getaffinity(0, sizeof cores, &cores);
	return ps_hash(&cores, sizeof cores, kernel_identity() + ps_cgroup_limits()->cores_group);
}

/* Slurm may allot cores without binding anything to them. */
unsigned
ps_cores_share(const struct ps_launcher *launcher, uint32_t sharers)
{
	unsigned cores = ps_core_allowance(), allotted = limit_in("SLURM_CPUS_ON_NODE");
	unsigned share = PS_MIN(cores, allotted) / sharers;
	unsigned each = limit_in("SLURM_CPUS_PER_TASK");

	if (launcher->name)
		share = PS_MIN(share, each);
	return PS_MAX(share, 1);
}
