"""Piper is a collection of small voices, each of which is a network of its own."""
