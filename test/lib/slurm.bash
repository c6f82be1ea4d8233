# A Slurm of one node on loopback, with its own munge, ports and folders.  Load it after helpers.
# shellcheck disable=SC2154 # servers.bash sets SHARED

need_slurm() {
	[ -e "$SHARED/slurm/slurm.conf" ] || skip "Slurm and munge are not installed, or this is not root"
	export SLURM_CONF=$SHARED/slurm/slurm.conf
}

node_is_idle() {
	[ "$(sinfo -h -o %t 2>/dev/null)" = idle ]
}

start_slurm() {
	local folder=$SHARED/slurm host
	type munged slurmctld slurmd srun &>/dev/null && ((EUID == 0)) || return 0
	host=$(hostname -s)
	mkdir -p "$folder"/{state,spool}
	mungekey -c -k "$folder/munge.key"
	# Without -f it refuses a socket in a private folder, as the test's is.
	start_for_file munged -F -f --key-file="$folder/munge.key" --socket="$folder/munge.sock" \
		--pid-file="$folder/munge.pid" --seed-file="$folder/seed"
	cat >"$folder/slurm.conf" <<-END
		ClusterName=test
		SlurmctldHost=$host(127.0.0.1)
		SlurmctldPort=$(free_port)
		SlurmdPort=$(free_port)
		SlurmUser=root
		AuthInfo=socket=$folder/munge.sock,cred_expire=3600
		CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
		StateSaveLocation=$folder/state
		SlurmdSpoolDir=$folder/spool
		SlurmctldPidFile=$folder/slurmctld.pid
		SlurmdPidFile=$folder/slurmd.pid
		ProctrackType=proctrack/linuxproc
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SchedulerParameters=batch_sched_delay=0,sched_interval=1
		SlurmdParameters=config_overrides
		MailProg=/bin/true
		NodeName=$host NodeAddr=127.0.0.1 CPUs=8
		PartitionName=all Nodes=ALL Default=YES
	END
	need_slurm
	wait_until test -S "$folder/munge.sock"
	start_for_file slurmctld -D
	start_for_file slurmd -D
	wait_until node_is_idle
}

queue_is_empty() {
	[ -z "$(squeue -h)" ]
}

stop_slurm() {
	[ -e "$SHARED/slurm/slurm.conf" ] || return 0
	need_slurm
	scancel --user=root
	wait_until queue_is_empty
}
