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
        "jinja2>=3.0",
        "av>=17.1",
        "lz4>=4.0",
        "numba>=0.57",
        "numpy>=1.21",
        "opencv-python-headless>=4.5.4",
        "openvino>=2025.0",
        "pillow>=9.0",
        "pyyaml>=5.4",
        "rosbags>=0.11",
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
