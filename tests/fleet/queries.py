"""The queries of docs/fleet.md, against a real engine."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/fleet.md"

CONFIG = """<yandex>
    <listen_host>127.0.0.1</listen_host><tcp_port>9000</tcp_port><path>data/</path>
    <logger><level>error</level><console>1</console></logger>
    <mark_cache_size>1000000</mark_cache_size><users_config>config.xml</users_config>
    <profiles><default/></profiles><quotas><default/></quotas>
    <users><default><password/><networks><ip>127.0.0.1</ip></networks>
        <profile>default</profile><quota>default</quota></default></users>
</yandex>"""

# In a network namespace of its own, where the usual port is free and nobody else can reach it.
SERVE = """
    ip link set lo up
    clickhouse-server --config-file=config.xml >&2 &
    trap 'kill $!' EXIT
    until clickhouse-client --query 'SELECT 1' >/dev/null 2>&1; do kill -0 $!; sleep 0.2; done
"""


@pytest.mark.host
def test_the_queries_count_what_the_hosts_did(sonde, machine, program, scratch):
    app = program("""
        #include <stdlib.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            for (int i = atoi(argv[1]); i; i--)
                access("/missing", F_OK);
        }""", "-static")
    for host, tries in ("web1", 30), ("web2", 12):
        machine.run(["unshare", "-u", "sh", "-c", f'hostname {host}; exec "$@"', "sh", sonde.path,
                     "syscalls", "--context", "host,container", "--format", "json", "-o",
                     f"calls-{host}.jsonl", "--failure", "-e", "%file", "--", app, str(tries)])

    (script,) = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S)
    (scratch / "config.xml").write_text(CONFIG)
    done = machine.run(["unshare", "-n", "bash", "-ec", SERVE + script])
    missing, *hosts = [line.split("\t") for line in done.stdout.splitlines()]
    assert missing == ["/missing", "42", "2"]
    assert [row[:2] for row in hosts] == [["web1", "30"], ["web2", "12"]]
    assert all(int(row[2]) > 0 for row in hosts)
