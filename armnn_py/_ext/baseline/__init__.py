"""CpuAcc's kernels, built for baseline."""
