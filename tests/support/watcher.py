"""Watching a program and all its children for network traffic, at the system call, where native code is seen too."""

import re
import shutil

import pytest

SENDING = "connect,sendto,sendmsg,sendmmsg"
ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\)[^}]*?"([^"]+)"')


def watched(log):
    """What goes before the command. Each connection is refused as well as logged, so a failing test leaks nothing."""
    if not shutil.which("strace"):
        pytest.skip("strace is not on PATH")
    calls = [f"--trace={SENDING},execve", "--inject=connect:error=ENETUNREACH", "--signal=none", "--abbrev=execve"]
    return ["strace", "--follow-forks", "--seccomp-bpf", *calls, f"--output={log}"]


def destinations(log):
    """Every host and port that was addressed. Looking up a name addresses the resolver, even one on loopback."""
    return {(host, int(port)) for port, host in ADDRESS.findall(log.read_text())}
