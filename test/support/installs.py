import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.commands import ROOT


def call(*command, cwd):
    return subprocess.check_output(list(map(str, command)), cwd=cwd, text=True)


def copy_checkout(target):
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    return target


def rig_folder(name, part):
    folder = Path(os.environ.get("UW_RIG", ROOT / ".rig"), name)
    if not (folder / ".built").exists():
        pytest.skip(f"needs what `scripts/test {part}` sets up")
    return folder
