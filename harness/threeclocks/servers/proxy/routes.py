"""Where a request may go, and with whose credentials."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import httpx2

from threeclocks.models.dialects.parsed_request import ParsedRequest
from threeclocks.models.endpoint import Endpoint
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Api

CALLS: dict[str, Api] = {
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/responses/compact": "openai-responses",
}
_FREE_REQUESTS = re.compile(
    r"POST /v1/(messages/count_tokens|responses/input_tokens)|GET /v1/models(/\w[\w.:-]*)?"
)
# These headers are about one connection, or about an encoding that the proxy must be able to read.
NOT_PASSED_ON = frozenset(
    """connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding
    upgrade expect host content-length accept-encoding""".split()  # noqa: SIM905
)
CREDENTIALS = ("authorization", "x-api-key", "api-key", "cookie")


class NotServed(Exception):
    """A request that the proxy refuses. The message says what was asked for."""


@dataclass(frozen=True)
class Route:
    """The endpoints behind one base URL, the main one first."""

    endpoints: Sequence[Endpoint]
    adds_keys: bool  # False: the agent's own keys are passed on, and any path is served
    # With the agent's own keys: the endpoint for the requests that have a certain header.
    by_header: Mapping[str, Endpoint] = field(default_factory=dict)

    def endpoint(
        self, method: str, path: str, parsed: ParsedRequest, headers: Mapping[str, str]
    ) -> Endpoint:
        """The endpoint for a request. Raises NotServed if it must not be sent with our keys."""
        if not self.adds_keys:
            for header, endpoint in self.by_header.items():
                if header in headers:
                    return endpoint
            return self.endpoints[0]
        is_call = method == "POST" and path in CALLS
        if not is_call and not _FREE_REQUESTS.fullmatch(f"{method} {path}"):
            raise NotServed(f"{method} {path} is not served")
        candidates = self.endpoints
        if method != "GET":
            candidates = [endpoint for endpoint in candidates if _serves(endpoint.model, path)]
        if not candidates:
            main = self.endpoints[0].model
            raise NotServed(f"{method} {path} is not served, since the arm's api is {main.api}")
        named = (endpoint for endpoint in candidates if endpoint.model.id == parsed.model)
        return next(named, candidates[0])

    def request(
        self,
        endpoint: Endpoint,
        method: str,
        raw_path: str,
        headers: Mapping[str, str],
        body: bytes,
    ) -> httpx2.Request:
        """The agent's request, addressed to `endpoint` and with its credentials."""
        model = endpoint.model
        path = raw_path if model.api == "anthropic" else raw_path.removeprefix("/v1")
        url = httpx2.URL(f"{model.base_url}{path}")
        if model.table.query:
            url = url.copy_merge_params(model.table.query)
        sent_headers = self._headers(endpoint, raw_path, headers)
        return httpx2.Request(method, url, headers=sent_headers, content=body)

    def _headers(
        self, endpoint: Endpoint, raw_path: str, received: Mapping[str, str]
    ) -> httpx2.Headers:
        dropped = NOT_PASSED_ON.union(CREDENTIALS) if self.adds_keys else NOT_PASSED_ON
        headers = httpx2.Headers({"accept-encoding": "identity"})
        headers.update(
            [
                (name.encode(), value.encode(errors="surrogateescape"))
                for name, value in received.items()
                if name.lower() not in dropped
            ]
        )
        if key := endpoint.credentials.key:
            if raw_path.startswith("/v1/messages") or endpoint.model.api == "anthropic":
                headers.update({"x-api-key": key})
            else:
                headers.update({"authorization": f"Bearer {key}"})
        for name, value in endpoint.credentials.headers.items():
            if name.lower() == "anthropic-beta" and name in headers:
                headers[name] = f"{headers[name]},{value}"  # the agent's features, and the arm's
            else:
                headers[name] = value
        return headers


def _serves(model: Model, path: str) -> bool:
    """Whether a model's endpoint speaks the API of `path`."""
    if model.provider.name == "simulated":
        return True
    return path.startswith("/v1/messages") == (model.api == "anthropic")


def priced_as(model: Model, parsed: ParsedRequest) -> Model:
    """The model that this call asks for. The arm's price for tokens applies to no other model."""
    model = replace(model, body=parsed.settings)
    if parsed.model in (None, model.id):
        return model
    table = model.table if model.per_hour_usd else model.table.model_copy(update={"price": None})
    return replace(model, id=parsed.model, table=table)
