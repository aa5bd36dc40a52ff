"""Install a Python from conda-forge with no conda at hand: fetch_python.py VERSION DIR."""

import asyncio
import sys

import rattler


async def fetch(version: str, prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(
        ["conda-forge"], [f"python {version}.*"], virtual_packages=machine
    )
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(fetch(*sys.argv[1:]))
