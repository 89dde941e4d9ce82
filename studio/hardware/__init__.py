"""This package describes the computer's chips, and chooses the plan on which each model runs."""
