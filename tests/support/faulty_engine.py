"""As a worker's `sitecustomize`: OpenVINO's engine is torch's, and ACE-Step's DiT has a fault below float32."""

import os
import sys
import time
from types import SimpleNamespace


def faulty(plan, *_):
    from studio.core.plan import Plan
    from studio.engines.base import Numerics
    from studio.engines.torch.engine import TorchEngine

    class Engine(TorchEngine):
        def stage(self, spec):
            stage = super().stage(spec)
            if plan.precision == "fp32" or spec.numerics is Numerics.EXACT or spec.name != "dit":
                return stage
            with open(os.environ["FAULT_LOG"], "a") as log:  # noqa: PTH123
                log.write(f"{plan.precision}\n")
            match os.environ["FAULT"]:
                case "crash":
                    print("The driver gives up", file=sys.stderr, flush=True)
                    os.abort()
                case "hang":
                    time.sleep(3600)
            return lambda *inputs: stage(*inputs) * (float("nan") if os.environ["FAULT"] == "nan" else -1)

    return Engine(Plan("torch", "cpu", "fp32"))


if "studio.workers.main" in sys.orig_argv:
    sys.modules["studio.engines.openvino.engine"] = SimpleNamespace(OpenVinoEngine=faulty)
