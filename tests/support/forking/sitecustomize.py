"""The fork server's client. This folder is on `PYTHONPATH`, so that studios in other processes use it too."""

import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress

ADDRESS_VARIABLE = "TONEWRIGHT_TEST_FORK_SERVER"


class ForkedWorker:
    """A worker that the server has forked, with as much of `Popen`'s interface as the studio uses."""

    def __init__(self, command, env):
        (its_in, our_in), (our_out, its_out), (our_errors, its_errors) = os.pipe(), os.pipe(), os.pipe()
        self.stdin = os.fdopen(our_in, "wb")
        self.stdout = os.fdopen(our_out, "rb")
        self.stderr = os.fdopen(our_errors, "rb")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(env[ADDRESS_VARIABLE])
            socket.send_fds(connection, [b" "], [its_in, its_out, its_errors])
            request = {"command": command, "env": env, "cwd": os.getcwd()}  # noqa: PTH109
            connection.sendall(f"{json.dumps(request)}\n".encode())
            answers = connection.makefile()
        for stream in (its_in, its_out, its_errors):
            os.close(stream)
        self.pid = int(answers.readline())
        self.returncode = None
        self._waiter = threading.Thread(target=self._read_status, args=[answers], daemon=True)
        self._waiter.start()

    def _read_status(self, answers):
        with answers:
            self.returncode = int(answers.readline())

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._waiter.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("worker", timeout)
        return self.returncode

    def kill(self):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


class Popen(subprocess.Popen):
    def __new__(cls, args, *_, env=None, **__):
        if env and ADDRESS_VARIABLE in env and isinstance(args, list) and args[-1] == "studio.workers.main":
            return ForkedWorker(args, env)
        return super().__new__(cls)


subprocess.Popen = Popen
