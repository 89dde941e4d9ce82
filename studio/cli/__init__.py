"""The `tonewright` command line. `main` assembles it from the commands in the other modules."""
