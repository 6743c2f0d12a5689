"""CpuAcc's kernels, built for neondot."""
