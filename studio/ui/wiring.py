"""What the events of every tab share."""

from typing import Any

QUIETLY: dict[str, Any] = {"show_progress": "hidden"}
Values = dict[Any, Any]  # by control
