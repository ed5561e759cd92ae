"""A run on its way out, and back in."""

import csv
import json
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import grpc
import pytest
import trustme
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as rpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.cli.test_reading import HOSTILE
from tests.store.collector import collector
from tests.store.recording import call, record_experiment, record_session, recording
from threeclocks import BadInput, export, get_report, get_trial, ingest, query, run_experiment
from threeclocks.store.export import sender
from threeclocks.store.export.address import address_of
from threeclocks.store.queries.user_sql import VIEWS

pytestmark = pytest.mark.slow

PRIVATE = "zq-private"
QUICK = {
    "tasks": "document/tag:smoke",
    "repeats": 1,
    "sandbox": "local",
    "arms": {"a": {"model": "simulated/quick", "simulate": {"ttft": 0.05, "tokens_per_s": 5000}}},
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("out") / "traces" / "t.duckdb"
    record_experiment(db, "large", simulated=True)
    record_session(db, "day")
    with recording(db, "small", at_s=9000) as run:
        secrets = {"source": {"options": PRIVATE}, "command": f"threeclocks record -- a {PRIVATE}"}
        run.start([HOSTILE], identity={}, **secrets)
        failed = call(ok=False, ERROR_MESSAGE=PRIVATE)
        run.trial(
            HOSTILE,
            HOSTILE,
            1,
            "rejected",
            text=PRIVATE,
            REASON=PRIVATE,
            calls=[failed, call(STOP_REASON="stop")],
        )
        with run.span(None, "trial", TASK="b", ARM=HOSTILE, OUTCOME="error") as trial:
            run.leaf(trial, "execute_tool bash", 1, TOOL_COMMAND=PRIVATE, ERROR_TYPE="cancelled")
            run.leaf(trial, "criterion scope", DETAIL=PRIVATE)
        run.end()
    return db


def span_ids(db, run):
    return sorted(
        span_id
        for (span_id,) in query("SELECT span_id FROM spans WHERE run_id = ?", [run], db=db).rows
    )


def ids_of(spans):
    return sorted(span.span_id.hex() for span in spans)


@pytest.mark.parametrize("suffix", ["jsonl", "json", "pb"])
def test_pooled_runs_come_back_whole_and_once(db, tmp_path, suffix):
    theirs, runs = tmp_path / "traces" / "t.duckdb", ["large", "day", "small"]
    files = [tmp_path / f"{run}.{suffix}" for run in runs]
    for run, file in zip(runs, files, strict=True):
        assert export(run, output=file, content=True, db=db).spans == len(span_ids(db, run))
    assert ingest(files, db=theirs).warnings == ()
    assert ingest(files, db=theirs).spans == ingest(files, db=db).spans == 0
    for run in runs:
        report = get_report(run, db=theirs)
        assert report.to_dict() == get_report(run, db=db).to_dict()
        trial = report.look_at.trial_id
        assert get_trial(trial, db=theirs) == get_trial(trial, db=db)
    if suffix == "json":
        assert len(json.loads(files[0].read_text())["resourceSpans"]) == 2
    with pytest.raises(BadInput, match="was ingested"):
        run_experiment(resume="small", db=theirs)


def test_a_run_without_its_content_has_the_same_figures(db, tmp_path):
    export("large", output=tmp_path / "out.jsonl", db=db)
    ingest(tmp_path / "out.jsonl", db=tmp_path / "traces" / "t.duckdb")
    there, here = (get_report("large", db=path) for path in (tmp_path / "traces" / "t.duckdb", db))
    assert (there.arms, there.comparisons, there.answer) == (
        here.arms,
        here.comparisons,
        here.answer,
    )
    assert not get_trial(there.look_at.trial_id, db=tmp_path / "traces" / "t.duckdb").keeps_content


def test_an_export_that_was_cut_short_is_an_incomplete_run_until_the_rest_comes(db, tmp_path):
    file, theirs = tmp_path / "out.pb", tmp_path / "traces" / "t.duckdb"
    export("large", output=file, db=db)
    (tmp_path / "torn.pb").write_bytes(file.read_bytes()[:50_000])
    done = ingest(tmp_path / "torn.pb", db=theirs)
    assert (done.runs[0].status, done.counts) == ("incomplete", {"damaged": 1})
    sql = "SELECT trial_id, phase, duration_ns FROM ledger WHERE run_id = 'large'"
    assert set() < set(query(sql, db=theirs).rows) < set(query(sql, db=db).rows)
    ingest(file, db=theirs)
    assert get_report(db=theirs).arms == get_report("large", db=db).arms


def test_a_trial_that_lost_a_span_on_the_way_is_unfinished_and_not_cheap(db, tmp_path):
    file, theirs = tmp_path / "out.json", tmp_path / "traces" / "t.duckdb"
    export("large", output=file, db=db)
    document = json.loads(file.read_text())
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans.remove(next(span for span in spans if span["name"].startswith("chat")))
    (tmp_path / "lossy.json").write_text(json.dumps(document))
    done = ingest(tmp_path / "lossy.json", db=theirs)
    assert (done.runs[0].status, done.counts) == ("incomplete", {"partial": 2})
    sql = "SELECT trial_id, task_s, cost_usd FROM trials WHERE run_id = 'large'"
    there, here = (set(query(sql, db=path).rows) for path in (theirs, db))
    assert there < here and len(there) == len(here) - 1
    ingest(file, db=theirs)
    report = get_report(db=theirs)
    assert (report.status, report.arms) == ("complete", get_report("large", db=db).arms)


def test_of_two_exports_of_a_run_the_one_with_content_counts(tmp_path):
    ours, theirs = (tmp_path / name / "t.duckdb" for name in ("ours", "theirs"))
    trial = run_experiment(QUICK, db=ours).look_at.trial_id
    export(output=tmp_path / "bare.pb", db=ours)
    export(output=tmp_path / "full.pb", content=True, db=ours)
    ingest([tmp_path / "bare.pb", tmp_path / "full.pb"], db=theirs)
    assert get_trial(trial, db=theirs) == get_trial(trial, db=ours)


def test_a_file_that_is_written_over_becomes_owner_only(db, tmp_path):
    (file := tmp_path / "out.jsonl").touch()
    file.chmod(0o644)
    export(output=file, content=True, db=db)
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_collector_gets_no_password_from_netrc(db, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password made-up")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20theirs")
    with collector() as got:
        export(otlp=got.url, db=db)
    assert [headers["authorization"] for _, headers, _ in got.requests] == ["Bearer theirs"]


@pytest.mark.parametrize(
    ("sound", "altered"), [('"doubleValue":0.01', '"doubleValue":1e300'), ('\\"name\\"', '\\"x\\"')]
)
def test_an_export_that_was_altered_is_refused_whole(db, tmp_path, sound, altered):
    file, theirs = tmp_path / "out.jsonl", tmp_path / "traces" / "t.duckdb"
    export("small", output=file, content=True, db=db)
    file.write_text(file.read_text().replace(sound, altered))
    with pytest.raises(BadInput, match=r"out\.jsonl: the spans of run small are not as"):
        ingest(file, db=theirs)
    assert query("FROM spans", db=theirs).rows == ()


@pytest.mark.parametrize("format", ["otlp", "protobuf", "csv", "parquet"])
@pytest.mark.parametrize("content", [False, True])
def test_prompts_and_outputs_leave_only_when_asked_for(db, tmp_path, cli, format, content):
    out = tmp_path / "out"
    options = ["--content"] if content else []
    cli("export", "--format", format, "--output", out, *options, "--db", db)
    files = sorted(out.iterdir()) if out.is_dir() else [out]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    if format == "parquet":
        text = str([duckdb.read_parquet(str(file)).fetchall() for file in files])
    else:
        text = str([file.read_bytes() for file in files])
    assert (PRIVATE in text) == content


def test_tables_are_the_views_of_that_run_and_text_stays_text(db, tmp_path):
    done = export("small", output=tmp_path / "it's", format="parquet", content=True, db=db)
    for view, file in zip(VIEWS, done.to, strict=True):
        stored = query(f"FROM {view} WHERE run_id = 'small'", db=db)
        written = duckdb.read_parquet(file)
        assert tuple(written.columns) == stored.columns
        assert sorted(map(str, written.fetchall())) == sorted(map(str, stored.rows)), view
    export("small", output=tmp_path, format="csv", db=db)
    with open(tmp_path / "trials.csv", newline="") as file:
        arms = [row["arm"] for row in csv.DictReader(file)]
    assert len(arms) == 2 and arms[0].startswith("'=1+1") and "\x1b" not in arms[0]


def test_a_collector_gets_kinds_statuses_and_the_usual_settings(db, cli, monkeypatch):
    with collector() as got:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{got.url}/base")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=made%20up")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        assert "with no prompts or outputs" in cli("export", "--db", db).err
    ((path, headers, body),) = got.requests
    assert (path, headers["x-key"], headers["content-encoding"]) == (
        "/base/v1/traces",
        "made up",
        "gzip",
    )
    assert ids_of(got.spans) == span_ids(db, "small") and PRIVATE.encode() not in body
    assert {span.name for span in got.spans if span.kind == Span.SPAN_KIND_CLIENT} == {"chat m"}
    errors = [span for span in got.spans if span.status.code == Status.STATUS_CODE_ERROR]
    assert [(span.name, span.status.message) for span in errors] == [
        ("chat m", "overloaded"),
        ("trial", "error"),
    ]
    keys = {attribute.key for span in got.spans for attribute in span.attributes}
    assert {"gen_ai.operation.name", "gen_ai.response.finish_reasons"} <= keys


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_json_over_tls_goes_to_the_traces_endpoint_as_it_is(db, tmp_path, monkeypatch, compression):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with collector(tls=tls) as got:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{got.url}/mine")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
        with pytest.raises(BadInput, match="OTEL_EXPORTER_OTLP_CERTIFICATE"):
            export(db=db)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "30")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(tmp_path / "ca.pem"))
        export(db=db)
    ((path, headers, body),) = got.requests
    assert (path, headers["content-type"]) == ("/mine", "application/json")
    spans = json.loads(body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    assert sorted(span["spanId"] for span in spans) == span_ids(db, "small")


def test_grpc_is_spoken_when_it_is_asked_for(db, monkeypatch):
    spans = []

    class Service(rpc.TraceServiceServicer):
        def Export(self, request, context):
            spans.extend(request.resource_spans[0].scope_spans[0].spans)
            return service.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    rpc.add_TraceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    try:
        export("large", otlp=f"http://127.0.0.1:{port}", db=db)
    finally:
        server.stop(None).wait()
    assert ids_of(spans) == span_ids(db, "large")


PARTLY = service.ExportTraceServiceResponse(partial_success={"rejected_spans": 3})


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((401, b""), "HTTP 401. Put its key in OTEL_EXPORTER_OTLP_HEADERS"),
        ((302, b""), "HTTP 302"),
        ((200, b"<html>"), "a web page"),
        ((200, PARTLY.SerializeToString()), "rejected 3"),
    ],
)
def test_what_a_collector_did_not_take_is_no_success(db, cli, answer, words):
    with collector(lambda: answer) as got:
        error = cli("export", "--otlp", f"{got.url}?key=hush", "--db", db, status=2).err
    assert f"{got.url}/v1/traces: " in error and words in error and "hush" not in error


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ([], "Say where the run goes"),
        (["--otlp"], "set OTEL_EXPORTER_OTLP_ENDPOINT"),
        (["--otlp", "localhost:4318"], "like http://localhost:4318"),
        (["--otlp", "http://me:hush@127.0.0.1"], "OTEL_EXPORTER_OTLP_HEADERS"),
        (["--otlp", "http://127.0.0.1", "--output", "x"], "Leave out --output"),
        (["--format", "csv"], "--format csv --output FOLDER"),
        (["--output", "x.parquet"], "--format parquet --output FOLDER"),
        (["--output", "."], "this is a folder"),
        (["--output", "x.duckdb"], "would overwrite a database"),
        (["--output", "nowhere/x.jsonl"], "cannot be written"),
        (["smell", "--output", "x"], "Did you mean 'small'?"),
    ],
)
def test_bad_input_names_the_fix(db, cli, tmp_path, monkeypatch, words, hint):
    monkeypatch.chdir(tmp_path)
    assert hint in cli("export", *words, "--db", db, status=2).err
    assert not list(tmp_path.iterdir())


