"""This engine runs stages with PyTorch, on the CPU or a CUDA GPU."""
