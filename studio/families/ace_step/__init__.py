"""ACE-Step v1 makes stereo music from style tags and lyrics."""
