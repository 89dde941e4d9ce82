"""This package reads books, scripts and subtitles into manuscripts, and writes captions.

`loading` is the way in. It picks one of the readers: `plain_text`, `markdown`, `html`, `epub`, `docx`, `pdf` or
`subtitles`. Each reader of books gives its `paragraphs` to `structure`, which finds the matter and the chapters.
"""
