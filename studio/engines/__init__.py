"""This package runs a family's networks (its stages) with PyTorch, OpenVINO or MLX. It knows no particular model."""
