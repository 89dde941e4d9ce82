"""This package knows which models exist, and downloads, imports and removes their files."""
