"""This package runs each loaded model in a process of its own.

`pool.py` and `worker.py` run in the studio, and `main.py` and `self_check.py` run in the worker. `channel.py` defines
the messages between them.
"""
