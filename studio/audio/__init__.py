"""This package decodes, measures, edits and encodes audio."""
