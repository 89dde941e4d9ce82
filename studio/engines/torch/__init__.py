"""This engine runs stages with PyTorch, on the CPU or an NVIDIA card."""
