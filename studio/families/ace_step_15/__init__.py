"""ACE-Step 1.5 (turbo), which makes songs from a caption and lyrics."""
