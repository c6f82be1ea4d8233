#include "run/children.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "run/process.h"
#include "wire/transport/address.h"

enum {
	MANAGER_START_MS = 30000,
	MOST_ARGUMENTS = 28 + 2 * PS_MAX_RULE_LIBRARIES
};

struct word {
	char text[32];
};

/* A daemon's command line, with room for the words that it makes up. */
struct command_line {
	char program[PATH_MAX + 16];
	char *argv[MOST_ARGUMENTS];
	struct word numbers[MOST_ARGUMENTS];
	size_t count;
};

const char *
ps_child_role_name(enum ps_child_role role)
{
	static const char *const names[] = { "manager", "shard", "worker" };

	return names[role];
}

static struct word
decimal(uint64_t value)
{
	struct word word;

	snprintf(word.text, sizeof word.text, "%" PRIu64, value);
	return word;
}

static struct ps_pid_name
pid_file_name(const struct ps_child *member)
{
	return member->role == PS_CHILD_MANAGER
	           ? ps_manager_pid_name(member->number)
	           : ps_pid_name(ps_child_role_name(member->role), member->number);
}

static void
add_word(struct command_line *line, const char *word)
{
	line->argv[line->count++] = (char *)word;
	line->argv[line->count] = NULL;
}

static void
add_number(struct command_line *line, const char *option, uint64_t value)
{
	add_word(line, option);
	line->numbers[line->count] = decimal(value);
	add_word(line, line->numbers[line->count].text);
}

/* The daemon beside this program is of its version, whatever PATH holds. */
static void
begin_command_line(struct command_line *line, const char *folder, const char *name)
{
	snprintf(line->program, sizeof line->program, "%s/%s", folder, name);
	if (!folder[0] || access(line->program, X_OK) < 0)
		PS_SET_TEXT(line->program, name);
	line->count = 0;
	add_word(line, line->program);
}

/* Slurm's SIGTERM must not take the daemons from a last checkpoint. */
static struct ps_command
daemon_command(const struct ps_children *members, const struct command_line *line, int output_fd)
{
	return (struct ps_command){ line->argv, .is_daemon = true,
		                    .shielded = members->options->launcher.signals_all,
		                    .output_fd = output_fd };
}

static int
add_member(struct ps_children *members, struct ps_spawner *launch, struct ps_child *member,
           const struct ps_command *command, struct ps_error *err)
{
	pid_t pid = ps_spawner_fork(launch, command, err);

	if (pid < 0)
		return -1;
	member->pid = member->last_pid = pid;
	return ps_run_dir_set_pid(members->dir, pid_file_name(member).text, pid, err);
}

static int
finish_launch(struct ps_spawner *launch, int result, struct ps_error *err)
{
	if (result == 0)
		return ps_spawner_release(launch, err);
	ps_spawner_cancel(launch);
	return -1;
}

static bool
names_key(const char *address)
{
	return address && strstr(address, PS_KEY_MARK);
}

/* Otherwise the key is the user's, and is kept even if it is where ours would be. */
static bool
needs_own_key(const struct ps_run_options *options)
{
	return !options->insecure && !options->key && !names_key(options->cluster) &&
	       !names_key(options->listen);
}

static void
manager_command_line(const struct ps_children *members, struct command_line *line)
{
	const struct ps_run_options *options = members->options;
	const char *former_address = members->dir->address;

	begin_command_line(line, members->folder, "ps-manager");
	add_word(line, "--state");
	add_word(line, members->dir->path);
	add_number(line, "-s", options->shape.shards);
	add_number(line, "-w", options->shape.workers);
	add_number(line, "-r", options->shape.replicas);
	if (options->shape.ranges)
		add_number(line, "--ranges", options->shape.ranges);
	if (options->cluster) {
		add_word(line, "-c");
		add_word(line, options->cluster);
	}
	if (members->listen[0]) {
		add_word(line, "--listen");
		add_word(line,
		         former_address[0] && !options->cluster ? former_address : members->listen);
	}
	if (options->insecure) {
		add_word(line, "--insecure");
	} else if (options->key || needs_own_key(options)) {
		add_word(line, "--key");
		add_word(line, options->key ? options->key : members->dir->key);
	}
	if (!former_address[0])
		add_word(line, "--fresh");
	if (members->dir->temporary)
		add_word(line, "--scratch");
}

static int
fail_as_manager_did(struct ps_child *manager, struct ps_error *err)
{
	int status = 0;

	waitpid(manager->pid, &status, 0);
	manager->pid = 0;
	manager->wait_status = status;
	if (!ps_exit_is_explained(status))
		return ps_fail(err, "the manager %s as it started", ps_exit_text_of(status).text);
	*err = (struct ps_error){ .kind = WEXITSTATUS(status) };
	return -1;
}

