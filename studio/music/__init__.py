"""This package holds what the music families share: options, LoRA files, and fitting a result into its source."""
