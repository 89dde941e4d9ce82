"""These programs run the libraries that open PDF, DOCX and SVG files, from standard input to standard output.

`studio.documents.conversion` starts each as a process of its own, with limits on its time and memory.
"""
