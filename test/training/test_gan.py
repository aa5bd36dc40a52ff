import math
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from support.commands import ROOT, uw
from support.datasets import write_footage, write_pairs, write_yolo
from support.known_water import errors_percent
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from uw_perception import Pipeline
from uw_perception.datasets.pairs import read_pairs
from uw_perception.datasets.rgbd import open_rgbd
from uw_perception.errors import InputError
from uw_perception.runtime.models import open_model
from uw_perception.training import loop
from uw_perception.training.detector.crops import to_batch
from uw_perception.training.enhancer.perceptor import load_perceptor
from uw_perception.training.gan.config import GanConfig, read_config
from uw_perception.training.gan.cycle import Cycle
from uw_perception.training.gan.networks import Discriminator, Generator
from uw_perception.training.gan.synthesis import Hybrid, forward_scatter
from uw_perception.training.gan.views import BatchSampler, load_in_air
from uw_perception.training.job import Job
from uw_perception.training.model_files import load_net
from uw_perception.training.waternet.net import WaterNet

CPU = torch.device("cpu")
TINY = ("small", "side_px=64", "batch_size=2", "perceptor=none")


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    in_air = write_yolo(folder / "air")
    (in_air / "labels/train/1.txt").write_text("")
    return "--in-air", in_air, "--footage", write_footage(folder / "water")


def count(net):
    return sum(parameter.numel() for parameter in net.parameters())


def test_the_networks_have_the_published_sizes():
    assert count(Generator(32, 9, 3)) / 1e6 == pytest.approx(2.86, abs=0.005)
    assert count(Discriminator(3, 64, False)) / 1e6 == pytest.approx(2.77, abs=0.005)
    assert Discriminator(4, 2, False)(torch.zeros(1, 4, 512, 512)).shape == (1, 1, 32, 32)
    assert Hybrid(True, True, True, 32, 9, 512).fusion.in_channels == 515
    assert count(WaterNet()) == 1_090_668


def test_the_physical_branches_are_eq_5_to_11():
    impulse = torch.zeros(1, 3, 9, 9)
    impulse[..., 4, 4] = 1
    blurred = forward_scatter(impulse)[0, 0]
    assert blurred.sum().item() == pytest.approx(1)
    assert (blurred[3, 2] / blurred[4, 4]).item() == pytest.approx(math.exp(-(1 + 4) / 25))
    assert blurred.count_nonzero() == 25

    hybrid = Hybrid(False, True, True, 1, 1, 1)
    hybrid.fusion = torch.nn.Identity()
    water = hybrid(torch.full((1, 3, 8, 8), 0.4), torch.full((1, 1, 8, 8), 2.0))
    t = math.exp(-0.3 * 2)
    assert water.detach().numpy() == pytest.approx(0.4 * t + 0.5 * (1 - t) + 0.4)


def test_known_water_is_learnt_back_within_a_tenth():
    rng = np.random.default_rng(0)
    views = [(rng.integers(0, 256, (400, 400, 3)), rng.uniform(0.5, 6, (400, 400)))]
    assert errors_percent(views, paired=True).max() < 10


@pytest.mark.parametrize("perceptor", ["patch", "object-focused"])
def test_each_loss_reaches_only_its_own_network_and_the_detector_stays(tmp_path, sets, perceptor):
    config = read_config([*TINY, f"perceptor={perceptor}", "enhancer=generator", "side_px=128"])
    model = open_model("detector", "default")
    detector, cycle = load_perceptor(model, CPU), loop.place(Cycle(config), CPU)
    in_air = load_in_air(open_rgbd(sets[1], "train"), model.card.classes, config)
    sampler = BatchSampler(in_air, [scene.image_bgr for scene, _ in in_air], config)

    reached = {}
    for name, loss in cycle.step(
        sampler.draw(4, CPU, np.random.default_rng(0)), detector
    ).losses.items():
        cycle.zero_grad()
        loss.backward(retain_graph=True)
        owners = {n.split(".")[0] for n, p in cycle.named_parameters() if p.grad is not None}
        reached.setdefault(" and ".join(owners), set()).add(name)
    assert reached == {
        "synthesiser": {"water adversarial", "water cycle"},
        "enhancer": {"air adversarial", "air cycle", "depth cycle", perceptor},
        "water_judge": {"water discriminator"},
        "air_judge": {"air discriminator"},
    }

    def take_step(_, rng):
        return cycle.step(sampler.draw(2, CPU, rng), detector)

    loop.train(cycle, take_step, loop.Schedule(0.01, steps=2), tmp_path, Job({}))
    torch.testing.assert_close(detector.state_dict(), load_net(model).state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "layers",
    ["enhancer=generator", "watergan", "water-cyclegan", "dense-gan", "mscnn", "synthesis=jerlov"],
)
def test_each_configuration_ends_in_models_that_run(tmp_path, sets, camera, layers):
    out = tmp_path / "model"
    assert uw("train", "gan", *sets, "--config", *TINY, layers, "--steps", 2, "--out", out) == 0
    image_bgr, pipeline = camera.view(0).image_bgr, Pipeline(out, None)
    assert pipeline.process(image_bgr).enhanced_bgr.shape == image_bgr.shape
    if pipeline.enhancer.card.is_image_to_image:
        small_bgr = image_bgr[:48, :64]
        net = load_net(pipeline.enhancer).eval()
        expected = net(to_batch([small_bgr], CPU) / 255)[0, :3].clamp(0, 1).permute(1, 2, 0) * 255
        assert (
            np.abs(pipeline.process(small_bgr).enhanced_bgr - expected.detach().numpy()).mean() < 3
        )
    status = uw("synthesize", sets[1], "--model", out, "--out", tmp_path / "set")
    assert (status, (tmp_path / "set/data.yaml").exists()) == (
        (1, False) if layers == "mscnn" else (0, True)
    )


