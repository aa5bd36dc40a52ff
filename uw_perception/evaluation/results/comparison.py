"""The variants against each other: which are better by more than noise, and which to use."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from uw_perception.common.arrays import Ints
from uw_perception.evaluation.detection.pictures import ap50_bootstrap
from uw_perception.evaluation.detection.scores import DetectionScores
from uw_perception.evaluation.metrics.bootstrap import MIN_GROUPS, Interval, PairedBootstrap
from uw_perception.evaluation.metrics.streams import elapsed_s
from uw_perception.evaluation.planning.settings import RAW
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.replay.measuring import SCENE_S
from uw_perception.evaluation.results.measures import AP50, MEASURES, PSNR, UIQM
from uw_perception.evaluation.results.schema import Ranking, VariantResult

# Of two enhancers that tie, one that takes this many times as long is not worth its higher score.
MUCH_SLOWER = 3


class Comparison:
    """`scores` has raw frames and the enhancers; each is None if there are no labels."""

    def __init__(
        self, replays: Sequence[Replay], scores: Mapping[str, DetectionScores | None]
    ) -> None:
        self._names, groups = list(scores), _scenes(replays)
        self._bootstraps: dict[str, PairedBootstrap] = {}
        if len(scores) == 1:
            return
        if scored := [each for each in scores.values() if each]:
            labelled = np.concatenate([replay.frames["labelled"] for replay in replays]) > 0
            self._bootstraps[AP50.key] = ap50_bootstrap(scored, groups[labelled].tolist())
        for key in (key for key, measure in MEASURES.items() if measure.compared):
            if bootstrap := self._of_means(replays, key, groups):
                self._bootstraps[key] = bootstrap

    def _of_means(
        self, replays: Sequence[Replay], key: str, groups: Ints
    ) -> PairedBootstrap | None:
        values = np.hstack([[r.variants[name].table[key] for name in self._names] for r in replays])
        if not (known := ~np.isnan(values).any(0)).any():
            return None
        ids, members, counts = np.unique(groups[known], return_inverse=True, return_counts=True)
        sums = np.array([np.bincount(members, row[known]) for row in values])
        # Each row is summed alike, so that two equal variants differ by exactly zero.
        return PairedBootstrap(lambda w: (sums * w).sum(1) / (w @ counts), ids)

    def interval(self, key: str, ours: str, theirs: str) -> Interval:
        names = self._names
        return self._bootstraps[key].interval(
            names.index(ours), names.index(theirs), len(names) - 1
        )

    def versus_raw(self, name: str) -> dict[str, Interval]:
        return {key: self.interval(key, name, RAW) for key in self._bootstraps}

    def ranking(self, variants: Mapping[str, VariantResult]) -> Ranking | None:
        usable = (m for m in (AP50, PSNR, UIQM) if not math.isnan(m.read(variants[RAW])))
        if not (measure := next((m for m in usable if m.key in self._bootstraps), None)):
            return None
        key, order = measure.key, sorted(self._names, key=lambda n: -measure.read(variants[n]))
        scenes = self.interval(key, RAW, RAW).groups
        # UIQM rewards colours that are not true, so it is no reason to choose.
        if measure is UIQM or scenes < MIN_GROUPS:
            return Ranking(key, order, scenes)
        ruled_out = [
            name
            for name in order
            if any(self.interval(key, name, rival).finding == "lower" for rival in (order[0], RAW))
        ]
        tied = [name for name in order if name not in ruled_out]
        times_ms = {
            name: variants[name].latency_ms["total"].p50
            for name in tied
            if name != RAW and variants[name].latency_ms
        }
        slow_ms = MUCH_SLOWER * min(times_ms.values(), default=math.inf)
        choice = next(name for name in tied if times_ms.get(name, 0) <= slow_ms)
        return Ranking(key, order, scenes, choice, [n for n in tied if n != choice], ruled_out)


def _scenes(replays: Sequence[Replay]) -> Ints:
    """A number for each frame. Frames that share one are not separate evidence."""
    groups = [np.array([-1])]
    for replay in replays:
        times_s = replay.frames["time_s"]
        own = elapsed_s(times_s) // SCENE_S if replay.is_stream else np.arange(len(times_s))
        groups.append(groups[-1][-1] + 1 + own.astype(int))
    return np.concatenate(groups[1:])
