"""What a server says of its own deployment, and whether the user said otherwise."""

import asyncio
import re
from typing import Any, Protocol
from urllib.parse import urlsplit

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.http.transport import NETWORK_ERRORS
from threeclocks.spec.arm import DeploymentTable
from threeclocks.spec.model import Model
from threeclocks.spec.providers import CUSTOM, Json

Facts = dict[str, str | int]  # under the keys of `DeploymentTable`

_OLLAMAS_PORT = 11434
_TIMEOUT_S = 10
_MAX_FACT_CHARS = 200
_PRECISION_IN_NAME = re.compile(
    r"(?<![a-z0-9])([it]?q\d(?:_[a-z0-9]{1,3})+|b?f16|f32|mxfp4)(?=(?:-\d+-of-\d+)?\.gguf$)", re.I
)


class _GetJson(Protocol):
    async def __call__(self, path: str, body: Json | None = None) -> object: ...


def kind_of(model: Model) -> str:
    """The kind of server: its provider's name. A bare `base_url` on Ollama's port is Ollama."""
    if model.provider is CUSTOM and urlsplit(model.base_url or "").port == _OLLAMAS_PORT:
        return "ollama"
    return model.provider.name


def is_in_ollamas_cloud(model: Model) -> bool:
    return model.id.endswith((":cloud", "-cloud"))


async def reported(endpoint: Endpoint) -> Facts:
    """What the server reports. Empty if it does not answer, or is of no known kind."""
    model = endpoint.model
    if not (read_facts := _READER_BY_KIND.get(kind_of(model))) or not model.base_url:
        return {}
    root = model.base_url.removesuffix("/v1")

    async def get_json(path: str, body: Json | None = None) -> object:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                response = await endpoint.look_up(root + path, body=body)
            return response.json() if response.is_success else None
        except (*NETWORK_ERRORS, TimeoutError, ValueError, RecursionError):
            return None

    return {key: fact for key, fact in (await read_facts(get_json, model.id)).items() if fact}


async def _llama_cpp(get_json: _GetJson, model_id: str) -> dict[str, Any]:
    props, listing = await asyncio.gather(get_json("/props"), get_json("/v1/models"))
    # A router has no model of its own, and a server with one answers to any name.
    is_router = _at(props, "role") == "router"
    card = _card(listing, model_id, any_name=not is_router)
    file = "" if is_router else re.split(r"[/\\]", _text(_at(props, "model_path")))[-1]
    named = _PRECISION_IN_NAME.search(file)
    # Older builds give no file type. Newer ones spell Q4_K_M as "Q4_K - Medium".
    ftype = re.sub(r" - ([SML])[a-z]+$", r"_\1", _text(_at(props, "model_ftype")))
    if not ftype and named:
        ftype = named[1].upper()
    return {
        "weights": file,
        "precision": ftype,
        "runtime": _runtime("llama.cpp", _text(_at(props, "build_info"))),
        "context": _count(_at(props, "default_generation_settings", "n_ctx"))
        or _count(_at(card, "meta", "n_ctx")),
    }


async def _vllm(get_json: _GetJson, model_id: str) -> dict[str, Any]:
    about, listing = await asyncio.gather(get_json("/version"), get_json("/v1/models"))
    card, version = _card(listing, model_id, any_name=False), _text(_at(about, "version"))
    if _at(card, "owned_by") != "vllm":  # other servers use this port and these paths too
        return {}
    return {
        "weights": _text(_at(card, "root")),
        "runtime": _runtime("vLLM", version),
        "context": _count(_at(card, "max_model_len")),
    }


async def _ollama(get_json: _GetJson, model_id: str) -> dict[str, Any]:
    about, shown, running = await asyncio.gather(
        get_json("/api/version"), get_json("/api/show", {"model": model_id}), get_json("/api/ps")
    )
    # What `show` gives as context_length is the most that the weights allow, not what they get.
    parameters = _at(shown, "parameters")
    num_ctx = re.search(r"^num_ctx\s+(\d{1,9})$", str(parameters), re.MULTILINE)
    names = (model_id.lower(), f"{model_id.lower()}:latest")
    loaded = _list(_at(running, "models"))
    loaded_model = next(
        (card for card in loaded if _text(_at(card, "name")).lower() in names), None
    )
    version = _text(_at(about, "version"))
    return {
        "precision": _text(_at(shown, "details", "quantization_level")),
        "runtime": _runtime("Ollama", version),
        "context": int(num_ctx[1]) if num_ctx else _count(_at(loaded_model, "context_length")),
    }


async def _sglang(get_json: _GetJson, model_id: str) -> dict[str, Any]:
    card = _card(await get_json("/v1/models"), model_id, any_name=True)
    return {"context": _count(_at(card, "max_model_len"))}


async def _tgi(get_json: _GetJson, model_id: str) -> dict[str, Any]:
    return {"context": _count(_at(await get_json("/info"), "max_total_tokens"))}


_READER_BY_KIND = {
    "llama.cpp": _llama_cpp,
    "vllm": _vllm,
    "ollama": _ollama,
    "sglang": _sglang,
    "tgi": _tgi,
}


def _runtime(name: str, version: str) -> str:
    return f"{name} {version}" if version else ""


def _card(listing: object, model_id: str, *, any_name: bool) -> object:
    """The model's entry in a list. With `any_name`, a list's only entry matches every name."""
    cards = _list(_at(listing, "data"))
    if any_name and len(cards) == 1:
        return cards[0]
    return next((card for card in cards if _at(card, "id") == model_id), None)


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _at(value: object, *keys: str) -> object:
    """The value at this path in nested JSON, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: object) -> str:
    return value.strip()[-_MAX_FACT_CHARS:] if isinstance(value, str) else ""


def _count(value: object) -> int | None:
    return value if type(value) is int and value > 0 else None


def disputed(given: DeploymentTable | None, facts: Facts) -> list[str]:
    """The keys on which the user's `deployment` and the server's report disagree."""
    declared = given.model_dump(exclude_none=True) if given else {}
    return [key for key in declared if key in facts and not _agree(declared[key], facts[key])]


def _agree(declared: str | int, reported: str | int) -> bool:
    """Whether one says all that the other does, as 0.11.2 does of 0.11."""
    first, second = _words(declared), _words(reported)
    return _all_words_in(first, second) or _all_words_in(second, first)


def _words(fact: str | int) -> list[str]:
    # An organisation or a folder before the name is left out of one or the other.
    name = str(fact).lower().rstrip("/").rpartition("/")[2].removesuffix(".gguf")
    return [re.sub(r"^v(?=\d)", "", word) for word in re.findall(r"[^\W_]+(?:\.[^\W_]+)*", name)]


def _all_words_in(some: list[str], more: list[str]) -> bool:
    return all(any(f"{whole}.".startswith(f"{word}.") for whole in more) for word in some)
