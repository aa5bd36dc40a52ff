import numpy as np
import pytest

from uw_perception.datasets.labels import merge_classes
from uw_perception.datasets.reading import read_dataset, read_labels
from uw_perception.errors import InputError

DESCRIPTION = "train: train/images\nnames: [fish, crab]\n"
ROW = "1 0.5 0.5 0.2 0.4\n"


def read(root, description=DESCRIPTION, rows=ROW, label="a.txt"):
    for name, text in {
        "data.yaml": description,
        "train/images/a.JPG": "",
        f"train/labels/{label}": rows,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return read_dataset(root, "train")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"description": "train: ../train/images\nnames: {0: fish, 1: crab}"},
        {"description": "train: /home/someone/set/train/images\nnames: {1: crab, 0: fish}"},
        {"description": "path: D:\\sets\\a\ntrain: train\\images\nnames: [fish, crab]"},
        {"description": "\ufeffTrain: train/images\r\nNames:\r\n- fish\r\n- crab\r\n"},
        {"rows": "\ufeff\r\n1.0\t0.5  0.5 2e-1 0.4 \r\n\r\n"},
        {"rows": "1 0,5 0,5 0,2 0,4"},
        {"rows": "1;0,5;0,5;0,2;0,4;"},
        {"rows": "1,0.5,0.5,0.2,0.4"},
        {"rows": "1, 0.5, 0.5, 0.2, 0.4"},
        {"label": "A.TXT"},
        {"rows": "1 0.4 0.3 0.6 0.3 0.5 0.7"},
        {"rows": f"7 0.5 0.5 0.1 0.1\n0 0.5 0.5 0 0.1\n{ROW}"},
    ],
)
def test_datasets_as_people_save_them(tmp_path, changes):
    dataset = read(tmp_path, **changes)
    assert dataset.classes == ("fish", "crab")
    ((_, annotation),) = dataset.images
    assert [box.label for box in annotation.boxes] == ["crab"]
    assert np.allclose(annotation.boxes_xyxy((100, 10)), [[40, 3, 60, 7]])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rows": "1 320 180 40 40"}, "line 1.*fractions"),
        ({"rows": f"{ROW}1 0.5 nan 0.1 0.1"}, "line 2"),
        ({"rows": "1,0,5,0,5,0,2,0,4"}, "line 1"),
        ({"rows": ""}, "has labels"),
        ({"description": "train: train/images"}, "'names'"),
        ({"description": "train: elsewhere\nnames: [a]"}, "'elsewhere'.*not found"),
        ({"description": "names: [a"}, "not valid YAML"),
    ],
)
def test_faults_are_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, **changes)


def test_classes_merge_by_name():
    assert merge_classes([("Fish", "crab"), ("eel", "fish")]) == ("Fish", "crab", "eel")


def test_an_empty_class_list_is_named(tmp_path):
    (tmp_path / "classes.txt").write_text("\n")
    (tmp_path / "a.txt").write_text(ROW)
    with pytest.raises(InputError, match=r"classes\.txt is empty"):
        read_labels(tmp_path)
