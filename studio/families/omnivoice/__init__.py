"""OmniVoice speaks with cloned, designed or random voices in 646 languages."""
