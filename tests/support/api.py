import io
import json
import re
import threading
from contextlib import contextmanager

import av
import jiwer
import numpy as np

from studio.core.events import Audio
from studio.jobs.queue import Job
from tests.support.helpers import wait_until

KETTLE = "The kettle is on. The cups are on the shelf. Help yourself."
LIGHTHOUSE = "Let me tell you the whole history of the lighthouse, starting with the first stone. "


def pcm(content, rate=24_000):
    return Audio(np.frombuffer(content, "<i2")[None] / np.float32(2**15), rate)


def decoded(content):
    with av.open(io.BytesIO(content)) as container:
        floats, rate = av.AudioResampler("fltp"), container.streams.audio[0].rate
        frames = [frame.to_ndarray() for coded in container.decode(audio=0) for frame in floats.resample(coded)]
    return Audio(np.concatenate(frames, 1), rate)


def joined(pieces):
    pieces = list(pieces)
    return Audio(np.concatenate([piece.samples for piece in pieces], 1), pieces[0].rate)


def word_errors(services, audio, text):
    heard = services.queue.add(Job("listen", "", lambda job: services.transcriber.transcribe(audio, job))).result()
    return jiwer.wer(*(" ".join(re.findall(r"\w+", words.lower())) for words in (text, heard)))


def send(socket, kind, **fields):
    socket.send(json.dumps({"type": kind, **fields}))


def until(socket, *kinds):
    """The PCM and the messages up to one of those kinds, or an error."""
    sound, messages = b"", []
    while not messages or messages[-1]["type"] not in (*kinds, "error"):
        if isinstance(frame := socket.recv(timeout=240), bytes):
            sound += frame
        else:
            messages.append(json.loads(frame))
    return sound, messages


def spoken(socket, *deltas):
    for delta in deltas:
        send(socket, "text", text=delta)
    send(socket, "end")
    sound, messages = until(socket, "done")
    assert messages[-1]["type"] == "done", messages
    return sound


@contextmanager
def occupied(services, expected_s=0):
    """As while a song is being made."""
    finished = threading.Event()
    job = Job("music", "A song", lambda job: finished.wait())
    job.expected_s = expected_s
    services.queue.add(job)
    try:
        wait_until(lambda: job.state == "running")
        yield job
    finally:
        finished.set()
        job.result()


def at_rest(services):
    threads = [thread for thread in threading.enumerate() if thread.name in ("stream", "deltas")]
    return not (services.streams.open_streams or services.queue.jobs("stream") or threads)
