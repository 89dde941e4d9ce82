"""This package builds the web UI with Gradio. `page.py` puts the tabs together."""
