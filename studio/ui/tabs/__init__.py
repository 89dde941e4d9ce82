"""Each module here builds one tab of the web UI."""
