"""These are the parts from which the web UI's tabs are built."""
