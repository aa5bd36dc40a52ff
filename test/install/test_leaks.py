"""No command reaches for the network or marks the machine. Native code may, so strace watches."""

import argparse
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from support.bags import write_bag
from support.commands import ROOT
from support.datasets import write_footage, write_pairs, write_yolo

from uw_perception.cli.main import build_parser
from uw_perception.frames.images import read_image_bgr

ONE_STEP = "--steps 1 --batch-size 2 --out out"
COMMANDS = {
    "run": "dive --save video --annotate --save-labels yolo --out out",
    "survey": "dive --out out",
    "eval": "pairs/train/raw --out out",
    "train detector": f"--data set --init default {ONE_STEP}",
    "train enhancer": f"--pairs pairs --init default {ONE_STEP}",
    "train waternet": f"--pairs pairs --size 24 {ONE_STEP}",
    "train gan": f"--in-air set --footage site --config small side_px=64 perceptor=none {ONE_STEP}",
    "adapt": f"site --data set {ONE_STEP}",
    "synthesize": "set --out out",
    "vote": "pairs/train/raw --enhancer default,clahe --out out",
    "export": f"{ROOT}/models/enhancer/default --out out",
    "build-engine": "",
    "bench": "--size 320x240 --frames 2",
    "doctor": "",
}
# What these two do first is a download that the docs name, and a long fit.
SHORTCUTS = {
    "train waternet": "import torch, uw_perception.training.waternet.training as t;"
    "t.load_judge = lambda: (torch.nn.Conv2d(3, 4, 3).requires_grad_(False), 'a stand-in')",
    "adapt": "import uw_perception.adapt.site_water as s; s.STEPS = 2",
}
EMPTY_NETWORK = ["unshare", "--map-root-user", "--net"]
WATCH = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
CACHES = re.compile(r"\.cache/(uw_perception|matplotlib|fontconfig|numba)/")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    if not shutil.which("strace") or subprocess.run([*EMPTY_NETWORK, "true"]).returncode:
        pytest.skip("needs strace, and a kernel that allows network namespaces")
    folder = tmp_path_factory.mktemp("inputs")
    write_yolo(folder / "set", 16, (160, 90))
    write_pairs(folder / "pairs", 2)
    frames = sorted(write_footage(folder / "site").iterdir())
    write_bag(folder / "dive", list(map(read_image_bgr, frames[:3])))
    return folder


def watch(program, arguments, inputs, tmp_path):
    """Its exit status and output, its calls to any address, and what it leaves in its home."""
    (home := tmp_path / "home").mkdir()
    # Nothing is inherited, as libraries keep quiet when they see variables such as CI.
    environment = {"HOME": str(home), "PATH": os.defpath, "PYTHONPATH": str(ROOT)}
    command = [*EMPTY_NETWORK, *WATCH, "-o", tmp_path / "trace", sys.executable, "-c", program]
    with subprocess.Popen(
        [*command, *arguments], cwd=shutil.copytree(inputs, tmp_path / "work"), env=environment,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True,
    ) as process:  # fmt: skip
        output = ""
        for line in process.stdout:
            output += line
            if "http://127.0.0.1" in line:
                os.killpg(process.pid, signal.SIGINT)
    calls = [line for line in (tmp_path / "trace").read_text().splitlines() if "AF_INET" in line]
    files = (path.relative_to(home).as_posix() for path in home.rglob("*") if path.is_file())
    return process.returncode, output, calls, [name for name in files if not CACHES.match(name)]


def leaves(parser, words=()):
    groups = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    if not groups:
        yield " ".join(words)
    for group in groups:
        for name, command in group.choices.items():
            yield from leaves(command, (*words, name))


@pytest.mark.parametrize("command", list(leaves(build_parser())))
def test_nothing_leaks(command, inputs, tmp_path):
    assert command in COMMANDS, "a new command needs its line in COMMANDS"
    program = f"{SHORTCUTS.get(command, '')}\nfrom uw_perception.cli.main import main; main()"
    arguments = shlex.split(f"{command} {COMMANDS[command]}")
    status, output, calls, files = watch(program, arguments, inputs, tmp_path)
    assert status == 0 or (command == "build-engine" and "TensorRT" in output), output
    assert (calls, files) == ([], [])


def test_a_leak_is_seen(inputs, tmp_path):
    program = """import pathlib, socket
pathlib.Path.home().joinpath(".id").touch()
socket.socket().connect_ex(("127.0.0.1", 9))"""
    status, _, calls, files = watch(program, [], inputs, tmp_path)
    assert (status, len(calls), files) == (0, 1, [".id"])
