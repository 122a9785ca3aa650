import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

import deapfs.__main__ as program

# SCOOP listens on every interface, so it runs in a network namespace that has only a loopback.
PRIVATE_NETWORK = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.mark.slow
def test_select_gives_the_same_result_under_scoops_launcher(tmp_path):
    probe = [*PRIVATE_NETWORK, "true"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs the right to make a network namespace")
    words = ["select", "wine", "--seed=0", "--max-evals=30", "--estimator=tree", "--json", "-v"]
    words += ["--holdout-folds=2"]
    launcher = [sys.executable, "-m", "scoop", "--host", "127.0.0.1", "-n", "2", program.__file__]
    result = subprocess.run(
        [*PRIVATE_NETWORK, *launcher, *words],
        capture_output=True,
        text=True,
        timeout=180,
        cwd=tmp_path,
    )
    assert "Traceback" not in result.stdout + result.stderr
    assert any("Scoring" in line and "SCOOP" in line for line in result.stderr.splitlines())
    assert json.loads(result.stdout) == json.loads(CliRunner().invoke(program.main, words).stdout)
