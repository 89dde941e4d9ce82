"""Piper is the small starter voice."""
