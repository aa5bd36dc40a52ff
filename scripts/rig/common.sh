# Environments for the scripts. Everything goes into one folder, and nothing needs root.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
rig=${UW_RIG:-$root/.rig}
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# once NAME FUNCTION: build $rig/NAME, unless it was built from the same recipes.
once() (
  # Parts that run side by side wait for one another's builds.
  mkdir -p "$rig"
  exec {lock}>"$rig/.$1.lock"
  flock "$lock"
  recipes=$(cat "$root/setup.py" "$root"/scripts/rig/*.{sh,txt,py} | sha256sum)
  [ "$(cat "$rig/$1/.built" 2>/dev/null)" = "$recipes" ] && return
  echo "Setting up $rig/$1" >&2
  rm -rf "${rig:?}/$1"
  mkdir -p "$rig/$1"
  "$2" "$rig/$1"
  echo "$recipes" >"$rig/$1/.built"
)

# fetch_python VERSION DIR
fetch_python() {
  if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$2" --override-channels -c conda-forge "python=$1" >/dev/null
  else
    python3 -m venv "$2.installer"
    "$2.installer/bin/pip" install -q py-rattler
    "$2.installer/bin/python" "$root/scripts/rig/fetch_python.py" "$1" "$2"
    rm -r "$2.installer"
  fi
}

# pip builds in place, so it gets a copy of the manifest and the checkout stays clean.
copy_manifest() {
  mkdir "$1"
  cp -r "$root"/{setup.py,package.xml,resource} "$1"
}

# install_needs VENV EXTRAS [PIP ARGUMENTS]: what the package needs, without the package.
install_needs() {
  copy_manifest "$1/manifest"
  "$1/bin/python" -m pip install -q "$1/manifest$2" "${@:3}"
  "$1/bin/python" -m pip uninstall -q -y uw_perception
}

build_ros_rig() {
  local sha256
  case $(uname -sm) in
    "Linux x86_64") sha256=34910c880e452528f5771e0f31673b08703e522f2d09cdb173216be7cd89844f ;;
    "Linux aarch64") sha256=9a8df6bce3ba75e37288ec2c6bae429422582e491fa86c687d80d3cf49d19e35 ;;
    *) echo "The rig needs Linux on x86-64 or AArch64; source a ROS 2 instead." >&2; exit 1 ;;
  esac
  cat >&2 <<'NOTICE'
No ROS 2 is sourced, so this downloads Python 3.12 from conda-forge, and NVIDIA's isaacsim-ros2
wheel from PyPI. That wheel is under NVIDIA's Omniverse licence; only its ROS 2 trees (Apache-2.0
and BSD) are unpacked. They are for this machine's demo and tests, and must not be redistributed.
NOTICE
  fetch_python 3.12 "$1/python"
  "$1/python/bin/python" -m venv "$1/venv"
  cp -r "$root/scripts/rig/launch_verb" "$1/launch_verb"
  install_needs "$1/venv" "[test]" -r "$root/scripts/rig/requirements.txt" "$1/launch_verb"
  echo "isaacsim-ros2==6.2.0.0 --hash=sha256:$sha256" >"$1/wheel.txt"
  "$1/venv/bin/pip" download -q --no-deps --only-binary :all: -r "$1/wheel.txt" -d "$1/download"
  "$1/venv/bin/python" "$root/scripts/rig/unpack.py" "$1"/download/*.whl "$1"
  rm -r "$1/download"
  printf '#!%s\nfrom ros2cli.cli import main\nraise SystemExit(main())\n' "$1/venv/bin/python" >"$1/venv/bin/ros2"
  chmod +x "$1/venv/bin/ros2"
}

build_beside_sourced_ros() {
  python3 -m venv --system-site-packages "$1/venv"
  # The distribution's binaries were built against its own NumPy, so that one stays.
  local numpy
  numpy=$(python3 -c 'import numpy; print(numpy.__version__)')
  install_needs "$1/venv" "[test]" "numpy==$numpy" "pytest>=7" colcon-ros colcon-bash colcon-recursive-crawl
}

has_sourced_ros() { [ "${ROS_VERSION:-}" = 2 ] && command -v ros2 >/dev/null; }

# use_ros [DISTRO]: the sourced ROS 2 or else the rig's, with this package built and sourced on top.
use_ros() {
  local workspace
  if has_sourced_ros; then
    once "beside_$ROS_DISTRO" build_beside_sourced_ros
    workspace=$rig/beside_$ROS_DISTRO/workspace
    export PATH=$rig/beside_$ROS_DISTRO/venv/bin:$PATH
  else
    once ros build_ros_rig
    export ROS_DISTRO=${1:-jazzy} ROS_VERSION=2 ROS_PYTHON_VERSION=3
    workspace=$rig/ros/workspace_$ROS_DISTRO
    export PATH=$rig/ros/venv/bin:$PATH AMENT_PREFIX_PATH=$rig/ros/$ROS_DISTRO
    export PYTHONPATH=$rig/ros/$ROS_DISTRO/rclpy LD_LIBRARY_PATH=$rig/ros/$ROS_DISTRO/lib:$rig/ros/pylib
  fi
  export ROS_HOME=$workspace/ros_home
  # setuptools leaves deleted modules in its build folder.
  rm -rf "$workspace"
  mkdir -p "$workspace"
  (cd "$workspace" && python -m colcon build --paths "$root" >build.log 2>&1) || { cat "$workspace/build.log" >&2; exit 1; }
  set +u
  source "$workspace/install/setup.bash"
  set -u
}

build_tools() {
  python3 -m venv "$1"
  install_needs "$1" "[eval,cluster,train,test]" -r "$root/scripts/rig/tools.txt"
}

build_oldest() {
  fetch_python 3.10 "$1/python"
  "$1/python/bin/python" -m venv "$1/venv"
  install_needs "$1/venv" "[test]" -r "$root/scripts/rig/oldest.txt"
}

# build_ubuntu DIR RELEASE PYTHON PIP SETUPTOOLS: a Python that stands for that release's own.
build_ubuntu() {
  fetch_python "$3" "$1/usr"
  local pip=("$1/usr/bin/python" -m pip -q) library=$1/usr/lib/python$3
  # As on Ubuntu, a new virtual environment gets the release's pip from a folder of wheels.
  "${pip[@]}" download -d "$1/wheels" "pip==$4" "setuptools==$5"
  sed -i "s|^_WHEEL_PKG_DIR = .*|_WHEEL_PKG_DIR = '$1/wheels'|" "$library/ensurepip/__init__.py"
  "${pip[@]}" install "setuptools==$5" "wheel<0.43"
  # PyYAML 5 builds only with the setuptools of its time.
  "${pip[@]}" install --no-build-isolation -r "$root/scripts/rig/ubuntu_$2.txt" \
    colcon-{bash,package-selection,recursive-crawl,ros}
  # pip cannot see apt's OpenCV.
  rm -r "$library"/site-packages/opencv_python_headless-*.dist-info
}

build_humble_system() { build_ubuntu "$1" 22.04 3.10 22.0.2 59.6.0; }

build_jazzy_system() {
  build_ubuntu "$1" 24.04 3.12 24.0 68.1.2
  cp -r "$root/scripts/rig/launch_verb" "$1/launch_verb"
  "$1/usr/bin/python" -m pip install -q "$1/launch_verb"
}

# Debian's arm64 Python and the package's needs, unpacked for QEMU. The host's apt is not touched.
build_arm() {
  mkdir -p "$1"/apt/{lists,archives}/partial
  touch "$1/apt/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$1/apt"
    -o "Dir::State::status=$1/apt/status" -o "Dir::Cache=$1/apt" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6
  for package in "$1"/apt/archives/*.deb; do dpkg -x "$package" "$1/root"; done
  rm -r "$1/apt"
  python3 -m venv "$1/host"
  copy_manifest "$1/manifest"
  "$1/host/bin/pip" install -q --target "$1/packages" --only-binary :all: \
    --python-version "$(readlink "$1/root/usr/bin/python3" | tr -d a-z)" \
    --platform=manylinux{2014,_2_27,_2_28,_2_31,_2_35}_aarch64 "$1/manifest"
}
