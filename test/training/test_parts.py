import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from uw_perception.enhance.correction import CORRECTION_LENGTH, split_corrections
from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.training import image_store
from uw_perception.training.detector.anchors import (
    decode_xyxy,
    encode_offsets,
    make_anchors_cxcywh,
)
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.depthwise import speed_up_depthwise
from uw_perception.training.detector.losses import detector_loss, object_focused_loss, patch_loss
from uw_perception.training.detector.matching import Matches, Targets, match
from uw_perception.training.detector.mobile_maps import LEVELS
from uw_perception.training.detector.scenes import Scene
from uw_perception.training.detector.ssd import NETWORKS, Ssd, SsdConfig, SsdOutput
from uw_perception.training.enhancer.correction import apply_correction
from uw_perception.training.muon import Muon

DEFAULTS = torch.tensor([[10.0, 10, 20, 20], [110, 10, 20, 20]])


def truth(boxes_xyxy, class_ids, unlabelled=(False, False)):
    parts = (boxes_xyxy, class_ids, unlabelled, [[0.0] * 4])
    return Targets(*(torch.tensor([part]) for part in parts))


@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 99))
def test_the_cpu_kernel_matches_the_definition(width, height, seed):
    rng = np.random.default_rng(seed)
    image_bgr = rng.integers(0, 256, (height, width, 3), np.uint8)
    correction = rng.normal(0, 0.25, (1, CORRECTION_LENGTH)).astype(np.float32)
    matrices, _, maps = split_corrections(correction)
    matrices += np.eye(3)
    maps[:, :3] += 1
    image = torch.from_numpy(image_bgr).permute(2, 0, 1)[None] / 255
    expected = apply_correction(image, torch.from_numpy(correction))[0].permute(1, 2, 0) * 255
    found = CorrectionKernel().apply(image_bgr, correction[0])
    assert np.abs(found - expected.numpy()).max() < 0.51


def test_default_boxes_and_offsets_worked_by_hand():
    assert make_anchors_cxcywh(16, 16, LEVELS[:2]).tolist() == [
        [4, 4, 32, 32], [12, 4, 32, 32], [4, 12, 32, 32], [12, 12, 32, 32], [8, 8, 64, 64],
    ]  # fmt: skip
    box_xyxy = torch.tensor([-8.0, 0, 32, 20])
    offsets = encode_offsets(box_xyxy, DEFAULTS[0])
    assert offsets.tolist() == pytest.approx([1, 0, math.log(2) / 0.2, 0])
    assert torch.allclose(decode_xyxy(offsets, DEFAULTS[0]), box_xyxy, atol=1e-5)


def test_the_object_focused_loss_is_eq_15_and_ignores_the_background():
    logits = torch.tensor([[[0.0, math.log(2), 0], [0, 9, 0]]], requires_grad=True)
    offsets = torch.tensor([[[0.5, 3, 0, 0], [5, 5, 5, 5]]])
    matches = Matches(torch.tensor([[1, 0]]), torch.tensor([[[0.0, 0, 20, 20]] * 2]), None)
    loss = object_focused_loss(SsdOutput(logits, offsets, DEFAULTS), matches)
    # The class has 2/4 of the softmax; smooth L1 is x²/2 below 1 and |x| - 1/2 above.
    assert loss.item() == pytest.approx(math.log(2) + 0.125 + 2.5)
    # Eq. 12 also counts the second box, whose background has 1 / (2 + e⁹) of the softmax.
    entropy = (math.log(2) + math.log(2 + math.exp(9))) / 2
    assert patch_loss(SsdOutput(logits, offsets, DEFAULTS), matches).item() == pytest.approx(
        entropy + 2.625
    )
    loss.backward()
    assert not logits.grad[0, 1].any()


@pytest.mark.parametrize(
    ("unlabelled", "expected"), [(False, math.log(10)), (True, -math.log(0.9))]
)
def test_an_unlabelled_class_does_not_count_as_background(unlabelled, expected):
    logits = torch.tensor([[[0.1, 0.1, 0.8]]]).log()
    output = SsdOutput(logits, torch.zeros(1, 1, 4), DEFAULTS[:1])
    nothing = truth([[0.0] * 4], [0], (False, unlabelled))
    assert detector_loss(SsdConfig(), output, nothing).item() == pytest.approx(expected)


