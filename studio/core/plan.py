"""The plan that a model runs with. `hardware/planner.py` chooses it."""

from dataclasses import dataclass, field

ENGINES = ("auto", "torch", "openvino", "mlx")
PRECISIONS = ("auto", "fp32", "fp16", "bf16", "int8", "int4")


@dataclass(frozen=True)
class Plan:
    """The engine, device and precision that a model runs with, and the reason for that choice."""

    engine: str
    device: str
    precision: str
    reason: str = field(default="", compare=False)

    @property
    def uses_main_memory(self) -> bool:
        """Whether the model takes system memory. Apple's GPU has no memory of its own."""
        return self.device == "cpu" or self.engine == "mlx"

    def __str__(self) -> str:
        engine = {"torch": "PyTorch", "openvino": "OpenVINO", "mlx": "MLX"}.get(self.engine, self.engine)
        return f"{engine} · {self.device.upper()} · {self.precision}"