def test_a_run_sends_each_span_once_though_the_collector_stumbles(tmp_path, caplog):
    db, answers = tmp_path / "traces" / "t.duckdb", iter([503])
    with collector(lambda: (next(answers, 200), b"")) as got:
        report = run_experiment(QUICK, otlp=got.url, db=db)
    assert ids_of(got.spans) == span_ids(db, report.run)
    assert b"gen_ai.output.messages" not in b"".join(got.bodies) and not caplog.text


def test_spans_arrive_while_the_run_goes_on(tmp_path):
    deliveries = []
    with (
        collector() as got,
        recording(tmp_path / "traces" / "t.duckdb") as run,
        sender.sending(run.journal, address_of(got.url), content=True, ended=deliveries.append),
    ):
        run.trial(text=PRIVATE)
        run.journal.flush()
        deadline = time.monotonic() + 30
        while not got.requests and time.monotonic() < deadline:
            time.sleep(0.05)
        assert "trial" in {span.name for span in got.spans} and PRIVATE.encode() in got.bodies[0]
        run.end()
    assert deliveries[0].arrived == deliveries[0].spans == len(got.spans) == 11


@pytest.mark.parametrize("trouble", ["hangs", "is down"])
def test_a_bad_collector_holds_nothing_up_and_loses_nothing(tmp_path, caplog, monkeypatch, trouble):
    monkeypatch.setattr(sender, "PATIENCE_S", 0.5)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")
    db, threads = tmp_path / "traces" / "t.duckdb", threading.active_count()
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if trouble == "hangs":
            listener.listen()
        url, began = f"http://127.0.0.1:{listener.getsockname()[1]}", time.monotonic()
        report = run_experiment(QUICK, otlp=url, db=db)
    assert time.monotonic() - began < 120 and threading.active_count() == threads
    assert (report.status, report.accepted) == ("complete", report.trials)
    spans = len(span_ids(db, report.run))
    assert f"{spans} of {spans} spans did not reach {url}" in " ".join(caplog.text.split())
    assert f"threeclocks export {report.run} --otlp {url} --db {db}" in caplog.text


def test_a_mistake_in_the_settings_shows_before_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuff")
    with pytest.raises(BadInput, match=r"OTEL_EXPORTER_OTLP_PROTOCOL.*'http/protobuf'"):
        run_experiment(QUICK, otlp="http://127.0.0.1:1", db=tmp_path / "t.duckdb")
    assert not list(tmp_path.iterdir())
