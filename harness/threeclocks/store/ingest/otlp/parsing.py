"""OTLP files as they come: JSON, JSON lines or protobuf, perhaps gzipped, perhaps torn."""

import base64
import gzip
import io
import json
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from sys import intern
from typing import IO, Any, NamedTuple, TypeVar

import orjson
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from threeclocks.spans.span import Span
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.text import well_formed

_MALFORMED_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OverflowError,
    RecursionError,
)
_ERROR = (2, "STATUS_CODE_ERROR")
_BLANK = re.compile(r"\s*")
_NEXT_RECORD = re.compile(r"\n(?=[^\s\]}])")
_SHORT_HEX = re.compile(r"[0-9a-fA-F]*")
_GZIP = b"\x1f\x8b"
_READ_BYTES = 1 << 20
_LAST_NS = 2**62  # in the year 2116: sums of times must fit 64 bits too


class RawEvent(NamedTuple):
    name: str
    at_ns: int


class RawSpan(NamedTuple):
    """A span as someone else wrote it. An attribute may be a list or a dict."""

    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Mapping[str, Any]
    service: str | None = None
    error: str | None = None  # the message of an error status, which may be empty
    events: tuple[RawEvent, ...] = ()


S = TypeVar("S", RawSpan, Span)


def with_known(span: S, attributes: Mapping[str, Any]) -> S:
    """`span` with those of `attributes` that have a value."""
    merged = {**span.attributes}
    for key, value in attributes.items():
        if value is not None:
            merged[key] = value
    if isinstance(span, RawSpan):
        return span._replace(attributes=merged)
    times = span.start_ns, span.end_ns
    return Span(span.trace_id, span.span_id, span.parent_span_id, span.name, *times, merged)


@dataclass(slots=True)
class Parsed:
    """The spans of a file, and a count of each IngestIssue that reading it met."""

    spans: list[RawSpan] = field(default_factory=list)
    issues: Counter[str] = field(default_factory=Counter)


def spans_in_file(file: io.BufferedReader, issues: Counter[str]) -> Iterator[RawSpan]:
    """The spans that can be read from any bytes at all. The rest is counted in `issues`.

    JSON lines are read one at a time, and the other encodings at once.
    """
    stream: IO[bytes] | gzip.GzipFile = file
    if file.peek(2).startswith(_GZIP):
        stream = gzip.GzipFile(fileobj=file)
    lines = _lines(stream, issues)
    is_lines = False
    for line in lines:
        try:
            document = orjson.loads(line)
        except ValueError:
            document = None
        if isinstance(document, dict):
            parsed, is_lines = _spans_in(iter([document])), True
        elif is_lines and not line.rstrip().endswith((b"[", b"{")):
            parsed = _spans_in(_json(line))
        else:
            parsed = _parse_whole(b"".join([line, *lines]))
        if parsed.issues:
            issues.update(parsed.issues)
        yield from parsed.spans


def _lines(stream: IO[bytes] | gzip.GzipFile, issues: Counter[str]) -> Iterator[bytes]:
    """The lines as far as they can be read, since a gzipped file may be cut short."""
    pieces: list[bytes] = []
    try:
        while piece := stream.read1(_READ_BYTES):  # type: ignore[union-attr]
            for part in io.BytesIO(piece):
                pieces.append(part)
                if part.endswith(b"\n"):
                    yield b"".join(pieces)
                    pieces = []
    except (EOFError, zlib.error, gzip.BadGzipFile):
        if not any(pieces):  # or else the torn line is counted
            issues[IngestIssue.DAMAGED] += 1
    if any(pieces):
        yield b"".join(pieces)


def _parse_whole(data: bytes) -> Parsed:
    # Protobuf starts with a length or with the byte of a newline, and JSON may start with that.
    parsed = _spans_in(_protobuf(data)) if data[:1] <= b"\n" else Parsed()
    if not parsed.spans:
        parsed = _spans_in(_json(data))
    return parsed


