"""CpuAcc's kernels, built for avx512."""
