"""This package puts the services together, and holds `Studio`, the public Python interface."""
