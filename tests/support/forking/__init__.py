"""Workers for the tests are forked from a process that has already imported PyTorch and the other large libraries.

The tests start hundreds of workers, and each would spend about five seconds on imports. A forked worker runs the
same module with the same environment and pipes, but it is no child of its studio. A test that needs that, or that
watches a worker's start, asks for the `child_workers` fixture.
"""
