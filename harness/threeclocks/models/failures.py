"""Why a call failed, and whether to try it again."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Kind = Literal[
    "key",  # the key was refused
    "model",  # the model is unknown, or the address is wrong
    "quota",  # the account is empty, or has used up its day or month
    "over_limit",  # one request is larger than the account's rate limit, so waiting cannot help
    "context",  # the prompt is too long
    "request",  # refused for another reason
    "throttled",
    "server",
    "connect",
    "stalled",
    "cut",
    "not_a_stream",
]

_CONTEXT = re.compile(
    r"context[_ ](length|window|size|limit)|prompt is too long|input is too long"
    r"|exceeds? the (available )?context|maximum (context|model|prompt) length|reduce the length"
    r"|input token count.*exceeds|request_too_large|`inputs` (tokens|must have less)",
    re.IGNORECASE,
)
# Not the bare word "quota": some providers use it for a limit on each minute.
_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits?|funds)|credit[_ ](balance|limit)"
    r"|(out of|all available|requires more) credits|billing_(error|hard_limit|not_active)"
    r"|billing hard limit|API usage limits?|usage_(limit_reached|not_included)"
    r"|spend(ing)?[_ ](limit|cap)|budget(_| has been )exceeded|key limit exceeded"
    r"|exceeded_current_quota|organization_on_hold|arrearage|out of funds|exhausted balance"
    r"|(balance|credits?|funds) (is |are |has been |have been )?(exhausted|depleted)",
    re.IGNORECASE,
)
_LONG_PERIOD = re.compile(r"per[-_ ]?(day|week|month)|daily|weekly|monthly|\b[RT]PD\b", re.I)
_RATE_LIMIT = re.compile(r"rate[_ ]?limit|throttling|resource_exhausted|tokens per min", re.I)
_KEY = re.compile(
    r"api[_ ]key (is )?(not valid|invalid)|(invalid|incorrect|valid)[_ ]api[_ ]key", re.I
)
_MODEL = re.compile(
    r"model_not_found|model.{0,80}(does not exist|not found)|(valid|unknown) model", re.I
)
_POLICY_CODE = re.compile(
    r"invalid_prompt|(bio|cyber)_policy|policy_?violation|content_filter|data_inspection_failed",
    re.IGNORECASE,
)
_POLICY_WORDS = re.compile(
    r"moderation|flagged|guardrail|content[_ ](filter|policy)|usage polic(y|ies)", re.IGNORECASE
)
_SERVER = re.compile(
    r"overloaded|server[_ ]?error|api_error|internal|unavailable|time[d_ ]*out|network_error", re.I
)
# An error in a stream has no status of its own. These types stand for one.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}
_MESSAGE_CHARS = 500


@dataclass(frozen=True)
class Failure:
    """A failed call, classified from its status and the provider's error."""

    kind: Kind
    summary: str  # written by us
    message: str = ""  # written by the provider, so it may quote the prompt
    retryable: bool = True
    retry_after_s: float | None = None
    status: int | None = None  # of the response, or the one that an error in a stream stands for
    unknown: bool = False  # nothing in it says what went wrong
    by_policy: bool = False  # the provider will not answer this prompt

    def __str__(self) -> str:
        return f"{self.summary}: {self.message}" if self.message else self.summary

    @property
    def is_account_error(self) -> bool:
        """Whether the key or the account is at fault. Only the user can fix that."""
        return self.kind in ("key", "quota", "over_limit")

    @property
    def is_unrelated_to_prompt(self) -> bool:
        """Whether the task's prompt cannot be the cause.

        A 403 may come from a firewall that read the prompt, and a 400 may quote the prompt.
        """
        if self.kind in ("connect", "over_limit"):
            return True
        return self.is_account_error and self.status in (401, 402, 407, 429)


def refusal(status: int, headers: Mapping[str, str], body: str) -> Failure:
    """The failure for a response whose status is not 200."""
    failure = _failure(status, body, f"HTTP {status}")
    if "x-should-retry" in headers and (failure.retryable or failure.unknown):
        failure = replace(failure, retryable=headers["x-should-retry"] == "true")
    return replace(failure, retry_after_s=_retry_after_s(headers))


def error_in_stream(error: Any) -> Failure:
    """The failure for an error event in a stream that began with status 200."""
    text, summary = json.dumps(error), "an error in the stream"
    if status := _status_in_stream(error, text):
        return _failure(status, text, summary)
    failure = _failure(500, text, summary)
    if failure.kind != "server":
        return failure
    if _POLICY_WORDS.search(text):
        return _failure(400, text, summary)
    return replace(failure, unknown="tool_use_failed" not in text)


def _status_in_stream(error: Any, text: str) -> int | None:
    fields = error if isinstance(error, dict) else {}
    # A gateway that has sent 200 already gives the real status as the error's code.
    if re.fullmatch(r"[45][0-9][0-9]", code := str(fields.get("code"))):
        return int(code)
    if _RATE_LIMIT.search(text):
        return 429
    if _SERVER.search(text):
        return 500
    return _STATUS_OF_TYPE.get(str(fields.get("type")))


def _failure(status: int, body: str, summary: str) -> Failure:
    kind = _kind(status, body)
    by_policy = kind == "request" and _is_by_policy(status, body)
    return Failure(
        kind,
        summary,
        error_message(body),
        retryable=kind in ("throttled", "server"),
        status=status,
        unknown=kind == "request" and not by_policy,
        by_policy=by_policy,
    )


def _kind(status: int, body: str) -> Kind:
    if status == 402 or _QUOTA.search(body):
        return "quota"
    if status == 413 and _RATE_LIMIT.search(body):
        return "over_limit"
    if status == 429:
        if "request too large" in body.lower():
            return "over_limit"
        return "quota" if _LONG_PERIOD.search(body) else "throttled"
    if status == 403 and _is_by_policy(status, body):
        return "request"
    if status in (401, 403, 407) or (status == 400 and _KEY.search(body)):
        return "key"
    if status == 413 or _CONTEXT.search(body):
        return "context"
    if status in (404, 405) or 300 <= status < 400 or (status < 500 and _MODEL.search(body)):
        return "model"
    if _is_by_policy(status, body):
        return "request"
    # Groq refuses a reply whose tool call is malformed; another sample may do.
    worth_retrying = status in (408, 409, 498) or status >= 500 or "tool_use_failed" in body
    return "server" if worth_retrying else "request"


def _is_by_policy(status: int, body: str) -> bool:
    """Whether a content policy refused it. In a 5xx, "moderation" may name what is down."""
    return bool(_POLICY_CODE.search(body) or (status < 500 and _POLICY_WORDS.search(body)))


def error_message(body: str) -> str:
    """The message in an error's body, on one line. A body of unknown shape is shown as JSON."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        value = re.sub(r"<[^<>]*>", " ", body[:20_000])
    while isinstance(value, list | dict) and value:
        if isinstance(value, list):
            value = value[0]
        elif not (keys := [key for key in ("message", "error", "detail") if value.get(key)]):
            break
        else:
            value = value[keys[0]]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    line = " ".join(text.split())
    if len(line) <= _MESSAGE_CHARS:
        return line
    # Cut between words, so that no part of a key escapes the scrubbing.
    return line[:_MESSAGE_CHARS].rpartition(" ")[0] + " …"


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        try:
            if math.isfinite(value := float(headers.get(name, ""))):
                return max(value * scale, 0)
        except ValueError:
            continue
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    try:
        return max(email.utils.mktime_tz(date) - time.time(), 0) if date else None
    except (ValueError, OverflowError):
        return None
