"""This package runs work on a Ray cluster. Ray is an optional extra, and is imported only when a cluster is named."""
