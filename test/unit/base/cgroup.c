/* Control groups, laid out in a scratch folder as the kernel shows them. */
#include "../files.h"

#include <sys/stat.h>

#include "base/cgroup.h"

#define GIB (1ULL << 30)

static void
put(const char *path, const char *text)
{
	char folder[256];
	FILE *file;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
		mkdir(folder, 0700);
	}
	assert_non_null(file = fopen(path, "w"));
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

static struct ps_cgroup_limits
limits_of(const char *groups)
{
	put("cgroup", groups);
	return ps_cgroup_read(".");
}

static void
version_2_takes_the_tightest_ancestor(void **state)
{
	struct ps_cgroup_limits one, other;

	(void)state;
	put("mountinfo", "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
	                 "26 22 0:23 / fs rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
	put("fs/job/memory.max", "2147483648\n");
	put("fs/job/cpu.max", "250000 100000\n");
	put("fs/job/step/memory.max", "max\n");
	put("fs/job/step/cpu.max", "max 100000\n");
	put("fs/job/step/a:b/memory.max", "4294967296\n");
	put("fs/job/step/a:b/cpu.max", "400000 50000\n");
	put("fs/job/step/small/memory.high", "1073741824\n");
	put("fs/job/step/small/cpu.max", "1000 100000\n");
	one = limits_of("0::/job/step/a:b\n");
	assert_int_equal(one.memory_bytes, 2 * GIB);
	assert_int_equal(one.cores, 3);
	assert_int_equal(limits_of("0::/job/step\n").cores_group, one.cores_group);
	other = limits_of("0::/job/step/small\n");
	assert_int_equal(other.memory_bytes, GIB);
	assert_int_equal(other.cores, 1);
	assert_int_not_equal(other.cores_group, one.cores_group);
	assert_int_equal(limits_of("0::/\n").memory_bytes, UINT64_MAX);
	assert_int_equal(limits_of("0::/\n").cores, UINT64_MAX);

	put("fs/memory.max", "1073741824\n"); /* a container with its own namespace */
	assert_int_equal(limits_of("0::/\n").memory_bytes, GIB);
}

static void
version_1_in_a_container_finds_its_group_below_the_mount(void **state)
{
	struct ps_cgroup_limits limits;

	(void)state;
	put("mountinfo", "31 30 0:27 /docker/1 set ro - cgroup cgroup rw,cpuset\n"
	                 "32 30 0:28 /docker/1 cpu ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
	                 "33 30 0:29 /docker/1 memory ro - cgroup cgroup rw,memory\n");
	put("set/cpu.cfs_quota_us", "100000\n");
	put("cpu/cpu.cfs_quota_us", "200000\n");
	put("cpu/cpu.cfs_period_us", "100000\n");
	put("cpu/unit/cpu.cfs_quota_us", "-1\n");
	put("cpu/unit/cpu.cfs_period_us", "100000\n");
	put("memory/memory.stat", "cache 1\nhierarchical_memory_limit 9223372036854771712\n");
	put("memory/unit/memory.stat", "cache 1\nhierarchical_memory_limit 1073741824\n");
	limits = limits_of("5:cpuset:/docker/1\n4:memory:/docker/1/unit\n"
	                   "3:cpu,cpuacct:/docker/1/unit\n0::/\n");
	assert_int_equal(limits.memory_bytes, GIB);
	assert_int_equal(limits.cores, 2);
	assert_int_equal(limits_of("3:cpu,cpuacct:/docker/12\n").cores, UINT64_MAX);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(version_2_takes_the_tightest_ancestor),
		scratch_test(version_1_in_a_container_finds_its_group_below_the_mount),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
