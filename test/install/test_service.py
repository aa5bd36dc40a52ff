import shutil
import subprocess

import pytest
from support.commands import ROOT


def test_systemd_finds_nothing_wrong_with_the_unit():
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    verify = ["systemd-analyze", "verify", ROOT / "deploy/uw-perception.service"]
    done = subprocess.run(verify, capture_output=True, text=True)
    # A misspelt key is only a warning.
    assert (done.returncode, done.stderr) == (0, "")
