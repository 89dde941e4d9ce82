"""The `tonewright` command line. `main` assembles it from the commands in the other modules."""

import gc

# By default, the collector scans the imported modules' objects again and again, for a fifth of a short command's time.
gc.set_threshold(100_000)
