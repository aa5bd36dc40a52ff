import json
import math

import cv2
import numpy as np
import pytest
from support.commands import uw
from support.polls import write_greys

from uw_perception.evaluation.planning.settings import RAW
from uw_perception.evaluation.replay.measurements import Replay, VariantReplay
from uw_perception.evaluation.results.comparison import Comparison
from uw_perception.evaluation.results.schema import Percentiles, VariantResult


def evaluate(folder, errors_by_method, count):
    """Each method's pictures are the reference plus its errors, in grey levels, in turn."""
    for name, errors in {"reference": [0], "raw": [32], **errors_by_method}.items():
        (folder / name).mkdir()
        for i in range(count):
            grey = np.full((20, 20, 3), 100 + errors[i % len(errors)], np.uint8)
            cv2.imwrite(str(folder / name / f"{i}.png"), grey)
    assert uw("eval", "raw", "--reference", "reference", "--detector", "none", "--out", "out",
              "--enhancer", ",".join(errors_by_method)) == 0  # fmt: skip
    return json.loads((folder / "out/results.json").read_bytes())


@pytest.fixture(autouse=True)
def short_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_choice_its_tie_and_those_ruled_out_are_named(tmp_path):
    methods = {"worse": [64], "middling": [16], "twin": [4, 9], "winner": [8, 4]}
    results = evaluate(tmp_path, methods, 10)
    assert results["ranking"]["order"] == ["winner", "twin", "middling", "raw", "worse"]
    assert results["settings"]["featured"] == "winner"
    use, tie, ruled_out = results["verdict"][:3]
    assert use.startswith("Use winner") and "tie with twin" in tie
    assert ruled_out.endswith("middling (24.05), raw (18.03) and worse (12.01).")
    assert "95% confidence interval" in " ".join(results["verdict"])


def test_six_pairs_are_too_few_to_tell(tmp_path):
    results = evaluate(tmp_path, {"better": [10]}, 6)
    assert "Too few" in results["verdict"][0]
    assert "only 6, and at least 8 are needed" in results["verdict"][0]
    assert results["ranking"]["choice"] is None


def test_a_tie_goes_to_the_enhancer_that_is_much_quicker():
    psnrs_and_ms = {RAW: ([10, 10], 1), "slow": ([21, 19.2], 90), "quick": ([19, 21], 9)}
    replay, variants = Replay("images"), {}
    for _ in range(10):
        replay.frames.append({"time_s": 0})
    for name, (psnrs, ms) in psnrs_and_ms.items():
        replay.variants[name] = VariantReplay()
        for psnr in 5 * psnrs:
            replay.variants[name].table.append({"psnr": psnr})
        quality, latency = {"psnr": np.mean(psnrs)}, {"total": Percentiles(ms, ms, ms)}
        variants[name] = VariantResult(10, math.nan, quality, None, latency, None)
    ranking = Comparison([replay], dict.fromkeys(variants)).ranking(variants)
    assert (ranking.choice, ranking.tied, ranking.ruled_out) == ("quick", ["slow"], [RAW])


def test_eval_compares_a_method_with_another_programs_folder(tmp_path):
    write_greys(tmp_path)
    (tmp_path / "bright/b.png").unlink()
    assert uw("eval", tmp_path / "raw", "--reference", tmp_path / "middle", "--out", tmp_path / "e",
              "--enhancer", f"clahe,{tmp_path / 'bright'}") == 0  # fmt: skip
    results = json.loads((tmp_path / "e/results.json").read_bytes())
    outside = results["variants"][str(tmp_path / "bright")]
    assert (outside["frames"], outside["quality"]["mse"], outside["latency_ms"]) == (1, 80**2, {})
    assert "has no picture called b" in str(results["inputs"][0]["notes"])
    assert "trained on the output of default" in str(results["verdict"])
