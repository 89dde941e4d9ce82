"""`tonewright doctor`."""

import json

from studio.cli.shared import AsJson, Device, Engine, Precision, open_services
from studio.diagnostics.doctor import findings, report


def doctor(
    engine: Engine = "auto", device: Device = "auto", precision: Precision = "auto", as_json: AsJson = False
) -> None:
    """Report this computer, and how each model runs on it. Paste it into a bug report."""
    with open_services(engine, device, precision) as services:
        found = findings(services)
    print(json.dumps(found) if as_json else report(found))
