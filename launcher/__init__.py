"""This package sets up a checkout, and builds and starts the desktop archives. It is not part of the wheel."""
