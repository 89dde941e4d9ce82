"""This module finds a LoRA's files on the hub from the name of its repository."""

import re
from contextlib import suppress
from http import HTTPStatus

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from studio.catalog.cards import Bundle, ModelFile
from studio.catalog.hub import FetchError, endpoint, explain_fetch_errors, token_argument
from studio.core.errors import InputError, StudioError
from studio.core.formatting import join_words, shorten

HUB_NAME = re.compile(r"(?!.*(?:\.\.|\.safetensors$))\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
USUAL_FILE = "pytorch_lora_weights.safetensors"
PEFT_FILE, PEFT_SETTINGS = "adapter_model.safetensors", "adapter_config.json"
TIMEOUT_S = 10.0  # these requests are made while a recipe is resolved, where nothing can stop them


def lora_on_the_hub(name: str) -> Bundle:
    """Ask the hub for the files of a LoRA. Its weights are the first file of the bundle."""
    name = name.strip().removeprefix("https://huggingface.co/").rstrip("/")
    if not HUB_NAME.fullmatch(name):
        raise InputError(f"{shorten(name, 80)!r} is not a hub name; write it as owner/name.")
    try:
        with explain_fetch_errors(endpoint()):
            usual = _fetch_metadata(name, USUAL_FILE)
            files = [usual] if usual else [_fetch_metadata(name, path) for path in _list_lora_files(name)]
    except HFValidationError:
        raise InputError(f"{name!r} is not a hub name; write it as owner/name.") from None
    except FetchError as cause:
        raise InputError(f"The LoRA {name!r} is not on this computer, and {cause}; check its name.") from None
    if not all(files):
        raise StudioError(f"The hub lists files of {name} that it does not serve; try again later.")
    licence = "see its page"
    return Bundle(
        id="lora", name=name, licence=licence, repository=name, revision="main", files=tuple(filter(None, files))
    )


def _list_lora_files(name: str) -> list[str]:
    """Return the repository's one weights file, and PEFT's settings if it has them."""
    paths = []
    with suppress(ValueError, LookupError, TypeError):  # a mirror may answer with anything
        api = huggingface_hub.HfApi(endpoint(), token=token_argument(), library_name="tonewright")
        paths = [file.rfilename for file in api.model_info(name, timeout=TIMEOUT_S).siblings or ()]
    weights = [path for path in map(str, paths) if re.fullmatch(r"[^/\\:]+\.safetensors", path)]
    if len(weights) != 1:
        held = f"several files ({shorten(join_words(weights), 120)})" if weights else "no .safetensors file"
        raise InputError(f"{name} holds {held}; download the LoRA that you want, and name that file.")
    return [*weights, *([PEFT_SETTINGS] if weights == [PEFT_FILE] and PEFT_SETTINGS in paths else [])]


def _fetch_metadata(name: str, path: str) -> ModelFile | None:
    """Return a file's size, checksum and commit, or None if the repository lacks it."""
    url = huggingface_hub.hf_hub_url(name, path, endpoint=endpoint())
    try:
        stated = huggingface_hub.get_hf_file_metadata(
            url, token=token_argument(), timeout=TIMEOUT_S, library_name="tonewright"
        )
    except HfHubHTTPError as error:
        if error.response.status_code == HTTPStatus.NOT_FOUND:
            return None
        raise
    if not stated.size:
        return None
    sha256 = re.fullmatch("[0-9a-f]{64}", stated.etag or "")  # a small file's tag is a Git hash instead
    commit = re.fullmatch("[0-9a-f]{40}", stated.commit_hash or "")  # "main" may move during the download
    return ModelFile(
        path=path, size=stated.size, sha256=sha256[0] if sha256 else None, revision=commit[0] if commit else None
    )