/* The manager prints its address when it is ready. */
static int
await_address(struct ps_children *members, int fd, struct ps_error *err)
{
	struct pollfd output = { .fd = fd, .events = POLLIN };
	char line[PATH_MAX], *end = NULL;

	for (size_t size = 0; !end; end = memchr(line, '\n', size)) {
		ssize_t got;

		if (size == sizeof line || poll(&output, 1, MANAGER_START_MS) <= 0)
			return ps_fail(err, "the manager did not give its address");
		got = read(fd, line + size, sizeof line - size);
		if (got <= 0)
			return fail_as_manager_did(&members->manager, err);
		size += (size_t)got;
	}
	*end = '\0';
	PS_SET_TEXT(members->dir->address, line);
	return 0;
}

int
ps_children_start_manager(struct ps_children *members, struct ps_error *err)
{
	struct command_line line;
	struct ps_spawner launch;
	int output[2], result;

	if (!members->dir->key[0] && needs_own_key(members->options)) {
		/* The manager makes a new key where it finds none. */
		snprintf(members->dir->key, sizeof members->dir->key, "%s/run.key",
		         members->dir->path);
		unlink(members->dir->key);
	}
	manager_command_line(members, &line);
	if (pipe2(output, O_CLOEXEC) < 0)
		return ps_fail_errno(err, "cannot make a pipe");
	result = ps_spawner_open(&launch, err);
	if (result == 0) {
		struct ps_command command = daemon_command(members, &line, output[1]);

		result = add_member(members, &launch, &members->manager, &command, err);
		result = finish_launch(&launch, result, err);
	}
	close(output[1]);
	if (result == 0)
		result = await_address(members, output[0], err);
	close(output[0]);
	return result;
}

void
ps_children_stop_manager(struct ps_children *members)
{
	kill(members->manager.pid, SIGHUP);
	waitpid(members->manager.pid, NULL, 0);
	members->manager.pid = 0;
}

/* In step, shards and workers take turns, so each kind shares out all the cores. */
static unsigned
shard_threads(const struct ps_children *members)
{
	const struct ps_launcher *launcher = &members->options->launcher;
	const struct ps_task_assignment *seat = &members->dir->seat;

	if (members->options->threads)
		return members->options->threads;
	return PS_MIN(ps_cores_share(launcher, launcher->name ? seat->core_sharers : seat->shards),
	              ps_shard_default_threads());
}

static int
add_shard(struct ps_children *members, struct ps_spawner *launch, struct ps_child *shard,
          struct command_line *line, struct ps_error *err)
{
	struct ps_command command = daemon_command(members, line, -1);

	begin_command_line(line, members->folder, "ps-shard");
	add_word(line, "-c");
	add_word(line, members->dir->address);
	add_number(line, "--id", shard->number);
	add_number(line, "--threads", shard_threads(members));
	if (members->options->interface) {
		add_word(line, "--listen");
		add_word(line, members->listen);
	}
	if (members->options->insecure)
		add_word(line, "--insecure");
	if (members->options->memory)
		add_number(line, "--memory", members->options->memory);
	for (size_t i = 0; i < members->options->libraries.count; i++) {
		add_word(line, "--rule-library");
		add_word(line, members->options->libraries.paths[i]);
	}
	return add_member(members, launch, shard, &command, err);
}

/* Give each worker a share of the cores for its threads, unless the user has. */
static int
share_cores(const struct ps_children *members)
{
	const char *given = getenv("OMP_NUM_THREADS");
	unsigned share =
	    ps_cores_share(&members->options->launcher, members->dir->seat.core_sharers);

	return given && *given ? 0 : setenv("OMP_NUM_THREADS", decimal(share).text, 1);
}

static int
add_worker(struct ps_children *members, struct ps_spawner *launch, struct ps_child *worker,
           struct ps_error *err)
{
	struct ps_command command = { members->options->command, .has_input = worker->number == 0 };

	if (setenv("PS_CLUSTER", members->dir->address, 1) < 0 ||
	    setenv("PS_WORKERS", decimal(members->options->shape.workers).text, 1) < 0 ||
	    share_cores(members) < 0 || ps_launcher_mark(&members->options->launcher) < 0 ||
	    setenv("PS_RANK", decimal(worker->number).text, 1) < 0)
		return ps_fail_memory(err);
	return add_member(members, launch, worker, &command, err);
}

