"""This package prepares written text for speech: cleaning, sentence splitting, language detection and normalisation.

`reading.prepare_speech` is the way in.
"""
