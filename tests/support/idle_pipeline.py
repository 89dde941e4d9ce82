"""As a worker's `sitecustomize`: Piper's pipeline is one step, which is busy for as many seconds as its options say."""

import sys
import time
from types import SimpleNamespace


def run(busy_s, *_):
    from studio.core.events import Progress

    yield Progress("speak", "Before the step")
    end = time.monotonic() + busy_s
    while time.monotonic() < end:
        pass
    yield Progress("speak", "After the step")


if "studio.workers.main" in sys.orig_argv:
    engine, pipeline = SimpleNamespace(compile_s=0), SimpleNamespace(run=run)
    sys.modules["studio.engines.openvino.engine"] = SimpleNamespace(OpenVinoEngine=lambda *_: engine)
    sys.modules["studio.families.piper.pipeline"] = SimpleNamespace(load=lambda *_: pipeline)
