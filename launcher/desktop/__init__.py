"""This is the launcher inside an archive. It runs before anything is installed, so it uses no packages."""
