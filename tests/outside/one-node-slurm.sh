#!/bin/sh
# Starts a Slurm of one node on loopback, from Debian's packages, runs a command under it, and stops it.
#
#   tests/outside/one-node-slurm.sh sinfo
set -eu
PATH=$PATH:/usr/sbin
state=$(mktemp -d)
# The daemons write their state as they stop, and hold their ports until then. A zombie has done both.
stop() {
  for daemon in node controller munge; do
    pid=$(cat "$state/$daemon.pid") && kill "$pid" || continue
    while grep -qs '^State:.[^Z]' "/proc/$pid/status"; do sleep 0.1; done
  done
  rm -rf "$state"
}
trap stop EXIT
export SLURM_CONF="$state/slurm.conf" NODE_TYPE=here
cat >"$SLURM_CONF" <<CONF
ClusterName=one
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$state/munge
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 Features=$NODE_TYPE
PartitionName=all Nodes=ALL Default=YES
CONF
chmod 755 "$state"
mungekey --create --keyfile "$state/key"
munged --key-file "$state/key" --socket "$state/munge" --pid-file "$state/munge.pid" --log-file "$state/munge.log" \
  --seed-file "$state/seed"
slurmctld
slurmd -N localhost
timeout 60 sh -c 'until sinfo -h -o %t | grep -qx idle; do sleep 0.2; done' || { cat "$state"/*.log >&2; exit 1; }
"$@"
