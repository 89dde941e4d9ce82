"""Finding a LoRA on the hub by its repository's name."""

import re
from urllib.parse import quote

import httpx

from studio.core.errors import InputError, StudioError
from studio.core.wording import listed, shortened
from studio.manager.cards import Bundle, ModelFile, hub
from studio.manager.downloads import TIMEOUT_S, cause_of

HUB_NAME = re.compile(r"(?!.*(?:\.\.|\.safetensors$))\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
USUAL_FILE = "pytorch_lora_weights.safetensors"
PEFT_FILE, PEFT_SETTINGS = "adapter_model.safetensors", "adapter_config.json"


def lora_on_the_hub(name: str) -> Bundle:
    """Its weights are the bundle's first file."""
    if not HUB_NAME.fullmatch(name := name.strip().removeprefix("https://huggingface.co/").rstrip("/")):
        raise InputError(f"{shortened(name, 80)!r} is not a hub name; write it as owner/name.")
    try:
        with httpx.Client(base_url=hub(), timeout=TIMEOUT_S, follow_redirects=True) as client:
            usual = _described(client, name, USUAL_FILE)
            files = [usual] if usual else [_described(client, name, path) for path in _listed(client, name)]
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise InputError(f"The LoRA {name!r} is not on this computer, and HF_ENDPOINT is not a web address.") from None
    except httpx.HTTPError as error:
        cause = cause_of(error, httpx.URL(hub()).host)
        raise InputError(f"The LoRA {name!r} is not on this computer, and {cause}; check its name.") from None
    if not all(files):
        raise StudioError(f"The hub lists files of {name} that it does not serve; try again later.")
    licence = "see its page"
    return Bundle(
        id="lora", name=name, licence=licence, repository=name, revision="main", files=tuple(filter(None, files))
    )


def _listed(client: httpx.Client, name: str) -> list[str]:
    try:
        paths = [file["rfilename"] for file in client.get(f"/api/models/{name}").raise_for_status().json()["siblings"]]
    except (ValueError, LookupError, TypeError):
        paths = []
    weights = [path for path in map(str, paths) if re.fullmatch(r"[^/\\:]+\.safetensors", path)]
    if len(weights) != 1:
        held = f"several files ({shortened(listed(weights), 120)})" if weights else "no .safetensors file"
        raise InputError(f"{name} holds {held}; download the LoRA that you want, and name that file.")
    return [*weights, *([PEFT_SETTINGS] if weights == [PEFT_FILE] and PEFT_SETTINGS in paths else [])]


def _described(client: httpx.Client, name: str, path: str) -> ModelFile | None:
    response = client.head(f"/{name}/resolve/main/{quote(path)}", headers={"Accept-Encoding": "identity"})
    if response.status_code == httpx.codes.NOT_FOUND:
        return None
    response.raise_for_status()
    # The hub states a large file's SHA-256 as it redirects to storage, whose own ETag is something else.
    tag = _stated(response, "X-Linked-ETag") or ("" if response.history else response.headers.get("ETag", ""))
    size = _stated(response, "X-Linked-Size") or response.headers.get("Content-Length", "")
    if not (size.isdecimal() and int(size)):
        return None
    sha256 = re.fullmatch(r'(?:W/)?"?([0-9a-f]{64})"?', tag)
    commit = re.fullmatch("[0-9a-f]{40}", _stated(response, "X-Repo-Commit"))  # "main" may move during the download
    return ModelFile(
        path=path, size=int(size), sha256=sha256[1] if sha256 else None, revision=commit[0] if commit else None
    )


def _stated(response: httpx.Response, header: str) -> str:
    return next((hop.headers[header] for hop in (*response.history, response) if header in hop.headers), "")
