import os
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import settings

import uw_perception.training  # noqa: F401 (keeps ONNX Runtime from reporting usage)
from uw_perception import Pipeline
from uw_perception.cli.train import prepare_torch
from uw_perception.water.camera import SimulatedCamera

# The tests import torch before any command can, and it reads these settings only then.
prepare_torch()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The real data, which is not part of the project."""
    folder = Path(os.environ.get("UW_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "duo").is_dir():
        pytest.skip("needs the real data, in ../shared/data or $UW_DATA")
    return folder


@pytest.fixture(scope="session")
def pipeline():
    with Pipeline(backend="cpu") as shared:
        yield shared


@pytest.fixture(scope="session")
def camera():
    return SimulatedCamera((640, 360))


@pytest.fixture(autouse=True)
def own_engine_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def browser():
    # Imported here, as the vehicle's environments have no Playwright.
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def firefox(tmp_path):
    """Playwright cannot drive a distribution's Firefox, so this is Mozilla's own driver."""
    from marionette_driver.marionette import Marionette

    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = str(tmp_path / "firefox.log")
    driver = Marionette(bin=path, port=port, headless=True, gecko_log=log, startup_timeout=300)
    try:
        driver.start_session()
        driver.timeout.implicit = 120
        yield driver
    finally:
        driver.cleanup()
