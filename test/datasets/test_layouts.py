"""Each tool's export of one 200×100 picture, with a crab at 60, 30, 140, 70."""

import json

import numpy as np
import pytest

from uw_perception.datasets.names import match_names
from uw_perception.datasets.reading import is_dataset, read_dataset, read_labels
from uw_perception.errors import InputError

CRAB = [("crab", 60, 30, 140, 70)]
ROW, OTHER_ROW = "1 0.5 0.5 0.4 0.4", "0 0.2 0.2 0.1 0.1"
NAMES = "names:\n  0: fish\n  1: crab\n"
BOX = '<box label="crab" xtl="60" ytl="30" xbr="140" ybr="70"/>'
VOC = """<annotation><object><name>crab</name><bndbox><xmin>60</xmin><ymin>30</ymin>
<xmax>140</xmax><ymax>70</ymax></bndbox></object></annotation>"""
OTHER_VOC = VOC.replace("crab", "fish")


def coco(name="a.jpg", **shape):
    return json.dumps({
        "categories": [{"id": 1, "name": "crab", "supercategory": None}],
        "images": [{"id": 1, "file_name": name, "width": 200, "height": 100}],
        "annotations": [{"image_id": 1, "category_id": 1, **(shape or {"bbox": [60, 30, 80, 40]})}],
    })  # fmt: skip


def cvat_image(shapes=BOX, more=""):
    return f'<image name="a.jpg" width="200" height="100" {more}>{shapes}</image>'


def cvat(body):
    return f"<annotations><version>1.1</version>{body}</annotations>"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def boxes(item):
    corners = item.boxes_xyxy((200, 100)).round().tolist()
    return [(box.label, *xyxy) for box, xyxy in zip(item.boxes, corners, strict=True)]


def yolo(description, row=ROW, label="a.txt", **more):
    files = {"images/one/a.jpg": "", f"labels/one/{label}": row, "images/two/a.jpg": ""}
    return {"data.yaml": NAMES + description, "labels/two/a.txt": OTHER_ROW, **files, **more}


def flat(name, text):
    return {"images/a.jpg": "", name: text}


LISTS = {"Validation.txt": "data/images/one/a.jpg\n", "Train.txt": "data/images/two/a.jpg\n"}
OTHER_COCO = coco(bbox=[1, 1, 5, 5])
LAYOUTS = {
    "a list of folders": yolo("train: [images/two]\nval: [images/one]"),
    "a list of images": yolo("val:\n  - images/one/a.jpg\n  - ./images/one/a.jpg"),
    "lists in a folder": yolo("val: [lists/v.txt]", **{"lists/v.txt": "../images/one/a.jpg"}),
    "valid": yolo("train: images/two\nvalid: images/one\ntest: images/gone"),
    "only test": yolo("train: images/two\nval: null\ntest: images/one"),
    "any name": yolo("author: someone\ntrain: images/two\nnight dives: images/one"),
    "only train": yolo("train: images/one"),
    "CVAT's YOLO": yolo("path: .\nTrain: Train.txt\nValidation: Validation.txt", **LISTS),
    "FiftyOne's YOLOv5": yolo("path: /home/someone/set\nvalidation: ./images/one/"),
    "any YAML name": {
        name.replace("data.", "reef8."): text for name, text in yolo("val: images/one").items()
    },
    "NAME.jpg.txt": yolo("val: images/one", label="A.JPG.txt"),
    "key points": yolo("val: images/one\nkpt_shape: [2, 2]", f"{ROW} 0.4 0.4 0.6 0.6"),
    "visible key points": yolo("val: images/one", f"{ROW} 0.4 0.4 2 0 0 0"),
    "a score": yolo("val: images/one", f"{ROW} 0.87"),
    "a track": yolo("val: images/one", f"{ROW} 12"),
    "a repeated row": yolo("val: images/one", f"{ROW}\n{ROW}"),
    "a polygon": yolo("val: images/one", "1 0.3 0.5 0.5 0.3 0.7 0.5 0.6 0.6 0.5 0.7"),
    "masks": yolo("val: images/one", **{"images/one/masks/a.png": ""}),
    "CVAT's Darknet": {
        "obj.names": "fish\ncrab\n", "Validation.txt": "data/obj_Validation_data/a.jpg",
        "obj_Validation_data/a.jpg": "", "obj_Validation_data/a.txt": ROW,
        "obj_train_data/a.jpg": "", "obj_train_data/a.txt": OTHER_ROW,
    },
    "Darknet's lists": {
        "obj.names": "fish\ncrab\n", "valid.txt": "data/test.1.jpg", "train.txt": "data/b.jpg",
        "data/test.1.jpg": "", "data/test.1.txt": ROW, "data/b.jpg": "", "data/b.txt": OTHER_ROW,
    },
    "FiftyOne's YOLOv4": {
        "obj.names": "fish\ncrab", "images.txt": "data/a.jpg", "data/a.jpg": "", "data/a.txt": ROW,
    },
    "VOC": {
        "JPEGImages/a 1.jpg": "", "SegmentationClass/a 1.png": "", "SegmentationObject/a 1.png": "",
        "Annotations/a 1.xml": VOC, "JPEGImages/b.jpg": "", "Annotations/b.xml": OTHER_VOC,
        "ImageSets/Main/Validation.txt": "a 1\n", "ImageSets/Main/trainval.txt": "a 1\nb\n",
        "ImageSets/Main/crab_val.txt": "a 1  1\nb -1\n", "labelmap.txt": "crab:0,0,0::",
    },
    "VOC in folders": {
        "valid/a.jpg": "", "valid/a.jpg.xml": VOC, "train/a.jpg": "", "train/a.xml": OTHER_VOC,
    },
    "CVAT's COCO": {
        "annotations/instances_Validation.json": coco(), "images/Validation/a.jpg": "",
        "annotations/instances_Train.json": OTHER_COCO, "images/Train/a.jpg": "",
        "annotations/person_keypoints_Validation.json": OTHER_COCO,
    },
    "FiftyOne's COCO": {
        "validation/labels.json": coco(), "validation/data/a.jpg": "", "info.json": "{}",
        "train/labels.json": OTHER_COCO, "train/data/a.jpg": "", "camera.xml": "<opencv_storage/>",
    },
    "COCO polygons": flat("set.json", coco(segmentation=[[60, 30, 99, 30, 99, 50], [140, 70] * 3])),
    "COCO mask": flat("set.json", coco(
        bbox=[], segmentation={"size": [100, 200], "counts": [6030, 40, *[60, 40] * 79, 6030]}
    )),
    "COCO with no size": flat("set.json", coco().replace("200", "NaN")),
    "COCO turned": flat("set.json", coco(bbox=[80, 10, 40, 80], attributes={"rotation": 90})),
    "CVAT project": {
        "annotations.xml": cvat(
            cvat_image(BOX.replace("crab", "fish"), 'subset="Train"')
            + cvat_image(more='subset="Validation"')
        ),
        "images/Train/a.jpg": "", "images/Validation/a.jpg": "",
    },
    **{
        f"CVAT {shape.split()[0][1:]} {index}": flat("annotations.xml", cvat(cvat_image(shape)))
        for index, shape in enumerate([
            BOX + '<tag label="murky"/>',
            '<box label="crab" xtl="80" ytl="10" xbr="120" ybr="90" rotation="270"/>',
            '<polygon label="crab" points="60,50;100,30;140,70"/>',
            '<ellipse label="crab" cx="100" cy="50" rx="20" ry="40" rotation="90"/>',
            '<mask label="crab" rle="0, 3200" left="60" top="30" width="80" height="40"/>',
            '<skeleton label="crab"><points points="60,30"/><points points="140,70"/>'
            '<points points="0,0" outside="1"/></skeleton>',
        ])
    },
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_validation_split_has_the_crab_and_nothing_else(tmp_path, layout):
    assert is_dataset(write(tmp_path, LAYOUTS[layout]))
    ((path, item),) = read_dataset(tmp_path, "val").images
    assert path.suffix == ".jpg"
    assert boxes(item) == CRAB


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "'s COCO" not in name])
def test_as_labels_alone_it_gives_the_same(tmp_path, layout):
    ((path, _),) = read_dataset(write(tmp_path, LAYOUTS[layout]), "val").images
    by_name = read_labels(tmp_path).by_name
    frames = [str(each) for each in tmp_path.rglob("*") if each.suffix in (".jpg", ".png")]
    assert boxes(by_name[match_names(by_name, frames)[str(path)]]) == CRAB


