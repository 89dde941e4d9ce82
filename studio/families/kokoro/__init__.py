"""Kokoro-82M speaks in 54 built-in voices, which can be blended."""
