"""This package reads books, scripts and subtitles into manuscripts, and writes captions.

`loading` is the way in. It picks one of the readers: `plain_text`, `markdown`, `epub` or `subtitles`.
"""
