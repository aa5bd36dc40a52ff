from itertools import islice

from uw_perception.tracking.ids import lasting_ids


def test_ids_start_at_one_and_go_on_after_a_crash(tmp_path):
    first = list(islice(lasting_ids(tmp_path / "ids"), 1500))
    assert first == list(range(1, 1501))
    assert next(lasting_ids(tmp_path / "ids")) > 1500


def test_ids_go_by_the_clock_where_the_file_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("time.monotonic", lambda: 50.0)
    given = list(islice(lasting_ids(tmp_path / "file" / "ids"), 1500))
    monkeypatch.setattr("time.monotonic", lambda: 60.0)
    assert next(lasting_ids(tmp_path / "file" / "ids")) > max(given)
