"""Average a detector with its fine-tuned form: average_detectors.py START TUNED OUT DATA...

The mean keeps most of what START knew and of what TUNED learnt (M. Wortsman et al., CVPR 2022). It
has START's classes, and its INT8 graph is calibrated on the datasets' `train` images.
"""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from uw_perception.datasets.reading import read_dataset
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.models import WEIGHTS_NAME, open_model
from uw_perception.training.detector.quantization import CALIBRATION_FRAMES
from uw_perception.training.detector.scenes import load_scenes
from uw_perception.training.detector.ssd import Ssd
from uw_perception.training.detector.training import with_classes
from uw_perception.training.detector.views import ViewSampler
from uw_perception.training.job import INIT_KEY
from uw_perception.training.model_files import load_as, save_model

IMAGE_STRIDE = 20


def main(start_folder: str, tuned_folder: str, out: str, *locations: str) -> None:
    start, tuned = (open_model("detector", folder) for folder in (start_folder, tuned_folder))
    classes, input_wh = start.card.classes, start.card.input_wh
    net, other = load_as(Ssd, start), with_classes(load_as(Ssd, tuned), tuned.card.classes, classes)
    for mean, value in zip(net.state_dict().values(), other.state_dict().values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(value, 0.5)

    datasets = [read_dataset(Path(location), "train") for location in locations]
    samples = [replace(each, images=each.images[::IMAGE_STRIDE]) for each in datasets]
    scenes = [load_scenes(each, classes, input_wh) for each in samples]
    with Pipeline("default", None, "cpu") as enhancer:
        views = ViewSampler(scenes, input_wh[1], input_wh, enhancer, new_waters=True)
        calibration_bgr = views.whole_frames(CALIBRATION_FRAMES)
    record = tuned.card.training[-1] | {
        "command": shlex.join(["python", "scripts/average_detectors.py", *sys.argv[1:]]),
        "data": [],
        "steps": 0,
        "minutes": 0.0,
        INIT_KEY: tuned.card.sha256[WEIGHTS_NAME],
    }
    card = replace(start.card, training=[*tuned.card.training, record], scores=[], min_scores={})
    save_model(net.eval(), card, Path(out), calibration_bgr)


if __name__ == "__main__":
    main(*sys.argv[1:])
