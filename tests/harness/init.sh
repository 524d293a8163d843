#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process: makes the host's files its root, under an overlay that is thrown away.
set -e

/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done

read_only=trans=virtio,version=9p2000.L,msize=512000,ro,cache=loose
mkdir -p /host /changes /root
mount -t 9p -o $read_only root /host
mount -t tmpfs changes /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /root

cd /root
mkdir -p proc sys dev run lib/modules
mount -t 9p -o $read_only modules lib/modules
mount -t proc proc proc
mount -t sysfs sys sys
mount -t tracefs tracefs sys/kernel/tracing
mount -t debugfs debugfs sys/kernel/debug
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 run run
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts devpts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
ip link set lo up
hostname guest

cp /agent /bin/busybox run/
# The port appears a moment after its driver.
until [ -e "$(echo dev/vport*)" ]; do sleep 0.05; done
exec switch_root /root /run/agent <>"$(echo dev/vport*)"
