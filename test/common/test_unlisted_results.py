from uw_perception.common.unlisted_results import eval_files, run_files

# As version 0.1.0 wrote them.
LINE = '{"frame": "deep/f8", "stamp_ns": null, "detections": []}\n'
RESULTS = '{\n "format": 1,\n "verdict": [\n  "default: UIQM'


def known(files, root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return {path.relative_to(root).as_posix() for path in files(root)}


def test_only_the_documented_outputs_of_a_run_are_known(tmp_path):
    ours = ["counts.json", "enhanced/deep/f8.png", "annotated/deep/f8.png", "enhanced.mp4"]
    theirs = ["annotated/mine.png", "annotated.png", "dataset/labels/f8.txt", "bag/bag_0.mcap"]
    assert not known(run_files, tmp_path, dict.fromkeys(ours + theirs, ""))
    assert not known(run_files, tmp_path, {"detections.jsonl": '{"mine": 1}\n'})
    ours.append("detections.jsonl")
    assert known(run_files, tmp_path, {"detections.jsonl": LINE + '{"fra'}) == set(ours)
    bag = {"bag/bag.mcap": "", "bag/metadata.yaml": "name: /camera"}
    assert known(run_files, tmp_path, bag) == set(ours)
    bag["bag/metadata.yaml"] = "name: /uw/image_enhanced"
    assert known(run_files, tmp_path, bag) == {*ours, *bag}


def test_a_report_is_known_by_the_results_beside_it(tmp_path):
    assert not known(eval_files, tmp_path, {"report.html": "", "results.json": '{"format": 1}'})
    assert known(eval_files, tmp_path, {"results.json": RESULTS}) == {"report.html", "results.json"}
