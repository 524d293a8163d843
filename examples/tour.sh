#!/bin/bash
# The tour of ./dev demo: finds three faults of shop.c with the sonde on the PATH. It needs root.

# The commands are quoted so that they can be shown before they run.
# shellcheck disable=SC2016
set -eu

folder=$(mktemp -d)

clean_up() {
	for job in $(jobs -p); do
		kill "$job"
	done
	rm -r "$folder"
}

trap clean_up EXIT
cp "$(dirname "$0")/shop.c" "$folder"
cd "$folder"
cc -g -pthread -o shop shop.c

# Where this machine cannot trace, say why and stop.
sonde syscalls -o /dev/null -e exit_group -- true

show() {
	echo "\$ $1"
	eval "$1"
}

start() {
	show "$1 &"
	while sleep 0.2 && grep -q '^State:.[RD]' /proc/$!/task/*/status; do :; done
}

echo '# It is slow: now and then an order takes a quarter of a second. Where does the time go?'
start './shop open'
show "sonde tree -p \$! './shop:handle_order (\$latency > 200ms)' -M 1 --min-time 1ms --skip 'sys:*'"
kill $!
wait

echo '# It hangs. Who waits for whom?'
start './shop stuck'
show 'sonde threads -p $! | head -3'

echo
echo '# It fails, and does not say why. Which system call went wrong?'
# sonde exits with the status of the command.
show 'sonde strace --failed-only -e openat ./shop failing' || (($? == 1))

echo
echo '# docs/tutorial.md takes you through these and more, in fifteen minutes.'
