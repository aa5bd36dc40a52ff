"""Fills a Jinja template that extends `pages/base.html`. Every value is escaped."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

PACKAGE_FOLDER = Path(__file__).parents[1]


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _data_url(content: bytes, image_type: str = "jpeg") -> str:
    return f"data:image/{image_type};base64,{_base64(content)}"


def render(template: str, scripts: Sequence[str] = (), **values: object) -> bytes:
    """One self-contained file, in which only `scripts` may run. Paths start in the package."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PACKAGE_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = _data_url
    script = "\n".join((PACKAGE_FOLDER / path).read_text("utf-8") for path in scripts)
    script_hash = _base64(hashlib.sha256(script.encode()).digest())
    page = environment.get_template(template).render(
        script=script, script_hash=script_hash, **values
    )
    # A file name need not be valid Unicode.
    return page.encode("utf-8", "replace")
