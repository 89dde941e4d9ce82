"""This package turns recipes into takes: it resolves a recipe, queues it, loads its model, renders it and saves it."""
