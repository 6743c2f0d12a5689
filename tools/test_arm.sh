#!/usr/bin/env bash
# Cross-compiles for aarch64 and runs the kernels' tests under emulation, with and without the dot product.
# That proves results, not speed. Usage: test_arm.sh PYTHON [PYTEST ARGUMENTS]. It needs Debian.
set -euo pipefail
python=$1
shift
[ $# -gt 0 ] || set -- tests/ext tests/backends/test_{layer_cases,integer_layers}.py -k 'not CpuRef'
work=$PWD/build/arm
root=$work/root

if ! command -v qemu-aarch64 >/dev/null || ! command -v aarch64-linux-gnu-gcc >/dev/null; then
    apt-get update -qq
    apt-get install -qq --no-install-recommends qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
fi

# An aarch64 Python, unpacked into a folder. The system's own package state is left alone.
if [ ! -e "$work/unpacked" ]; then
    mkdir -p "$work"/apt/{lists,archives}/partial "$root"
    touch "$work/apt/status"
    apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oAPT::Sandbox::User="$(id -un)"
        -oDir::State::Lists="$work/apt/lists" -oDir::State::status="$work/apt/status" -oDir::Cache="$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3-minimal libpython3-dev libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    touch "$work/unpacked"
fi
version=$(basename "$root"/usr/include/python3.*)
if [ ! -d "$work/wheels" ]; then
    "$python" -m pip install --quiet --disable-pip-version-check --target "$work/wheels" --only-binary=:all: \
        --python-version "${version#python}" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        numpy onnx pytest hypothesis flatbuffers tflite
fi

ARMNN_BUILD_MACHINE=aarch64 ARMNN_BUILD_ISAS=neon,neondot SETUPTOOLS_EXT_SUFFIX=.so \
    CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-I$root/usr/include/$version -idirafter $root/usr/include" \
    "$python" setup.py --quiet build --build-base "$work/build" --build-lib "$work/site"

# A Neoverse N1 has the dot product. A Cortex-A72, as in a Raspberry Pi 4, does not.
for processor in neoverse-n1 cortex-a72; do
    echo "== $processor"
    PYTHONPATH=$work/site:$work/wheels qemu-aarch64 -cpu "$processor" -L "$root" \
        "$root/usr/bin/$version" -P -m pytest -q -p no:cacheprovider "$@"
done
