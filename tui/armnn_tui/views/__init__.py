"""The views. Each shows a snapshot, and they share the selected layer."""