def test_each_frame_of_a_cvat_video_is_labelled_until_its_track_ends(tmp_path):
    meta = """<meta><job><start_frame>0</start_frame><stop_frame>4</stop_frame>
    <frame_filter>step=2</frame_filter><labels><label><name>eel</name></label></labels></job>
    <original_size><width>200</width><height>100</height></original_size></meta>"""
    track = "".join(BOX.replace('label="crab"', f'frame="{2 * i}" outside="{i}"') for i in (0, 1))
    write(tmp_path, {"a.xml": cvat(f'{meta}<track id="0" label="crab">{track}</track>')})
    labels = read_labels(tmp_path / "a.xml")
    assert labels.classes == ("eel", "crab")
    found = {name: boxes(item) for name, item in labels.by_name.items()}
    assert found == {"frame_000000": CRAB, "frame_000002": [], "frame_000004": []}


@pytest.mark.parametrize("seed", range(5))
def test_a_packed_coco_mask_has_the_box_that_pycocotools_gives(tmp_path, seed):
    tools = pytest.importorskip("pycocotools.mask")
    mask = np.zeros((100, 200), np.uint8, order="F")
    mask[seed * 9 :, 30:170] = np.random.default_rng(seed).random((100 - seed * 9, 140)) < 4**-seed
    packed = tools.encode(mask)
    write(tmp_path, {"a.json": coco(segmentation=packed | {"counts": packed["counts"].decode()})})
    x, y, width, height = tools.toBbox(packed)
    assert boxes(read_labels(tmp_path).by_name["a"]) == [("crab", x, y, x + width, y + height)]


def test_an_empty_label_file_counts_whatever_its_name(tmp_path):
    labels = read_labels(write(tmp_path, {"classes.txt": "crab", "test_1.txt": ""}))
    assert list(labels.by_name) == ["test_1"]


def test_orphans_and_unlabelled_images_are_counted(tmp_path, caplog):
    more = {"images/one/b.jpg": "", "images/one/c.jpg": "", "labels/one/lost.txt": ROW}
    assert len(read_dataset(write(tmp_path, yolo("val: images/one", **more)), "val").images) == 3
    assert "no objects: 2, such as b.jpg; label files with no image: 1, such as lost" in caplog.text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (yolo("val: images/one", **{"labels/one/a.jpg.txt": OTHER_ROW}), "Both .* remove one"),
        (yolo("val: images/one", label="a_jpg.txt"), r"a_jpg\.txt seems to label .*call it a\.txt"),
        (yolo("val: images/gone"), "'images/gone' in the dataset"),
        (yolo("val: images/one", "1 100 50 80 40"), "fractions of the image"),
        (flat("a.xml", cvat(cvat_image('<box label="crab"/>'))), "not CVAT labels.*xtl"),
        (flat("a.xml", cvat(cvat_image() * 2)), "export each task"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_dataset(write(tmp_path, files), "val")
