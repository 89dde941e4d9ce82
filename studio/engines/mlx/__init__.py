"""This engine runs stages with MLX on Apple silicon."""
