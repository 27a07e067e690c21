#!/usr/bin/env bash
# cluster.sh FOLDER [BINARY]: a real Slurm with the nodes n1 and n2, for as long as its input is open.
# It needs root. Each node has its own network, processes and files, and no way to the outside.
# With BINARY, the nodes have Reins installed. Each line of input is run as a command, and answered
# by "done". FOLDER/bin gets Slurm's client programs, which run there as an ordinary user.
set -euo pipefail
folder=$1 binary=${2:-}
export SLURM_CONF=$folder/slurm.conf PATH=/usr/sbin:/usr/bin:/sbin:/bin
if (($$ != 1)); then
  read -r OUTER_PID _ </proc/self/stat
  OUTER_PID=$OUTER_PID exec unshare --net --pid --mount --uts --fork --kill-child --mount-proc bash "$0" "$@"
fi

write_settings() {
  cat >"$SLURM_CONF" <<-END
	ClusterName=reins
	SlurmctldHost=head(10.9.0.254)
	SlurmUser=root
	AuthInfo=socket=$folder/munge.socket
	StateSaveLocation=$folder/state
	SlurmctldPidFile=$folder/head.pid
	SlurmctldLogFile=$folder/head.log
	SlurmdPidFile=/tmp/slurmd.pid
	SlurmdSpoolDir=/tmp/spool
	SlurmdLogFile=$folder/%n.log
	SlurmdParameters=config_overrides
	ProctrackType=proctrack/linuxproc
	TaskPlugin=task/none
	MailProg=/bin/true
	KillWait=1
	MpiDefault=none
	SelectType=select/cons_tres
	SelectTypeParameters=CR_Core
	PreemptType=preempt/partition_prio
	PreemptMode=CANCEL
	GresTypes=gpu
	NodeName=n1 NodeAddr=10.9.0.1 CPUs=1
	NodeName=n2 NodeAddr=10.9.0.2 CPUs=1 Gres=gpu:2
	PartitionName=work Nodes=ALL Default=YES MaxTime=60
	PartitionName=urgent Nodes=ALL PriorityTier=2
	END
  echo 'NodeName=n2 Name=gpu File=/dev/nvidia[0-1]' >"$folder/gres.conf"
  mkdir -p "$folder"/{state,bin,dev}
  for program in srun squeue scancel; do
    cat >"$folder/bin/$program" <<-END
	#!/bin/sh
	SLURM_CONF=$SLURM_CONF exec nsenter --net=/proc/$OUTER_PID/ns/net --uts=/proc/$OUTER_PID/ns/uts \\
	  setpriv --reuid=65534 --regid=65534 --clear-groups /usr/bin/$program "\$@"
	END
    chmod +x "$folder/bin/$program"
  done
}

# Runs in a node's own namespaces. Its two GPUs are stand-ins, which read as zeros.
be_node() {
  hostname "$1"
  mount -t tmpfs -o mode=755 none "$folder/dev"
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$folder/dev"
  mkdir "$folder"/dev/{pts,shm}
  mount -t devpts -o newinstance,ptmxmode=666 none "$folder/dev/pts"
  ln -s pts/ptmx "$folder/dev/ptmx"
  for gpu in 0 1; do mknod -m 666 "$folder/dev/nvidia$gpu" c 1 5; done
  mount --rbind "$folder/dev" /dev
  mount -t tmpfs -o mode=755 none /usr/local/bin
  if [[ $binary ]]; then
    touch /usr/local/bin/reins
    mount --bind "$binary" /usr/local/bin/reins
  fi
  for private in "${@:2}" /tmp /var/tmp /home /root; do
    if [[ -d $private ]]; then mount -t tmpfs none "$private"; fi
  done
  mkdir /tmp/spool
  cd /
  slurmd -D -N "$1" >/dev/null 2>&1 &
  wait
}

start_node() {
  local name=n$1
  touch "$folder/$name.net"
  unshare --net="$folder/$name.net" true
  ip link add "$name" type veth peer name eth0 netns "$folder/$name.net"
  ip link set "$name" master switch up
  nsenter --net="$folder/$name.net" sh -c "ip link set lo up; ip addr add 10.9.0.$1/24 dev eth0; ip link set eth0 up"
  nsenter --net="$folder/$name.net" unshare --pid --mount --uts --kill-child --mount-proc \
    bash -ec "$(declare -f be_node; declare -p folder binary); be_node \"\$@\"" node "$name" ${HIDDEN:+"$HIDDEN"} </dev/null &
  node_pids[$1]=$!
  disown
}

# A machine that dies says nothing, so its cable goes first.
kill_node() {
  ip link set "$1" down
  kill -KILL "${node_pids[${1#n}]}"
}

hostname head
printf '127.0.0.1 localhost\n10.9.0.254 head\n10.9.0.1 n1\n10.9.0.2 n2\n' >"$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
ip link set lo up
ip link add switch type bridge
ip addr add 10.9.0.254/24 dev switch
ip link set switch up
write_settings
mungekey --create --keyfile "$folder/munge.key"
munged --force --socket "$folder/munge.socket" --key-file "$folder/munge.key" \
  --{log-file="$folder/munge.log",pid-file="$folder/munge.pid",seed-file="$folder/munge.seed"}
slurmctld
start_node 1
start_node 2
until (($(sinfo --noheader --Node --partition=work --states=idle 2>/dev/null | wc -l) == 2)); do
  ((SECONDS < 50)) || { tail "$folder"/*.log >&2; exit 1; }
  sleep 0.05
done

echo up
while read -r command; do
  eval "$command" </dev/null
  echo done
done
