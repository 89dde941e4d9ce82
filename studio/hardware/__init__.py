"""This package describes the computer's chips, and chooses the plan on which each model runs.

Start at `planner.py`, where a plan is chosen. It uses `ranking.py` for the order of the possible plans, `machine.py`
for the hardware, and `verdicts.py` and `verdict_store.py` for what earlier self-checks found.
"""
