"""This package speaks text while it is still arriving."""
