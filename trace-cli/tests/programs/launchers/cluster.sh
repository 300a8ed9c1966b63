#!/bin/sh
# cluster.sh FOLDER: runs a Slurm cluster of two nodes, with its files in FOLDER, until standard input ends.
#
# It is to be the first process of new mount, network, UTS and PID namespaces. The daemons can then be reached only from
# inside, over loopback, and they end with this script.
set -eu
cd "$1"
hostname cluster
ip link set lo up
# glibc's resolver and Open MPI 5's daemons need an interface besides loopback. Both ends of this one are in here.
ip link add inner type veth peer name inner-peer
ip address add 192.0.2.1/24 dev inner
ip link set inner up
ip link set inner-peer up
echo "127.0.0.1 localhost cluster node1 node2" > hosts
mount --bind hosts /etc/hosts
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir /run/tmp /run/munge /run/slurm /run/slurm/tmp-node1 /run/slurm/tmp-node2

cat > slurm.conf <<END
ClusterName=test
SlurmctldHost=cluster(127.0.0.1)
SlurmUser=root
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/%n.pid
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
TmpFS=/run/slurm/tmp-%n
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
MessageTimeout=60
ReturnToService=2
MailProg=/bin/true
NodeName=node1 NodeAddr=127.0.0.1 Port=7001 CPUs=4
NodeName=node2 NodeAddr=127.0.0.1 Port=7002 CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
END
export SLURM_CONF="$PWD/slurm.conf"
PATH="$PATH:/usr/sbin"

mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld
slurmd -N node1
slurmd -N node2
for _ in $(seq 600); do
    if [ "$(sinfo --noheader --states idle --format %D)" = 2 ]; then
        echo ready
        # A shell that waits also reaps the orphans that come to it.
        cat > /dev/null
        exit
    fi
    sleep 0.2
done
cat ./*.log >&2
exit 1
