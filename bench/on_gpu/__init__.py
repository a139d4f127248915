"""The engines that gpu.py compares. Each lives in a process of its own."""
