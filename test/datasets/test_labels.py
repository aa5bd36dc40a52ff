import json

import pytest

from uw_perception.datasets.names import Lookup, match_names, stamp_in
from uw_perception.datasets.reading import read_dataset, read_labels
from uw_perception.errors import InputError

VOC = """<annotation>{size}<object><name> Crab </name><difficult>{difficult}</difficult><bndbox>
<xmin>10</xmin><ymin>20.0</ymin><xmax>{right}</xmax><ymax>40</ymax></bndbox></object></annotation>"""


def voc(size="", right=30, difficult=0):
    return VOC.format(size=size, right=right, difficult=difficult)


def coco(first_id=0, **changes):
    return {
        "categories": [
            {"id": first_id + 7, "name": "fish", "supercategory": "animals"},
            {"id": first_id, "name": "Crab", "supercategory": "animals"},
            {"id": 99, "name": "animals"},
        ],
        "images": [{"id": first_id, "file_name": "C:\\dive\\a.JPG", "width": 100, "height": 50}],
        "annotations": [{"image_id": first_id, "category_id": first_id, "bbox": [10, 20, 20, 20]}],
    } | changes


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", voc()),
        ("a.XML", "\ufeff" + voc("<size><width>0</width><height>0</height></size>")),
        (
            "a.xml",
            '\n<?xml version="1.0"?>' + voc("<size><width>100</width><height>50</height></size>"),
        ),
        ("set.json", json.dumps(coco(0))),
        ("set.JSON", "\ufeff" + json.dumps(coco(3))),
        ("a.txt", "1 0.2 0.6 0.2 0.4"),
    ],
)
def test_every_format_gives_the_same_box_to_scoring_and_training(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "classes.txt").write_text("fish\r\nCrab\r\n\r\n")
    (tmp_path / "a.jpg").touch()
    (tmp_path / "README.dataset.txt").write_text("Exported today")
    if name == "a.txt":
        (tmp_path / "notes.json").write_text("{}")
    (item,) = read_labels(tmp_path).by_name.values()
    assert [box.label for box in item.boxes] == ["Crab"]
    assert item.boxes_xyxy((100, 50)).tolist() == [[10, 20, 30, 40]]
    dataset = read_dataset(tmp_path, "train")
    assert dataset.images == ((tmp_path / "a.jpg", item),)
    assert "animals" not in dataset.classes


def test_boxes_follow_a_resized_image_but_not_a_turned_one(tmp_path):
    (tmp_path / "set.json").write_text(json.dumps(coco()))
    (item,) = read_labels(tmp_path).by_name.values()
    assert item.boxes_xyxy((200, 100)).tolist() == [[20, 40, 60, 80]]
    with pytest.raises(InputError, match="turned"):
        item.boxes_xyxy((50, 100))


def test_voc_faults_are_skipped_and_listed_by_file(tmp_path, caplog):
    for name, text in {"blank": "  \n", "flat": voc(right=10), "hard": voc(difficult=1)}.items():
        (tmp_path / f"{name}.xml").write_text(text)
    by_name = read_labels(tmp_path).by_name
    assert {n: [b.optional for b in i.boxes] for n, i in by_name.items()} == {
        "flat": [],
        "hard": [True],
    }
    assert "blank.xml: skipped" in caplog.text
    assert "flat.xml: skipped a box" in caplog.text


def test_training_keeps_to_vocs_split(tmp_path):
    for name in ("a", "b"):
        for path, text in {
            f"Annotations/{name}.xml": voc(),
            f"JPEGImages/{name}.jpg": "",
            "ImageSets/Main/train.txt": "a\n",
        }.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
    assert [path.name for path, _ in read_dataset(tmp_path, "train").images] == ["a.jpg"]


@pytest.mark.parametrize(
    ("document", "cause"),
    [([], "not COCO"), ({}, "lacks the key"), (coco(images=coco()["images"] * 2), "one id")],
)
def test_coco_faults_are_named(tmp_path, document, cause):
    (tmp_path / "set.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "set.json")


def test_real_label_files(data, caplog):
    urpc = read_labels(data / "label_formats/voc_urpc2018_nosize")
    assert len(urpc.by_name) == 6
    assert urpc.by_name["000001"].boxes[0].corners_xyxy == (162, 136, 241, 313)
    assert "no area" in caplog.text
    assert "not VOC labels" in caplog.text
    assert read_labels(data / "label_formats/coco_uodd").classes == ("0B", "1B", "2B")
    assert len(read_dataset(data / "label_formats/voc_labelimg_ruie", "train").images) == 2


def test_names_match_by_the_end_of_the_path():
    frames = ["/set/images/val/1", "/set/images/val/2", "/set/images/val/x.3"]
    names = ["labels/train/1", "labels/train/2", "labels/val/1", "VAL/X.3.jpg"]
    assert match_names(names, frames) == {frames[0]: names[2], frames[2]: names[3]}
    assert match_names(["home/someone/2"], frames) == {frames[1]: "home/someone/2"}
    with pytest.raises(InputError, match="could belong to /a/1 or to /b/1"):
        match_names(["1"], ["/a/1", "/b/1"])


@pytest.mark.parametrize(
    "name",
    ["1700000000123456789", "1700000000.123457", "cam/1700000000123", "1700000000_123456789"],
)
def test_stamps_in_names(name):
    lookup = Lookup({}, {stamp_in(name): "found"})
    assert lookup.find("000000", 1_700_000_000_123_456_789) == "found"
    assert lookup.find("000001", 1_700_000_000_156_000_000) is None
