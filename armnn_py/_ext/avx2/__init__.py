"""CpuAcc's kernels, built for avx2."""
