#!/usr/bin/env bash
# Cross-compiles for aarch64 and runs tests under emulation, on a core for each Arm instruction set.
# That proves results, not speed. Usage: test_arm.sh PYTHON [--quick | PYTEST ARGUMENTS]. It needs Debian.
# The real models are tested if ARMNN_TEST_MODELS names their folder.
set -euo pipefail
if [ "${2:-}" = --quick ]; then
    unused=attention,fourier,group_norm,line_winograd,ranking,recurrence,rotary,sampling,suppression,trees,winograd
    ARMNN_BUILD_WITHOUT=$unused tools/arm_build.sh "$1" pytest
else
    tools/arm_build.sh "$1" pytest ai-edge-litert
fi
shift

own_kernels=(tests/ext/test_integer_kernels.py tests/backends/test_{integer_windows,rounding,block_products}.py)
layers=(tests/ext tests/backends/test_{layer_cases,integer_layers,hybrid_products,bands}.py)
real_model() { echo "tests/test_real_models.py::test_a_model_gives_its_recorded_answers[$1]"; }
if [ $# -eq 0 ]; then
    set -- "${layers[@]}" "${own_kernels[@]:1}" -k 'not CpuRef'
    for model in ${ARMNN_TEST_MODELS:+kws_int8 vww_int8 mobilenet_v2_int8 mobilenet_v2_uint8 blazeface_fp16 ppocr_cls}; do
        set -- "$@" "$(real_model "$model")"
    done
elif [ "$1" = --quick ]; then
    set -- "${own_kernels[@]}" tests/ext/test_products.py -k 'not winograd and not attention' \
        ${ARMNN_TEST_MODELS:+"$(real_model vww_int8)"}
fi

declare -A cores=([neon]=cortex-a72 [neondot]=neoverse-n1 [neoni8mm]=neoverse-v1) jobs
for isa in "${!cores[@]}"; do
    ARMNN_ISA=$isa tools/arm_python.sh "${cores[$isa]}" -m pytest -q -p no:cacheprovider "$@" \
        >"build/arm/$isa.log" 2>&1 &
    jobs[$isa]=$!
done
status=0
for isa in "${!cores[@]}"; do
    wait "${jobs[$isa]}" || status=1
    echo "== $isa on ${cores[$isa]}"
    cat "build/arm/$isa.log"
done
exit $status
