"""MOSS-TTS-Realtime makes speech a frame at a time, while the text is still arriving."""
