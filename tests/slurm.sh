#!/bin/sh
# Runs a grid on a real Slurm of two compute nodes, and checks that its scores equal those of a local run.
# Needs root, Debian's slurmctld, slurmd, slurm-client, munge and iproute2, and `sbibench` with its
# `slurm` extra on the PATH. The cluster lives in namespaces of its own, and ends with this script.
set -eu
if [ "${1:-}" != inside ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    python -m pip download --quiet --no-deps --only-binary :all: --dest "$work/wheels" sbibm==1.1.0
    unshare --net --uts --mount --pid --fork --kill-child --mount-proc sh "$0" inside "$work"
    exit
fi

work=$2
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
SlurmdSpoolDir=/var/spool/slurmd/%n
SlurmdPidFile=/run/slurmd-%n.pid
NodeName=first NodeHostname=node Port=17001 CPUs=1 RealMemory=8000
NodeName=second NodeHostname=node Port=17002 CPUs=1 RealMemory=8000
PartitionName=main Nodes=first,second Default=YES MaxTime=INFINITE
CONF
# As on most clusters, only the login node can download: here, from a folder that its pip is told of.
export PIP_NO_INDEX=1 PIP_FIND_LINKS="$work/wheels"
printf '#!/bin/sh\necho unset PIP_FIND_LINKS\n' > "$work/prolog"
chmod +x "$work/prolog"
echo "TaskProlog=$work/prolog" >> /etc/slurm/slurm.conf
mungekey
munged --force
slurmctld
slurmd -N first
slurmd -N second

mkdir "$work/project" && cd "$work/project"
sbibench new method theirs --external
cat > grid.yaml <<GRID
tasks: two_moons
methods: [npe, snle, theirs]
metrics: [mmd, sbc]
budgets: 200
num_test_pairs: 20
observation_set: sbibm
GRID
sbibench run --config grid.yaml --out local
# This cluster has no accounting database.
sbibench run --config grid.yaml --out cluster --profile slurm -- --slurm-no-account \
    --slurm-status-command squeue --slurm-init-seconds-before-status-checks 5
squeue --states all --format "%i %T %N %l %m %k"
[ "$(squeue --noheader --states completed --format %N | sort -u | wc -l)" -eq 2 ]
[ "$(squeue --noheader --states all --format %k | grep -c published)" -eq 0 ]
cmp local/scores.csv cluster/scores.csv
echo "The scores on Slurm equal the local ones."