def test_an_object_is_matched_to_the_box_over_it():
    output = SsdOutput(torch.zeros(1, 2, 3), torch.zeros(1, 2, 4), DEFAULTS)
    matches = match(SsdConfig(), output, truth([[100.0, 0, 120, 15]], [2]))
    assert matches.class_ids.tolist() == [[0, 2]]
    assert matches.quality[0].tolist() == pytest.approx([0, 0.75])


def test_ssd512_has_the_published_default_boxes():
    with torch.device("meta"):
        net = Ssd(5, NETWORKS["ssd512"][0])
        assert net.predict_rows(torch.zeros(1, 3, 512, 512)).shape == (1, 24_564, 9)
    defaults = make_anchors_cxcywh(512, 512, net.maps.levels)
    assert len(defaults) == 24_564
    assert defaults[0].tolist() == pytest.approx([4, 4, 0.07 * 512, 0.07 * 512])
    assert defaults[-1].tolist() == pytest.approx([256, 256, *[512 * (0.9 * 1.05) ** 0.5] * 2])


def test_ssd512_matches_by_overlap_and_mines_three_negatives():
    defaults = torch.tensor([[10.0, 10, 20, 20], *([110 + i, 10, 20, 20] for i in range(4))])
    chances = torch.tensor([0.5, 0.1, 0.2, 0.3, 0.4])
    logits = torch.stack([1 - chances, chances, 0 * chances], 1).log()[None].clamp(min=-50)
    output, config = SsdOutput(logits, torch.zeros(1, 5, 4), defaults), NETWORKS["ssd512"][0]
    loss = detector_loss(config, output, truth([[0.0, 0, 20, 20]], [1]))
    assert loss.item() == pytest.approx(-math.log(0.5 * 0.6 * 0.7 * 0.8))
    # The first object overlaps no box by half, and still gets its best one.
    matches = match(config, output, truth([[0.0, 0, 5, 5], [95, 0, 115, 20]], [2, 1]))
    assert matches.class_ids.tolist() == [[2, 1, 1, 0, 0]]


@pytest.mark.parametrize(("side", "stride"), [(5, 1), (5, 2), (3, 2)])
def test_depthwise_gradients_are_torchs_own(side, stride):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(6, 6, side, stride, side // 2, groups=6, bias=False))
    x = torch.randn(2, 6, 9, 8, requires_grad=True)
    expected = torch.autograd.grad(net(x).square().sum(), [x, net[0].weight])
    speed_up_depthwise(net)
    assert type(net[0]) is not nn.Conv2d
    found = torch.autograd.grad(net(x).square().sum(), [x, net[0].weight])
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@given(st.integers(0, 10**6))
def test_a_crops_box_stays_on_its_object(seed):
    image_bgr = np.zeros((200, 300, 3), np.uint8)
    image_bgr[60:90, 100:150] = 255
    scene = Scene(image_bgr, np.float32([[100, 60, 150, 90]]), np.array([0]), np.array([False]))
    crop = CropSampler([[scene]]).draw((256, 256), np.random.default_rng(seed))
    ys, xs = np.nonzero(crop.cut(image_bgr)[..., 0] > 128)
    for box_xyxy in crop.boxes()[0]:
        assert box_xyxy == pytest.approx([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=0.6)


def test_images_past_the_memory_allowance_come_back_whole_from_disk(monkeypatch):
    monkeypatch.setattr(image_store, "MEMORY_BYTES", 400)
    monkeypatch.setattr(image_store, "FILE_BYTES", 1000)
    rng, store = np.random.default_rng(0), image_store.ImageStore()
    images = [rng.integers(0, 256, (side, 10, 3), np.uint8) for side in (10, 11, 12, 13, 50, 1)]
    images.append(rng.random((5, 5), np.float32))
    kept = [store.keep(image) for image in images]
    assert all(map(np.array_equal, kept, images))
    assert [each.flags.owndata for each in kept] == [True] + [False] * 6


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
def test_muon_takes_the_steps_that_torchs_own_takes(shape):
    torch.manual_seed(0)
    ours, theirs = torch.ones(shape), torch.ones(shape)
    settings = {"lr": 0.1, "weight_decay": 0.05}
    optimisers = (
        Muon([ours], settings),
        torch.optim.Muon([theirs], **settings, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(3, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    # torch's is in bf16.
    assert (ours - theirs).norm() < 0.03 * (theirs - 1).norm()
