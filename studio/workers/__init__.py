"""This package runs each loaded model in a process of its own."""
