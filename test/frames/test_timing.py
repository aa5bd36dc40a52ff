import pytest

from uw_perception.frames.frame import Frame
from uw_perception.frames.timing import Retimer

STEP_NS, STAMPS_START_NS, BAG_START_NS = 33_000_000, 500 * 10**9, 1_700_000_000 * 10**9


def retimed(stamps_ns, recorded_ns):
    retimer = Retimer()
    frames = [
        Frame("", None, stamp, "", at) for stamp, at in zip(stamps_ns, recorded_ns, strict=True)
    ]
    frames = [each for frame in frames for each in retimer.retime(frame)] + retimer.flush()
    assert [frame.stamp_ns for frame in frames] == stamps_ns
    return [frame.time_ns for frame in frames]


@pytest.mark.parametrize(
    "tick",
    [
        pytest.param(lambda i: i - (i % 7 == 3), id="repeated"),
        pytest.param(lambda i: i // 3 * 3, id="coarse"),
        pytest.param(lambda i: i // 30 * 30, id="whole seconds"),
        pytest.param(lambda i: 0, id="frozen"),
        pytest.param(lambda i: None if i % 5 == 0 else i, id="some zero"),
        pytest.param(lambda i: i ^ 1 if i % 10 in (4, 5) else i, id="swapped"),
        pytest.param(lambda i: 10**6 if i == 9 else i, id="one wild"),
    ],
)
def test_faulty_stamps_become_the_true_ones(tick):
    stamps_ns = [0 if tick(i) is None else STAMPS_START_NS + tick(i) * STEP_NS for i in range(40)]
    times_ns = retimed(stamps_ns, [BAG_START_NS + i * STEP_NS for i in range(40)])
    assert times_ns == [STAMPS_START_NS + i * STEP_NS for i in range(40)]


def test_sound_stamps_win_over_a_recorder_that_got_them_in_bursts():
    stamps_ns = [STAMPS_START_NS + i * STEP_NS for i in range(20)]
    assert retimed(stamps_ns, [BAG_START_NS + i // 5 * 10**9 for i in range(20)]) == stamps_ns


def test_with_no_stamps_the_bags_times_are_used_and_a_loop_still_jumps_back():
    recorded_ns = [BAG_START_NS + i * STEP_NS for i in range(40)]
    assert retimed([0] * 40, recorded_ns) == recorded_ns
    looped_ns = [STAMPS_START_NS + i % 20 * STEP_NS for i in range(40)]
    assert retimed(looped_ns, recorded_ns)[25:] == looped_ns[25:]
