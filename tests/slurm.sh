#!/bin/sh
# Runs a grid on a real one-node Slurm, and checks that its scores equal those of a local run.
# Needs root, Debian's slurmctld, slurmd, slurm-client, munge and iproute2, and `sbibench` with its
# `slurm` extra on the PATH. The cluster lives in namespaces of its own, and ends with this script.
set -eu
[ "${1:-}" = inside ] ||
    exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc sh "$0" inside

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # name look-ups fail with only 127.0.0.1
hostname node
echo "127.0.0.2 node localhost" > "$work/hosts"
mount --bind "$work/hosts" /etc/hosts
for folder in /etc/slurm /etc/munge /run /var/log /var/spool; do mount -t tmpfs tmpfs "$folder"; done
mkdir /run/munge /var/log/munge /var/spool/slurmd
cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=node
SlurmUser=root
StateSaveLocation=/var/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=node CPUs=2 RealMemory=8000
PartitionName=main Nodes=node Default=YES MaxTime=INFINITE
CONF
mungekey
munged --force
slurmctld
slurmd

mkdir "$work/project" && cd "$work/project"
sbibench new method theirs --external
cat > grid.yaml <<GRID
tasks: two_moons
methods: [npe, snle, theirs]
metrics: [mmd, sbc]
budgets: 200
num_test_pairs: 20
GRID
sbibench run --config grid.yaml --out local
# This cluster has no accounting database.
sbibench run --config grid.yaml --out cluster --profile slurm -- --slurm-no-account \
    --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5
squeue --states all --format "%i %T %l %m %k"
[ "$(squeue --noheader --states completed | wc -l)" -gt 0 ]
cmp local/scores.csv cluster/scores.csv
echo "The scores on Slurm equal the local ones."
