"""This package holds what every layer shares: recipes, options, events, errors, settings and file handling."""