def _json(data: bytes) -> Iterator[object]:
    """Each document, be it a line or the whole file. None stands for one that is damaged."""
    text, offset = data.decode(json.detect_encoding(data), "replace"), 0
    decode = json.JSONDecoder().raw_decode
    while (offset := _BLANK.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        following = _NEXT_RECORD.search(text, offset)
        end = following.start() if following else len(text)
        record, document = text[offset:end].rstrip(), None
        with suppress(ValueError, RecursionError):
            if record.startswith("[{") or record.endswith(("[", "{")):  # it has further lines
                document, end = decode(text, offset)
            elif record.startswith(("[", "{")):
                # Alone, since an error takes as long as the text before it.
                document, length = decode(record)
                end = offset + length
        offset = end
        if isinstance(document, list):
            yield from document
        else:
            yield document


def _protobuf(data: bytes) -> Iterator[object]:
    """Requests one after another, or each after its length, as the Collector writes them."""
    offset, is_framed = 0, not data.startswith(b"\n")
    while offset < len(data):
        if is_framed:
            start = offset + 4
            end = start + int.from_bytes(data[offset:start])
        else:
            start = offset
            _, end = _field(data, offset)
        message = data[start:end]
        if end > len(data):
            yield None
            message = _salvaged(message, depth=2)
        try:
            yield MessageToDict(TracesData.FromString(message))
        except (DecodeError, *_MALFORMED_ERRORS):
            yield None
        offset = end


def _field(data: bytes, offset: int) -> tuple[int, int]:
    """Where the value of the protobuf field at `offset` starts and ends.

    Down to a span, every field is a tag of one byte, a length as a varint, and the value. Anything
    else counts as torn, and gets an end beyond the data.
    """
    if data[offset] & 0x87 == 2:  # the tag is one byte, and its wire type is "length-delimited"
        length = 0
        for index, byte in enumerate(data[offset + 1 : offset + 6]):
            length |= (byte & 0x7F) << (7 * index)
            if byte < 0x80:
                start = offset + index + 2
                return start, start + length
    return len(data), len(data) + 1


def _salvaged(message: bytes, depth: int) -> bytes:
    """A torn message with its whole fields, and what is whole of the torn one."""
    offset = 0
    while offset < len(message):
        start, end = _field(message, offset)
        if end > len(message):
            rest = _salvaged(message[start:], depth - 1) if depth else b""
            if not rest:
                return message[:offset]
            return message[: offset + 1] + _varint(len(rest)) + rest
        offset = end
    return message


def _varint(number: int) -> bytes:
    """A number in protobuf's encoding: seven bits a byte, with the top bit set if more follow."""
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def _spans_in(documents: Iterator[Any]) -> Parsed:
    parsed = Parsed()
    for document in documents:
        try:
            records = list(_records(document))
        except _MALFORMED_ERRORS:
            parsed.issues[IngestIssue.DAMAGED] += 1
            continue
        for record, service in records:
            try:
                parsed.spans.append(_span(record, service))
            except _MALFORMED_ERRORS:
                parsed.issues[IngestIssue.MALFORMED] += 1
    return parsed


def _records(document: Any) -> Iterator[tuple[Any, str | None]]:
    if document == {}:  # an empty request
        return
    # Tempo answers with a `trace`, or in its older form with `batches`.
    document = document.get("trace", document)
    for resource in document["batches" if "batches" in document else "resourceSpans"]:
        resource_attributes = _attributes((resource.get("resource") or {}).get("attributes"))
        service = resource_attributes.get("service.name")
        for scope in (
            resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans") or ()
        ):
            for record in scope.get("spans") or ():
                yield record, service if isinstance(service, str) else None


def _span(record: Mapping[str, Any], service: str | None) -> RawSpan:
    start_ns, end_ns = int(record["startTimeUnixNano"]), int(record["endTimeUnixNano"])
    trace_id, span_id = _id(record["traceId"], 16), _id(record["spanId"], 8)
    if not (0 < start_ns <= end_ns < _LAST_NS and trace_id and span_id):
        raise ValueError
    parent_id = _id(record.get("parentSpanId") or "", 8)
    name, attributes = well_formed(record.get("name") or ""), _attributes(record.get("attributes"))
    error, events = None, record.get("events")
    if (status := record.get("status")) and status.get("code") in _ERROR:
        error = well_formed(status.get("message") or "")
    events = tuple(map(_event, events)) if events else ()
    return RawSpan(
        trace_id, span_id, parent_id, name, start_ns, end_ns, attributes, service, error, events
    )


def _event(event: Mapping[str, Any]) -> RawEvent:
    return RawEvent(str(event.get("name")), int(event.get("timeUnixNano") or 0))


@lru_cache(maxsize=256)  # neighbours share their trace and their parent
def _id(text: str, size: int) -> str | None:
    """An id in hex, from OTLP's hex or from the base64 of protobuf's JSON. None if it is empty."""
    if len(text) < 2 * size and _SHORT_HEX.fullmatch(text):  # Grafana drops leading zeros
        text = text.zfill(2 * size)
    raw = bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text, validate=True)
    if len(raw) not in (0, size):
        raise ValueError
    return raw.hex() if any(raw) else None


def _attributes(pairs: Any) -> dict[str, Any]:
    """OTLP's list of keys and values as a dict. One that makes no sense is left out."""
    attributes = {}
    for pair in pairs or ():
        try:
            key, typed = pair["key"], pair["value"]
            text = typed.get("stringValue")  # most are plain text, so that goes first
            if text and text.isascii() and key.isascii():
                attributes[intern(key)] = text
            elif (value := _value(typed)) is not None:
                attributes[intern(key if key.isascii() else well_formed(key))] = value
        except _MALFORMED_ERRORS:
            continue
    return attributes


def _value(value: Mapping[str, Any]) -> Any:
    if "stringValue" in value:
        return well_formed(value["stringValue"])
    if "intValue" in value:
        return number if abs(number := int(value["intValue"])) < 2**63 else None
    if "doubleValue" in value:
        return real if math.isfinite(real := float(value["doubleValue"])) else None
    if "boolValue" in value:
        return truth if isinstance(truth := value["boolValue"], bool) else None
    if "arrayValue" in value:
        return [_value(item) for item in value["arrayValue"].get("values") or ()]
    return _attributes(value["kvlistValue"].get("values")) if "kvlistValue" in value else None
