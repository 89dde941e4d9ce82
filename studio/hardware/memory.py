"""Warning of a job that will not fit, with the ways to make it."""

from collections.abc import Sequence

from studio.catalog.cards import Card
from studio.core.formatting import format_duration
from studio.core.plan import Plan
from studio.hardware.ranking import Candidate

STEP_S = 30


def memory_warning(candidates: Sequence[Candidate], card: Card, plan: Plan, seconds: float) -> str | None:
    chosen = next(one for one in candidates if one.plan == plan)
    if (needs_gb := card.needs_gb(plan, seconds)) <= chosen.has_gb:
        return None
    fitting = [one.plan for one in candidates if one.will_do and card.needs_gb(one.plan, seconds) <= one.has_gb]
    fitting.sort(key=lambda other: (other.engine, other.device) != (plan.engine, plan.device))
    lengths = [length for length in range(STEP_S, int(seconds), STEP_S) if card.needs_gb(plan, length) <= chosen.has_gb]
    ways = [f"{_flags(fitting[0], plan)} fits"] if fitting else []
    ways += [f"up to {format_duration(lengths[-1])} fits"] if lengths else []
    return (
        f"{card.name} wants {needs_gb:.1f} GB for this at {plan.precision}, and the {chosen.chip} has room for "
        f"{chosen.has_gb:.1f} GB, so it may be slow or fail; {', and '.join(ways) or 'close other programs first'}."
    )


def _flags(other: Plan, plan: Plan) -> str:
    names = [name for name in ("engine", "device", "precision") if getattr(other, name) != getattr(plan, name)]
    return " ".join(f"--{name} {getattr(other, name)}" for name in names)
