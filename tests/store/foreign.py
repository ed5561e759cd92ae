"""Other people's traces, made by OpenTelemetry's own SDK at exact times."""

import io
import json

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.store.recording import ns
from threeclocks.store.export.encoding import as_json
from threeclocks.store.ingest.otlp.parsing import Parsed, spans_in_file

EPOCH_NS = 1_790_000_000 * 10**9
OPERATION = "gen_ai.operation.name"
CALL_USD = 0.0035  # 1,000 tokens in at $2.50 a million, and 100 out at $10
GPT = {
    OPERATION: "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.output_tokens": 100,
}


def parse(data):
    parsed = Parsed()
    parsed.spans += spans_in_file(io.BufferedReader(io.BytesIO(data)), parsed.issues)
    return parsed


class Theirs:
    def __init__(self, service="helpdesk", ids=None):
        self._memory = InMemorySpanExporter()
        resource = Resource({"service.name": service})
        provider = TracerProvider(resource=resource, id_generator=ids, shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self._memory))
        self._tracer = provider.get_tracer("theirs")

    def span(self, parent, name, from_s, to_s, attributes=None, *, error=None, events=()):
        """With no `to_s` it never ends, and so is never written."""
        context = trace.set_span_in_context(parent) if parent else Context()
        span = self._tracer.start_span(
            name, context, attributes=attributes, start_time=EPOCH_NS + ns(from_s)
        )
        for event, at_s in events:
            span.add_event(event, timestamp=EPOCH_NS + ns(at_s))
        if error is not None:
            span.set_status(trace.StatusCode.ERROR, error)
        if to_s is not None:
            span.end(EPOCH_NS + ns(to_s))
        return span

    def agent(self, parent, name, from_s, to_s):
        known = {OPERATION: "invoke_agent", "gen_ai.agent.name": name}
        return self.span(parent, f"invoke_agent {name}", from_s, to_s, known)

    def call(self, parent, from_s, to_s, attributes=None, **more):
        known = {key: x for key, x in (GPT | (attributes or {})).items() if x is not None}
        return self.span(parent, "chat gpt-4o", from_s, to_s, known, **more)

    def tool(self, parent, name, from_s, to_s, **arguments):
        known = {OPERATION: "execute_tool", "gen_ai.tool.name": name}
        known["gen_ai.tool.call.arguments"] = json.dumps(arguments)
        return self.span(parent, f"execute_tool {name}", from_s, to_s, known)

    def usual(self, attributes=None):
        """10 s: two calls of 2 s and 3 s, with 4 s of tests between them."""
        agent = self.agent(None, "triage", 0, 10)
        self.call(agent, 0.5, 2.5, attributes)
        self.tool(agent, "shell", 2.5, 6.5, command="pytest -q")
        self.call(agent, 6.5, 9.5, attributes)
        return self

    @property
    def spans(self):
        """As an SDK exports them: in the order in which they ended."""
        return sorted(self._memory.get_finished_spans(), key=lambda span: span.end_time)

    def protobuf(self):
        return encode_spans(self.spans).SerializeToString()

    def document(self):
        return json.loads(as_json(encode_spans(self.spans)))

    def lines(self):
        return [as_json(encode_spans([span])) + b"\n" for span in self.spans]
