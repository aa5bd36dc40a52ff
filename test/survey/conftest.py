import pytest
from support.commands import uw
from support.dives import Flight, read_survey, simulated_ground, true_boxes


@pytest.fixture(scope="package")
def flight():
    """Twelve frames of a rolling, pitching and heaving camera."""
    return Flight(simulated_ground(3, 2), 1, (480, 270), 1.5, 0.42, wobble=1.0)


@pytest.fixture
def survey(tmp_path):
    """Runs the command with the flights' true boxes, and gives the summary and the objects."""

    def run(flights, *arguments, status=0):
        with true_boxes(*flights):
            out = ("--out", tmp_path / "out", "--overwrite", "--jobs", 1)
            assert uw("survey", *arguments, *out) == status
        return read_survey(tmp_path / "out")

    return run
