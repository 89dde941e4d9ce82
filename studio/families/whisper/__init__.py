"""Whisper transcribes speech."""
