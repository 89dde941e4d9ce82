"""This package turns lyrics as people paste them into the plain sheet that a music model reads."""
