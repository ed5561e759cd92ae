"""An endpoint's own list of models, and what it proves about a name that is not in it."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote

import httpx2

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.server_info.deployment import is_in_ollamas_cloud, kind_of
from threeclocks.spec.model import Model
from threeclocks.spec.providers import CUSTOM, Json

_MAX_PAGES = 50
# The others answer to any name, or also serve private deployments and old names.
_LIST_ALL_THEY_SERVE = (
    "anthropic",
    "openai",
    "cerebras",
    "gemini",
    "groq",
    "openrouter",
    "ollama",
    "vllm",
)
_CONTEXT_KEYS = ("max_model_len", "context_window", "context_length", "max_input_tokens")
_DATE = r"[-@]\d{8}|-\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class ModelList:
    """The entries, or cards, of an endpoint's list of models."""

    cards: list[Json]
    has_more: bool | None  # after the last page that was read; None where it does not say

    @property
    def ids(self) -> list[str]:
        return [str(card["id"]) for card in self.cards]

    def card_of(self, model: Model) -> Json | None:
        """The model's card, under any name by which it may be listed."""
        pattern = _name_pattern(model)
        for card in self.cards:
            names = [card["id"], *(card.get("aliases") or ())]
            # A gateway lists a pattern, such as anthropic/*, for names that it passes on.
            if any(
                pattern.fullmatch(str(name)) or fnmatchcase(model.id, str(name)) for name in names
            ):
                return card
        return None

    def is_complete_for(self, model: Model) -> bool:
        """Whether a call with a name that it lacks would be refused."""
        kind, owners = kind_of(model), {card.get("owned_by") for card in self.cards}
        if self.has_more or any("*" in name for name in self.ids):
            return False
        if owners & {"llamacpp", "sglang"}:
            return False  # they answer to any name
        if is_in_ollamas_cloud(model) or model.id.startswith("@"):
            return False  # neither that cloud's models nor OpenRouter's @presets are listed
        if not self.cards:  # as from a key that may list nothing
            return kind == "ollama"
        if kind in _LIST_ALL_THEY_SERVE:
            return True
        return model.provider is CUSTOM and (self.has_more is False or owners == {"vllm"})


def list_url(model: Model) -> str:
    return f"{model.base_url}{'/v1/models' if model.api == 'anthropic' else '/models'}"


async def read_list(endpoint: Endpoint, first_page: httpx2.Response) -> ModelList | None:
    """The whole list, with its later pages, or None if it is not one. Raises NETWORK_ERRORS."""
    if (listing := _page(first_page)) is None:
        return None
    for _ in range(_MAX_PAGES):
        if not (listing.has_more and listing.cards):
            break
        query = {"after_id" if endpoint.model.api == "anthropic" else "after": listing.ids[-1]}
        more = _page(await endpoint.look_up(list_url(endpoint.model), query=query))
        if more is None or set(more.ids) & set(listing.ids):  # it pages in some other way
            break
        listing = ModelList(listing.cards + more.cards, more.has_more)
    return listing


async def card_by_name(endpoint: Endpoint) -> Json | None:
    """Asks for the model itself, which also resolves an alias. Raises NETWORK_ERRORS."""
    model = endpoint.model
    card = _json(await endpoint.look_up(f"{list_url(model)}/{quote(model.id, safe='/:')}"))
    return card if isinstance(card, dict) and card.get("id") and "data" not in card else None


def context_tokens(card: Json) -> int | None:
    """The context size on a model's card, if it states one."""
    meta = card.get("meta")
    counts = [*map(card.get, _CONTEXT_KEYS), meta.get("n_ctx") if isinstance(meta, dict) else None]
    return next((count for count in counts if type(count) is int and count > 0), None)


def _name_pattern(model: Model) -> re.Pattern[str]:
    """Matches the model's listed name: an alias's dated name, with any path or tag around it."""
    kind, name = kind_of(model), model.id
    if kind == "vllm":
        return re.compile(re.escape(name))
    if kind == "openrouter":
        name = name.partition(":")[0]  # a way of routing, such as :nitro
    name = re.escape(name.removesuffix("-latest"))
    pattern = rf"(.*/)?{name}({_DATE}|[-:]latest)?"
    return re.compile(pattern, re.IGNORECASE if kind == "ollama" else 0)


def _page(response: httpx2.Response) -> ModelList | None:
    page = _json(response)
    if isinstance(page, list):
        page = {"data": page}
    if not isinstance(page, dict) or "data" not in page:
        return None
    cards = page["data"] or []  # Ollama's empty list is null
    if not isinstance(cards, list) or not all(
        isinstance(entry, dict) and "id" in entry for entry in cards
    ):
        return None
    has_more = page.get("has_more")
    if page.get("next_page_token") or page.get("nextPageToken"):
        has_more = True
    return ModelList(cards, None if has_more is None else bool(has_more))


def _json(response: httpx2.Response) -> object:
    try:
        return response.json() if response.is_success else None
    except (ValueError, RecursionError):
        return None
