"""Two hosts on one machine: network namespaces, joined only to each other by a veth pair."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ADDRESSES = "10.77.0.1", "10.77.0.2"

# This script takes the place of ssh. A host has its own name, its own shared memory, and its own
# disk, which it sees as the working folder.
LOGIN = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1; shift
exec ip netns exec {prefix}$host unshare --uts --ipc sh -ec "
hostname $host
mount -t tmpfs tmpfs /dev/shm
mount --bind {folder}/$host {folder}/work
cd {folder}/work
$*"
"""


@dataclass
class Hosts:
    prefix: str
    folder: Path

    @property
    def login(self):
        return self.folder / "login"

    @property
    def disks(self):
        return [self.folder / address for address in ADDRESSES]

    def bytes_received_by_second(self):
        return link(self.prefix + ADDRESSES[1])["stats64"]["rx"]["bytes"]


def ip(arguments):
    return subprocess.run(["ip", *arguments.split()], check=True, capture_output=True).stdout


def link(namespace):
    return json.loads(ip(f"-n {namespace} -json -stats link show wire"))[0]


@contextlib.contextmanager
def two_hosts(folder):
    if not all(map(shutil.which, ["ip", "unshare", "hostname"])):
        pytest.skip("needs iproute2, unshare and hostname")
    hosts = Hosts(f"tinygrad-edu-{os.getpid()}-", folder)
    first, second = names = [hosts.prefix + address for address in ADDRESSES]
    with contextlib.ExitStack() as cleanup:
        try:
            for name in names:
                ip(f"netns add {name}")
                cleanup.callback(ip, f"netns delete {name}")
            ip(f"link add wire netns {first} type veth peer name wire netns {second}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces: {error.stderr.decode()}")
        for name, address in zip(names, ADDRESSES):
            ip(f"-n {name} address add {address}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        deadline = time.monotonic() + 30
        while any(link(name)["operstate"] != "UP" for name in names):  # MPI would skip the link.
            assert time.monotonic() < deadline
            time.sleep(0.05)
        for path in (*hosts.disks, folder / "work"):
            path.mkdir()
        hosts.login.write_text(LOGIN.format(prefix=hosts.prefix, folder=folder))
        hosts.login.chmod(0o755)
        yield hosts
