"""The allocator's settings, for every contender alike."""

import ctypes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def keep_frames_in_heap() -> None:
    """As in the launch file. Without it, CLAHE would spend half its time in page faults."""
    for option, size in (
        (M_MMAP_THRESHOLD, 32 << 20),
        (M_TRIM_THRESHOLD, 256 << 20),
        (M_ARENA_MAX, 1),
    ):
        ctypes.CDLL(None).mallopt(option, size)
