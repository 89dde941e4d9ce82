"""This package turns a book, a script or subtitles into a finished narration, one passage at a time."""
