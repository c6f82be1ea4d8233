/* What may be replaced, what its replacement keeps, and what a killed writer leaves. */
#include "../files.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "io/output-dir.h"
#include "io/source.h"

enum {
	ANN = 60001,
	BOB = 60002,
	TEAM = 60010
};

static int signal_to_raise, calls_to_spare;

/* The library's renames and links come here, so a signal can strike just before one. */
static void
perhaps_strike(void)
{
	if (signal_to_raise && calls_to_spare-- == 0)
		raise(signal_to_raise);
}

int
rename(const char *from, const char *to)
{
	perhaps_strike();
	return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int
linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
	perhaps_strike();
	return (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

static int
save(const char *path)
{
	struct ps_output *out = NULL;
	bool failed = ps_output_check(path, &error) < 0 || ps_output_open(&out, path, &error) < 0 ||
	              ps_output_write(out, "newer", 5, &error) < 0 ||
	              ps_output_commit(out, &error) < 0;

	ps_output_free(out);
	return failed ? -1 : 0;
}

static int
save_parts(const char *path)
{
	static const char *const names[] = { "part-00000", "part-00001", "part-00002" };
	struct ps_output_dir *folder;
	int status = ps_output_dir_open(&folder, path, names, 3, false, &error) < 0
	                 ? -1
	                 : ps_output_dir_commit(folder, &error);

	ps_output_dir_free(folder);
	return status;
}

static struct stat
status_of(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status;
}

static int
count_entries(const char *path)
{
	DIR *dir = opendir(path);
	int count = -2;

	while (dir && readdir(dir))
		count++;
	if (dir)
		closedir(dir);
	return count;
}

static void
make_old(uid_t owner, gid_t group, mode_t mode)
{
	unlink("m");
	assert_ok(ps_file_replace("m", "old", 3, false, &error));
	if (chown("m", owner, group) < 0)
		skip();
	assert_ok(chmod("m", mode));
}

/* Ann is in the team, and Bob is not.  Return whether the user's save gives this error, or none. */
static bool
saves_as(uid_t user, const char *refusal)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		if (setgroups(user == ANN, (gid_t[]){ TEAM }) < 0 || setgid(user) < 0 ||
		    setuid(user) < 0)
			_exit(2);
		_exit(refusal ? ps_output_check("m", &error) == 0 || !strstr(error.text, refusal)
		              : save("m") < 0);
	}
	return waitpid(child, &status, 0) == child && status == 0;
}

static void
assert_has(uid_t owner, gid_t group, mode_t mode)
{
	assert_int_equal(status_of("m").st_size, 5);
	assert_int_equal(status_of("m").st_uid, owner);
	assert_int_equal(status_of("m").st_gid, group);
	assert_int_equal(status_of("m").st_mode & 0777, mode);
}

static void
owner_group_and_mode_are_kept(void **state)
{
	(void)state;
	assert_ok(chmod(".", 0777));
	make_old(BOB, TEAM, 0640);
	assert_ok(save("m"));
	assert_has(BOB, TEAM, 0640);
	make_old(BOB, TEAM, 0660);
	assert_true(saves_as(ANN, NULL));
	assert_has(ANN, TEAM, 0660);
	make_old(BOB, TEAM, 0640);
	assert_true(saves_as(BOB, "its readers would change"));
	make_old(BOB, TEAM, 0664);
	assert_true(saves_as(BOB, NULL));
	assert_has(BOB, BOB, 0644);
}

static void
what_another_user_cannot_replace_is_found_first(void **state)
{
	(void)state;
	assert_ok(chmod(".", 0777));
	make_old(BOB, TEAM, 0644);
	assert_true(saves_as(ANN, "read-only"));
	make_old(BOB, TEAM, 0666);
	assert_ok(chmod(".", 01777));
	assert_true(saves_as(ANN, "sticky"));
	assert_true(saves_as(BOB, NULL));
	assert_ok(chmod(".", 0755));
	assert_true(saves_as(BOB, "in the same folder: Permission denied"));
}

static void
an_acl_is_kept_and_none_is_gained(void **state)
{
	static const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = { { POSIX_ACL_XATTR_VERSION },
		  { { ACL_USER_OBJ, 6, UINT32_MAX },
		    { ACL_USER, 4, ANN },
		    { ACL_GROUP_OBJ, 0, UINT32_MAX },
		    { ACL_MASK, 4, UINT32_MAX },
		    { ACL_OTHER, 0, UINT32_MAX } } };
	char found[sizeof acl];

	(void)state;
	assert_ok(save("m"));
	assert_ok(save("plain"));
	if (setxattr("m", "system.posix_acl_access", &acl, sizeof acl, 0) < 0)
		skip();
	assert_ok(save("m"));
	assert_int_equal(getxattr("m", "system.posix_acl_access", found, sizeof found), sizeof acl);
	assert_memory_equal(found, &acl, sizeof acl);
	assert_ok(setxattr(".", "system.posix_acl_default", &acl, sizeof acl, 0));
	assert_ok(save("plain"));
	assert_int_equal(getxattr("plain", "system.posix_acl_access", found, sizeof found), -1);
}

static void
strike(int signal, int spared, int (*work)(const char *), const char *path)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		signal_to_raise = signal;
		calls_to_spare = spared;
		_exit(work(path) < 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == signal);
}

/* A replacement takes a link that fails, a link and a rename. */
static void
a_killed_writer_leaves_nothing_for_good(void **state)
{
	(void)state;
	assert_ok(ps_file_replace("m", "old", 3, false, &error));
	strike(SIGKILL, 0, save, "m");
	assert_int_equal(count_entries("."), 1);
	strike(SIGKILL, 2, save, "m");
	assert_int_equal(status_of("m").st_size, 3);
	assert_int_equal(count_entries("."), 2);
	strike(SIGTERM, 2, save, "m");
	assert_int_equal(status_of("m").st_size, 5);
	assert_int_equal(count_entries("."), 1);
}

static void
a_living_writer_keeps_its_temporary(void **state)
{
	pid_t child;
	int status;

	(void)state;
	assert_ok(save("m"));
	if ((child = fork()) == 0) {
		signal_to_raise = SIGSTOP;
		calls_to_spare = 2;
		_exit(save("m") < 0);
	}
	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	status = save("m");
	kill(child, SIGCONT);
	assert_ok(status);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void
some_parts_never_pass_for_all(void **state)
{
	struct ps_files files = { 0 };

	(void)state;
	strike(SIGKILL, 2, save_parts, "new");
	assert_int_equal(access("new", F_OK), -1);
	strike(SIGTERM, 2, save_parts, "new");
	assert_int_equal(count_entries("new"), 3);
	assert_int_equal(count_entries("."), 1);
	assert_ok(mkdir("there", 0777));
	strike(SIGKILL, 2, save_parts, "there");
	assert_ok(access("there/part-00000", F_OK));
	assert_fails(ps_files_list(&files, "there", &error), "there: incomplete");
	ps_files_free(&files);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(owner_group_and_mode_are_kept),
		scratch_test(what_another_user_cannot_replace_is_found_first),
		scratch_test(an_acl_is_kept_and_none_is_gained),
		scratch_test(a_killed_writer_leaves_nothing_for_good),
		scratch_test(a_living_writer_keeps_its_temporary),
		scratch_test(some_parts_never_pass_for_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
