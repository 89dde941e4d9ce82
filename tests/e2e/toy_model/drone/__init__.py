"""A toy family that plays one steady note."""
