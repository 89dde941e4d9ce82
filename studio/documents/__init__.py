"""This package reads books, scripts and subtitles into manuscripts, and writes captions."""