static int
list_members(struct ps_children *members, struct ps_error *err)
{
	const struct ps_task_assignment *seat = &members->dir->seat;

	members->all = calloc((size_t)seat->shards + seat->copies, sizeof *members->all);
	if (!members->all)
		return ps_fail_memory(err);
	members->count = (size_t)seat->shards + seat->copies;
	members->workers = members->all + seat->shards;
	for (uint32_t i = 0; i < seat->shards; i++)
		members->all[i] =
		    (struct ps_child){ .role = PS_CHILD_SHARD,
			               .number = seat->first_shard + i * seat->shard_stride };
	for (uint32_t i = 0; i < seat->copies; i++)
		members->workers[i] =
		    (struct ps_child){ .role = PS_CHILD_WORKER, .number = seat->first_rank + i };
	return 0;
}

int
ps_children_start(struct ps_children *members, struct ps_error *err)
{
	struct command_line line;
	struct ps_spawner launch;
	int result = 0;

	if (list_members(members, err) < 0 || ps_spawner_open(&launch, err) < 0)
		return -1;
	for (struct ps_child *m = members->all; result == 0 && m < members->all + members->count;
	     m++)
		result = m->role == PS_CHILD_SHARD ? add_shard(members, &launch, m, &line, err)
		                                   : add_worker(members, &launch, m, err);
	return finish_launch(&launch, result, err);
}

/* Find this program's folder, and put it at the end of PATH. */
static int
extend_path(struct ps_children *members, struct ps_error *err)
{
	ssize_t size = readlink("/proc/self/exe", members->folder, sizeof members->folder - 1);
	char *slash = size > 0 ? memrchr(members->folder, '/', (size_t)size) : NULL;
	const char *path = getenv("PATH");
	char *longer;
	int result;

	*(slash ? slash : members->folder) = '\0';
	if (!members->folder[0])
		return 0;
	if (asprintf(&longer, "%s:%s", path && *path ? path : "/usr/bin:/bin", members->folder) < 0)
		return ps_fail_memory(err);
	result = setenv("PATH", longer, 1);
	free(longer);
	return result < 0 ? ps_fail_memory(err) : 0;
}

int
ps_children_init(struct ps_children *members, const struct ps_run_options *options,
                 struct ps_run_dir *dir, struct ps_error *err)
{
	*members = (struct ps_children){ .options = options,
		                         .dir = dir,
		                         .manager.number = options->launcher.rank };
	unsetenv("PS_CLUSTER"); /* or the manager would join that cluster, if it is in etcd */
	return extend_path(members, err);
}

/* The ":PORT" of an address that leaves its host open, else NULL. */
static const char *
port_on_any_host(const char *listen)
{
	const char *host = strncmp(listen, "tcp://", 6) == 0 ? listen + 6 : listen;

	return strncmp(host, "*:", 2) == 0 || strncmp(host, "0.0.0.0:", 8) == 0 ? strchr(host, ':')
	                                                                        : NULL;
}

int
ps_children_choose_address(struct ps_children *members, struct ps_error *err)
{
	const struct ps_run_options *options = members->options;
	const char *port = options->listen ? port_on_any_host(options->listen) : ":0";
	const char *host = members->hosts.all[0];
	bool searches = port && !options->launcher.one_host && options->launcher.rank == 0;

	if ((!searches || options->cluster) && !options->interface) {
		if (options->listen && options->launcher.rank == 0)
			PS_SET_TEXT(members->listen, options->listen);
		return 0;
	}
	if (ps_interface_find(options->interface, &members->hosts, err) < 0)
		return -1;
	if (members->hosts.count > 1)
		host = host[0] == '[' ? "[::]" : "*";
	snprintf(members->listen, sizeof members->listen, "tcp://%s%s", host, port ? port : ":0");
	return 0;
}

static struct ps_child *
find_member(struct ps_children *members, pid_t pid)
{
	for (size_t i = 0; i < members->count; i++)
		if (members->all[i].pid == pid)
			return &members->all[i];
	return members->manager.pid == pid ? &members->manager : NULL;
}

struct ps_child *
ps_children_reap(struct ps_children *members)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		struct ps_child *member = find_member(members, pid);

		if (!member)
			continue;
		member->pid = 0;
		member->wait_status = status;
		/* The manager's file is replaced, so that a reader always finds one. */
		if (member->role != PS_CHILD_MANAGER)
			ps_run_dir_drop_pid(members->dir, pid_file_name(member).text);
		return member;
	}
	return NULL;
}

void
ps_children_signal(const struct ps_children *members, enum ps_child_role role, int number)
{
	if (role == PS_CHILD_MANAGER && members->manager.pid)
		kill(members->manager.pid, number);
	for (size_t i = 0; i < members->count; i++)
		if (members->all[i].role == role && members->all[i].pid)
			kill(members->all[i].pid, number);
}

size_t
ps_children_running(const struct ps_children *members, enum ps_child_role role)
{
	size_t count = role == PS_CHILD_MANAGER && members->manager.pid;

	for (size_t i = 0; i < members->count; i++)
		count += members->all[i].role == role && members->all[i].pid;
	return count;
}
