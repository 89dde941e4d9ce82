"""Requests to the Hugging Face hub or a mirror, and what their failures mean to a user.

`huggingface_hub` builds the URLs, finds the token and waits out rate limits. Its client trusts the system's
certificates (through `truststore` on Windows and macOS), and drops the token when it is redirected to another host.
"""

import os
import ssl
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from urllib.request import getproxies, proxy_bypass

import httpx2
import huggingface_hub
from huggingface_hub import utils as hub_utils
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from socksio import SOCKSError

from studio.catalog.cards import Bundle, ModelFile
from studio.core.errors import StudioError
from studio.core.log import logger

HUB = "https://huggingface.co"
FIRST_WAIT_S = 1.0  # when the server is busy and does not say how long to wait; it doubles with each try
REFUSALS = {  # by the hub's own code, or else by status
    "GatedRepo": "its owner gives it only to those who sign in, so accept its terms and set HF_TOKEN",
    "EgressLimitReached": "its allowance for downloads is used up",
    "RevisionNotFound": "it lacks that revision",
    "401": "there is no such public repository",
    "429": "it asks for a few minutes' rest",
}


class FetchError(StudioError):
    """A request to the hub failed. The message is only the cause, as a clause for the caller's sentence."""

    status: int | None = None  # of the server's answer, if it gave one


class ConnectionLostError(FetchError):
    """The connection failed or broke off, so the same request may succeed in a moment."""


def endpoint() -> str:
    """Return the hub's URL, or the mirror's. The hub's own client reads HF_ENDPOINT only once, on import."""
    return (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")


def token_argument() -> bool | None:
    """Return the hub client's `token`: None lets it find one, and False sends none.

    A saved login is for the hub alone, so a mirror gets only an HF_TOKEN, which the client prefers to that login.
    """
    return None if endpoint() == HUB or _has_token_variable() else False


def file_url(bundle: Bundle, file: ModelFile) -> str:
    repository, revision = file.repository or bundle.repository, file.revision or bundle.revision
    return file.url or huggingface_hub.hf_hub_url(repository, file.path, revision=revision, endpoint=endpoint())


def page_url(bundle: Bundle, file: ModelFile) -> str:
    """Return the address at which a person can read a file on the hub."""
    return f"{HUB}/{bundle.repository}/blob/main/{file.path}"


@contextmanager
def open_file(bundle: Bundle, file: ModelFile, start: int) -> Iterator[httpx2.Response]:
    """Request a file from the byte `start` on. Only a file on the hub is requested with the user's token."""
    with explain_fetch_errors(file.url or endpoint()), ExitStack() as responses:
        url = file_url(bundle, file)
        response = responses.enter_context(_get(url, start, False if file.url else token_argument()))
        if _is_token_refused(response) and not _has_token_variable():  # an expired login must not bar a public file
            response = responses.enter_context(_get(url, start, token=False))
        hub_utils.hf_raise_for_status(response)
        yield response


@contextmanager
def explain_fetch_errors(url: str) -> Iterator[None]:
    """Turn whatever a request to `url` raises into a `FetchError`."""
    try:
        host = httpx2.URL(url).host
        _require_usable_proxy()
        yield
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
        raise FetchError("HF_ENDPOINT is not a web address") from None
    except OfflineModeIsEnabled:
        raise FetchError("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids downloads") from None
    except (httpx2.HTTPError, SOCKSError) as error:
        logger.warning("A request to {} failed: {!r}", host, error)
        raise _to_fetch_error(error, host) from error


def _get(url: str, start: int, token: bool | None) -> AbstractContextManager[httpx2.Response]:
    headers = hub_utils.build_hf_headers(token=token, library_name="tonewright")
    headers |= {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    return hub_utils.http_stream_backoff(
        "GET",
        url,
        headers=headers,
        timeout=huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT,
        base_wait_time=FIRST_WAIT_S,
        retry_on_exceptions=(),  # the caller retries these, since it also has to resume a body that is cut off
    )


def _has_token_variable() -> bool:
    return bool(os.environ.get("HF_TOKEN", "").strip())


def _is_token_refused(response: httpx2.Response) -> bool:
    is_unexplained = response.status_code == httpx2.codes.UNAUTHORIZED and not response.headers.get("X-Error-Code")
    return is_unexplained and "Authorization" in response.request.headers


def _require_usable_proxy() -> None:
    try:
        huggingface_hub.get_session()
    except (ValueError, httpx2.InvalidURL):  # its message is not shown, since it may hold the proxy's password
        raise FetchError("the proxy in this computer's settings is not an HTTP or SOCKS 5 address") from None


def _to_fetch_error(error: Exception, host: str) -> FetchError:
    if isinstance(error, HfHubHTTPError):
        refusal = FetchError(_describe_refusal(error.response))
        refusal.status = error.response.status_code
        return refusal
    if rejection := _find_certificate_error(error):
        return FetchError(
            f"this computer does not trust the certificate of {host} ({rejection.verify_message.rstrip('.')}), "
            "so check its clock, or add your network's certificate to the system's"
        )
    if isinstance(error, httpx2.ProxyError | SOCKSError):
        return FetchError(f"the proxy did not open a connection to {host} ({str(error).rstrip('.')})")
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        is_proxied = getproxies().keys() & {"all", "http", "https"} and not proxy_bypass(host)
        return ConnectionLostError(f"{host} cannot be reached{' through the proxy' if is_proxied else ''}")
    return ConnectionLostError(f"the connection to {host} was interrupted")


def _describe_refusal(response: httpx2.Response) -> str:
    status, code = response.status_code, response.headers.get("X-Error-Code", "")
    meaning = REFUSALS.get(code) or REFUSALS.get(str(status))
    if _is_token_refused(response):
        meaning = "it does not accept your token, so correct or remove HF_TOKEN or your saved login"
    return f"{response.url.host} answered {status}" + (f" ({meaning})" if meaning else "")


def _find_certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _find_certificate_error(error.__cause__ or error.__context__)
