from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

PACKAGE = "uw_perception"
MANIFEST = ElementTree.parse("package.xml")
NODES = ("pipeline", "enhancer", "detector", "replay", "recorder")
FOLDERS = [Path("launch"), Path("config"), *Path("models").glob("*/*/")]

setup(
    name=PACKAGE,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    packages=find_packages(include=[f"{PACKAGE}*"]),
    package_data={"": ["*.html", "*.css", "*.js"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        *((f"share/{PACKAGE}/{f}", [str(p) for p in f.glob("*.*")]) for f in FOLDERS),
    ],
    python_requires=">=3.10",
    install_requires=[
        "av>=17.1",
        # Numba imports coverage if it is there, and fails on the old one that colcon brings.
        "coverage>=7.6.1",
        "jinja2>=3.0",
        "lz4>=4.0",
        # 0.58.0 lets pip install it beside NumPy 1.21, and then refuses that at import.
        "numba>=0.57,!=0.58.0",
        "numpy>=1.21",
        "opencv-python-headless>=4.5.4",
        "openvino>=2025.0",
        "pillow>=9.0",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "shapely>=2.0",
        "tqdm>=4.60",
        "zstandard>=0.18",
    ],
    extras_require={
        "eval": ["matplotlib>=3.7"],
        "cluster": ["distributed>=2024.1"],
        "train": [
            "onnx>=1.16",
            "onnxruntime>=1.19",
            "safetensors>=0.4",
            "tensorboard>=2.16",
            "timm>=1.0.9",
            "torch>=2.14",
            "torchvision>=0.29",
        ],
        "test": ["hypothesis", "pytest"],
    },
    entry_points={
        "console_scripts": [
            f"uw = {PACKAGE}.cli.main:main",
            *(f"{node}_node = {PACKAGE}.ros.main:{node}_node" for node in NODES),
        ]
    },
)
