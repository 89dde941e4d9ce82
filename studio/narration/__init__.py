"""This package turns a book, a script or subtitles into a finished narration, one passage at a time.

Start at `service`. A request is matched to an earlier narration (`matching`, `fixes`) and planned (`planning`, which
uses `chapters`, `casting`, `inputs` and `script`). A `job` then speaks its passages, places them (`timeline`) and mixes
them (`mastering`). `studio.library.narrations` stores the result, and `exporting` writes its files.
"""
