"""CpuAcc's kernels, built for neon."""
