/* A whole cluster in one thread: the real cores, on a net and a disk that a seed controls. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "base/time.h"
#include "base/util.h"
#include "client/client.h"
#include "manager/manager.h"
#include "shard/shard.h"

enum role {
	MANAGER,
	SHARD,
	WORKER,
	ADDER, /* an unclocked client */
	LOADER,
	REPORTER /* tells the manager of a death, as ps-run does */
};

struct process {
	struct ps_net net;
	enum role role;
	uint32_t index; /* in sim.processes */
	uint32_t rank;  /* a worker's or a shard's number; for a reporter, the dead one's index */
	uint64_t token;
	char address[PS_ADDRESS_SIZE];
	bool alive, draining;
	bool was_killed; /* by a fault */
	bool joined;     /* a worker: it has joined the job */
	bool faulted;    /* a shard: it failed, or seemed to, at some time */

	int64_t frozen_until_us, no_receive_until_us, no_send_until_us;
	int64_t isolated_until_us; /* cut off from the manager alone */
	int64_t skipped_us;        /* by its own clock, which does not count its pauses */
	int64_t wake_us;
	struct packet *inbox, **inbox_end;

	struct ps_manager *manager;
	struct ps_shard *shard;
	struct fiber *fiber;
	bool listening; /* its fiber is in a turn of its net */
};

/* What the seed has chosen. */
struct params {
	struct ps_cluster_shape shape;
	uint32_t lanes, passes, staleness, adders;
	uint32_t max_steps; /* of a lane in one pass */
	uint64_t checkpoint_steps;
	double loss, repeats, delays; /* the chance for each message */
	int64_t delay_us;             /* of every message */
	uint32_t faults;
	bool has_loader;
	enum ps_phase fault_phase; /* one more fault comes just as the job enters it; or none */
	bool overlapping_faults;   /* a fault does not wait for recovery from the last */
	int64_t step_us;
	uint32_t filters;     /* lossless ones, or 0 for the default */
	uint64_t cache_bytes; /* of a shard, and of some workers; 0: as much as usual */
};

enum counter {
	SHARD_KILLED,
	WORKER_KILLED,
	MANAGER_KILLED,
	SHARD_ADDED,
	SHARD_DRAINED,
	WORKER_ADDED,
	FROZEN,
	PARTITIONED,
	JOB_STOPPED,
	ALL_KILLED,
	FAULT_KINDS,
	RESUMED = FAULT_KINDS,
	RANGE_LOST,
	RANGE_RETURNED,
	LONG_PAUSE,
	LONG_ABSENCE,
	FAULT_STARTING,
	FAULT_SAVING,
	FAULT_ENDING,
	TABLES_LOADED,
	PRIMARY_CHANGED,
	MESSAGE_LOST,
	MESSAGE_REPEATED,
	READ_CHECKED,
	REQUEST_FILTERED,
	LIST_MISSED,
	COUNTERS
};

struct traffic {
	uint64_t messages, bytes;
};

struct sim {
	uint64_t seed, random, digest;
	bool tracing;
	struct params params;
	int64_t now_us;
	struct process **processes, *manager;
	size_t process_count, process_capacity;
	uint32_t cluster_run;              /* counts the starts of the whole cluster */
	int64_t worker_heard_us;           /* by the manager, of any worker */
	int64_t longest_worker_silence_us; /* this run's longest wait for that */
	bool had_long_fault;               /* in this run, longer than clients wait */
	bool had_early_fault;              /* before the job ran */
	const struct process *writer;      /* the first to put this run's model in place */
	int64_t written_us;                /* when it did */
	bool writer_was_lost; /* it died or gave up on a peer, with the job still writing */
	uint64_t counts[COUNTERS];
	struct traffic to_shards, to_manager; /* requests, with their replies' bytes */
};

extern struct sim sim;
extern const char *const counter_names[COUNTERS];

/* main.c */
_Noreturn void violation(const char *format, ...) PS_PRINTF(1);
void trace(const char *format, ...) PS_PRINTF(1);
void *must(void *memory);
void *allocate(size_t count, size_t size);
uint64_t draw(uint64_t bound);
bool chance(double probability);

/* net.c */
void net_attach(struct process *p);
void net_wake(struct process *p, int64_t at_us);
void net_empty_inbox(struct process *p);

/* For a fiber: be busy, and hear nothing, for this long. */
void net_work(struct process *p, int64_t duration_us);

/* Run the next event that is due by until_us; return the process that ran, or NULL. */
struct process *net_step(int64_t until_us);
void net_clear(void);

/* disk.c */
extern struct ps_disk disk;
void disk_lose_unsynced(void);
void disk_clear(void);

/* cluster.c */
void cluster_start(const struct ps_cluster_shape *shape);
void cluster_end(void);
struct process *start_manager(const struct ps_cluster_shape *shape, bool fresh);
struct process *start_shard(uint32_t id);
struct process *start_client(enum role role, uint32_t rank, void (*run)(void *process));
struct ps_client *connect_client(struct process *p);
void kill_process(struct process *p);
size_t count_alive(enum role role);

/* faults.c */
void inject_fault(void);

/* worker.c */
void workers_prepare(void);
void worker_run(void *process);
void workers_verify(struct ps_client *client);
void workers_clear(void);
uint64_t workers_total_steps(void);

/* adder.c */
void adders_prepare(void);
void adder_run(void *process);
void adders_verify(struct ps_client *client);

/* loader.c */
void loader_prepare(void);
void loader_run(void *process);
void loader_verify(struct ps_client *client);

/* scenario.c */
extern bool stop_ordered, power_lost, job_over;
void client_failed(const struct process *p, const struct ps_error *error);
void reap_shards(void);
void run_scenario(void);

#endif
