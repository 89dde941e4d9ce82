"""This package holds what the speech models share: their base options, streaming, batching and proof-listening."""
