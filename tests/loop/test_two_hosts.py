"""One search over two hosts: network namespaces joined by a cable, and to nothing else."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from problems import classification
from sklearn.naive_bayes import GaussianNB

from deapfs import FeatureSelector

pytestmark = pytest.mark.skipif(
    not os.environ.get("DEAPFS_TEST_TWO_HOSTS"),
    reason="opt in with DEAPFS_TEST_TWO_HOSTS=1; it needs root, iproute2 and openssh-server",
)

ADDRESSES = "192.0.2.1", "192.0.2.2"
SCRIPT = """
import json, os, sys, time
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from problems import classification
from sklearn.naive_bayes import GaussianNB
from deapfs import FeatureSelector

def scorer(model, X, y):
    Path(sys.argv[2], str(os.stat("/proc/self/ns/net").st_ino)).touch()
    time.sleep(0.005)
    return model.score(X, y)

if __name__ == "__main__":
    selector = FeatureSelector(GaussianNB(), algorithm="isbpso", scoring=scorer, random_state=0)
    print("result", json.dumps(selector.fit(*classification()).support_.tolist()))
"""


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


@pytest.fixture
def hosts(tmp_path):
    """Yield the first host's command prefix, and an ssh that logs in to either."""
    names = [f"deapfs-{os.getpid()}-{number}" for number in range(2)]
    key, ssh = tmp_path / "key", tmp_path / "ssh"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    ssh.write_text(f'#!/bin/sh\nexec ssh -F /dev/null -i {key} "$@"\n')
    ssh.chmod(0o700)
    Path("/run/sshd").mkdir(exist_ok=True)
    with ExitStack() as stack:
        for name in names:
            run("ip", "netns", "add", name)
            stack.callback(run, "ip", "netns", "delete", name)
        peer = ["peer", "name", "cable", "netns", names[1]]
        run("ip", "-n", names[0], "link", "add", "cable", "type", "veth", *peer)
        for name, address in zip(names, ADDRESSES, strict=True):
            run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "cable")
            run("ip", "-n", name, "link", "set", "cable", "up")
            run("ip", "-n", name, "link", "set", "lo", "up")
            pid_file = tmp_path / f"{name}.pid"
            options = [f"ListenAddress={address}", f"AuthorizedKeysFile={key}.pub"]
            options += [f"PidFile={pid_file}", "StrictModes=no", "PasswordAuthentication=no"]
            daemon = [shutil.which("sshd"), "-D", "-f", "/dev/null", "-h", key]
            daemon += [f"-o{option}" for option in options]
            server = subprocess.Popen(["ip", "netns", "exec", name, *daemon])
            stack.callback(server.wait)
            stack.callback(server.terminate)
            while not pid_file.exists():
                assert server.poll() is None
                time.sleep(0.05)
        yield ["ip", "netns", "exec", names[0]], ssh


@pytest.mark.slow
def test_both_hosts_score_and_the_subset_is_the_serial_one(hosts, tmp_path):
    (on_first_host, ssh), script, marks = hosts, tmp_path / "job.py", tmp_path / "marks"
    script.write_text(SCRIPT)
    marks.mkdir()
    (tmp_path / "hosts").write_text("".join(f"{address} 1\n" for address in ADDRESSES))
    launcher = [sys.executable, "-m", "scoop", "--hostfile", "hosts", "--ssh-executable", ssh]
    launcher += ["--external-hostname", ADDRESSES[0], script, Path(__file__).parents[1], marks]
    printed = subprocess.check_output(
        [*on_first_host, *launcher], cwd=tmp_path, text=True, timeout=200
    )
    serial = FeatureSelector(GaussianNB(), algorithm="isbpso", random_state=0).fit(
        *classification()
    )
    assert f"result {json.dumps(serial.support_.tolist())}" in printed
    assert len(list(marks.iterdir())) == 2