def test_the_small_cycle_learns_the_waters_colour_and_logs_it(tmp_path, sets):
    assert (
        uw("train", "gan", *sets, "--config", *TINY, "--steps", 100, "--out", tmp_path / "m") == 0
    )
    assert uw("synthesize", sets[1], "--model", tmp_path / "m", "--out", tmp_path / "s") == 0
    air, made, real = (
        cv2.imread(str(path)).mean((0, 1))
        for path in (
            sets[1] / "images/train/0.png",
            tmp_path / "s/images/train/0.jpg",
            sets[3] / "0.png",
        )
    )
    assert np.abs(made - real).sum() < 0.5 * np.abs(air - real).sum()
    events = EventAccumulator(str(tmp_path / "m/logs")).Reload()
    curve = events.Scalars("loss/water cycle")
    assert [point.step for point in curve] == [20, 40, 60, 80, 100]
    assert curve[-1].value < curve[0].value
    assert set(events.Tags()["images"]) == {"air", "synthetic", "water", "enhanced"}


def test_a_perceptor_with_nothing_to_judge_is_refused(tmp_path, sets, capsys):
    assert uw("train", "gan", *sets, "--out", tmp_path) == 1
    assert "perceptor=none" in capsys.readouterr().err


def test_config_layers(tmp_path):
    (file := tmp_path / "a.yaml").write_bytes(
        b"\xef\xbb\xbf# mine\r\nLearning_Rate: 1e-3\r\n\r\ncnn: False\r\njerlov_type: 3\r\n"
    )
    assert read_config(["paper", str(file), "epochs=7"]) == GanConfig(
        learning_rate=0.001, cnn=False, jerlov_type="3", epochs=7
    )
    for layer, cause in [
        ("epoch=7", "no setting 'epoch'"),
        ("epochs=0.5", "whole number"),
        ("cycle_weight=nan", "must be a number"),
        ("enhancer=unet", "one of generator"),
        ("big", "one of: paper, small"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_config([layer])


def test_two_processes_share_gradients_and_the_first_ones_checkpoint(tmp_path, sets):
    (tmp_path / "run.py").write_text("""if True:
        import pathlib, sys, torch
        from uw_perception.cli.main import run_command
        from uw_perception.training import distributed, loop
        from uw_perception.training.job import Job

        rank = distributed.rank()

        def fit(steps):
            # Rank 0 pulls towards 1 and rank 1 towards 3; each has a disk of its own.
            net = torch.nn.Linear(1, 1)
            torch.nn.init.zeros_(net.bias)
            seen = []

            def take_step(number, rng):
                seen.append(number)
                return loop.Step({"pull": (net.bias - 1 - 2 * rank).square().sum()}, {})

            schedule = loop.Schedule(0.1, steps)
            loop.train(net, take_step, schedule, pathlib.Path(str(rank)), Job({}))
            return seen[0], round(net.bias.item(), 1)

        fit(5)
        pathlib.Path(f"result{rank}").write_text(str(fit(150)))
        sys.exit(run_command(sys.argv[1:]))
    """)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = ["train", "gan", *map(str, sets), "--config", *TINY, "--steps=3", "--out=model"]
    subprocess.run(
        [*torchrun, "--local-addr=127.0.0.1", "run.py", *command],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=200,
    )
    assert [path.read_text() for path in tmp_path.glob("result?")] == ["(5, 2.0)"] * 2
    assert not (tmp_path / "1").exists()
    assert open_model("enhancer", tmp_path / "model").card.training[0]["steps"] == 3


def test_waternet_learns_and_its_card_names_the_judge(tmp_path, monkeypatch):
    judge = torch.nn.Conv2d(3, 4, 3).requires_grad_(False), "a stand-in"
    monkeypatch.setattr("uw_perception.training.waternet.training.load_judge", lambda: judge)
    pairs, errors = write_pairs(tmp_path / "pairs"), []
    raw, reference = next(read_pairs(pairs, "train"))
    for steps in (1, 25):
        out = tmp_path / str(steps)
        assert uw("train", "waternet", "--pairs", pairs, "--size", 24, "--batch-size", 2,
                  "--steps", steps, "--out", out) == 0  # fmt: skip
        errors.append(cv2.absdiff(Pipeline(out, None).process(raw).enhanced_bgr, reference).mean())
    assert errors[1] < 0.8 * errors[0]
    assert "a stand-in" in open_model("enhancer", out).card.training[0]["data"][-1]
