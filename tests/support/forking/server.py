"""The fork server. It is given a listening socket, and runs until its stdin closes."""

import gc
import json
import os
import runpy
import select
import socket
import sys
from contextlib import suppress
from importlib import import_module

import studio  # noqa: F401 - it turns off the libraries' telemetry before they are imported

LIBRARIES = """
    av loguru pydantic regex safetensors.torch soundfile soxr tokenizers torch torchaudio openvino nncf
    openvino.frontend.pytorch.ts_decoder diffusers.models.autoencoders.autoencoder_dc
    transformers.models.umt5.modeling_umt5 transformers.models.bert.modeling_bert
    transformers.models.hubert.modeling_hubert transformers.models.vits.modeling_vits
    transformers.models.higgs_audio_v2_tokenizer.modeling_higgs_audio_v2_tokenizer
""".split()  # noqa: SIM905


def become_worker(request, streams):
    """Do what a new interpreter would do for the request's command. The studio's modules are imported afresh."""
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.orig_argv = request["command"]
    sys.path[:0] = request["env"]["PYTHONPATH"].split(os.pathsep)
    for name in [name for name in sys.modules if name.partition(".")[0] in ("studio", "sitecustomize")]:
        del sys.modules[name]
    with suppress(ModuleNotFoundError):
        import_module("sitecustomize")
    # Otherwise every worker would make the same global draws, and a draw that ignores the take's seed would repeat.
    import_module("numpy").random.seed()
    import_module("torch").default_generator.seed()
    gc.enable()
    runpy.run_module(request["command"][-1], run_name="__main__", alter_sys=True)


def run_worker(connection):
    """Fork a worker, and send the client its process id and then its exit status."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    request = json.loads(connection.makefile().readline())
    if not (pid := os.fork()):
        become_worker(request, streams)
        sys.exit()
    for stream in streams:
        os.close(stream)
    connection.sendall(f"{pid}\n".encode())
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(BrokenPipeError):  # its studio has gone
        connection.sendall(f"{status}\n".encode())


def serve(listener):
    gc.disable()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for library in LIBRARIES:  # only once a worker is wanted, which many runs never do
            import_module(library)
        gc.freeze()  # a collection in a worker would copy every page that it visits
        with listener.accept()[0] as connection:
            if pid := os.fork():
                os.waitpid(pid, 0)
                continue
            if not os.fork():  # the second fork leaves the server nothing to wait for
                listener.close()
                run_worker(connection)
            os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
