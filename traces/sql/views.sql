-- The public interface of the database. Columns may be added, and never change their meaning.
-- A change here reaches existing databases with the next migration.

CREATE OR REPLACE VIEW _store.arms AS
SELECT run_id, arm, coalesce(bool_or(simulated), false) AS simulated
FROM _store.spans
GROUP BY run_id, arm;

-- The trials that do not count, whatever their outcome. A run's latest start lists those whose task
-- has changed.
CREATE OR REPLACE VIEW _store.set_aside AS
WITH starts AS (
    SELECT run_id, arg_max(attributes, start_ns) ->> '$."threeclocks.run.superseded"' AS superseded
    FROM _store.spans
    WHERE operation = 'run'
    GROUP BY run_id
), reasons AS (
    SELECT
        run_id, unnest(try_cast(try_cast(superseded AS JSON) AS VARCHAR[])) AS trial_id,
        'task changed' AS why
    FROM starts
    UNION ALL
    SELECT run_id, trial_id, 'drift check' FROM _store.spans WHERE drift_check
    UNION ALL
    SELECT run_id, judged_later, 'judged later' FROM _store.spans WHERE judged_later IS NOT NULL
)
SELECT run_id, trial_id, max(why) AS why FROM reasons WHERE trial_id IS NOT NULL GROUP BY ALL;

CREATE OR REPLACE VIEW spans AS
SELECT
    trace_id, span_id, parent_span_id, name, start_ns, end_ns,
    json_merge_patch(attributes, coalesce(content, '{}')) AS attributes,
    s.run_id, trial_id, s.arm, operation,
    (end_ns - start_ns) / 1e9 AS seconds,
    a.simulated
FROM _store.spans s
LEFT JOIN _store.arms a ON a.run_id = s.run_id AND a.arm IS NOT DISTINCT FROM s.arm;

CREATE OR REPLACE VIEW calls AS
SELECT
    run_id, trial_id, arm, agent, attempt,
    try_cast(attributes ->> '$."threeclocks.seq"' AS INTEGER) AS seq,
    model,
    coalesce(ok, false) AS ok,
    ttft_s, first_output_s, generation_s, output_tokens_per_s,
    input_tokens - coalesce(cache_read_tokens, 0) - coalesce(cache_write_tokens, 0)
        AS uncached_input_tokens,
    cache_read_tokens, cache_write_tokens, output_tokens, reasoning_tokens, input_tokens, cost_usd,
    coalesce(cost_is_partial, false) OR (cost_usd IS NULL AND hourly IS NOT true) AS unpriced,
    coalesce(hourly, false) AS hourly,
    (end_ns - start_ns) / 1e9 AS seconds,
    connect_s, server_queue_s, server_prefill_s, server_decode_s,
    try_cast(attributes ->> '$."threeclocks.server.ttft_s"' AS DOUBLE) AS server_ttft_s,
    coalesce(wait_holds_decoding, false) AS wait_holds_decoding,
    coalesce(burst, false) AS burst,
    attributes ->> '$."gen_ai.provider.name"' AS provider,
    response_model,
    attributes ->> '$."threeclocks.request_id"' AS request_id,
    attributes ->> '$."threeclocks.stop_reason"' AS stop_reason,
    attributes ->> '$."threeclocks.service_tier"' AS service_tier,
    attributes ->> '$."threeclocks.speed"' AS speed,
    try_cast(attributes ->> '$."http.response.status_code"' AS INTEGER) AS http_status,
    error_type,
    make_timestamp(start_ns // 1000) AS started_at,
    span_id,
    coalesce(simulated, false) AS simulated,
    ending,
    try_cast(try_cast(unknown_usage AS JSON) AS VARCHAR[]) AS unknown_usage,
    coalesce(unknown_error, false) AS unknown_error,
    try_cast(attributes ->> '$."threeclocks.estimated_usd"' AS DOUBLE) AS estimated_usd,
    coalesce(copied, false) AS copied,
    try_cast(attributes ->> '$."threeclocks.estimated_wait_s"' AS DOUBLE) AS estimated_wait_s
FROM _store.spans
WHERE operation = 'chat';

-- A probe's calls. One that is paid by the hour costs its share of the hardware.
CREATE OR REPLACE VIEW probe_calls AS
SELECT
    c.run_id, c.arm,
    s.attributes ->> '$."threeclocks.probe.input"' AS input,
    s.concurrency, c.model, c.response_model, c.ok, c.error_type,
    nullif(concat_ws(': ', h.reason, h.content ->> '$."threeclocks.error_message"'), '') AS error,
    c.ttft_s, c.first_output_s, c.output_tokens_per_s,
    if(c.ok, try_cast(s.attributes ->> '$."threeclocks.probe.peak_tokens_per_s"' AS DOUBLE), NULL)
        AS peak_tokens_per_s,
    if(c.ok, from_json(s.attributes ->> '$."threeclocks.probe.curve"', '[["DOUBLE"]]'), NULL)
        AS curve,
    if(c.ok, from_json(s.attributes ->> '$."threeclocks.probe.gaps"', '[["DOUBLE"]]'), NULL)
        AS gaps,
    c.burst, c.wait_holds_decoding, c.input_tokens, c.cache_read_tokens, c.output_tokens,
    if(c.hourly, s.hardware_usd, c.cost_usd) AS cost_usd,
    c.unpriced,
    coalesce(w.held_s, 0) AS held_s,
    s.loop_lag_s, s.host_busy_share,
    coalesce(try_cast(s.attributes ->> '$."threeclocks.probe.sent_ns"' AS BIGINT), h.start_ns)
        AS sent_ns,
    h.end_ns, c.started_at, c.span_id, c.simulated
FROM _store.spans s
JOIN _store.spans h ON h.run_id = s.run_id AND h.parent_span_id = s.span_id AND h.operation = 'chat'
JOIN calls c ON c.run_id = h.run_id AND c.span_id = h.span_id
LEFT JOIN (
    SELECT trace_id, sum(end_ns - start_ns) / 1e9 AS held_s
    FROM _store.spans
    WHERE operation = 'held' AND trial_id IS NULL
    GROUP BY trace_id
) w ON w.trace_id = s.trace_id
WHERE s.operation = 'sample';

-- What each trial spent, whether or not it ended. A call paid by the hour is priced only once its
-- trial has said what its share of the hardware cost. Money is summed as decimals, since a sum of
-- doubles depends on the order in which threads add them. A trial of another harness may have no
-- calls and a cost of its own. If that is unknown, it counts as one unpriced call.
CREATE OR REPLACE VIEW _store.spending AS
SELECT
    run_id, trial_id, arm,
    coalesce(t.ended, false) AS ended,
    coalesce(c.calls, 0) AS calls,
    (
        coalesce(c.cost_usd, t.cost_usd::DECIMAL(38, 15), 0)
        + coalesce(t.hardware_usd::DECIMAL(38, 15), 0)
    )::DOUBLE AS priced_usd,
    coalesce(
        if(t.hardware_usd IS NULL, c.unpriced_or_hourly, c.unpriced), t.cost_is_partial::BIGINT, 0
    ) AS unpriced_calls,
    coalesce(c.copied, t.copied, false) AS copied
FROM (
    SELECT
        run_id, trial_id, arm, count(*) AS calls, sum(cost_usd::DECIMAL(38, 15)) AS cost_usd,
        count(*) FILTER (unpriced) AS unpriced,
        count(*) FILTER (unpriced OR (hourly AND trial_id IS NOT NULL)) AS unpriced_or_hourly,
        bool_or(copied) AS copied
    FROM calls
    GROUP BY ALL
) c
FULL JOIN (
    SELECT run_id, trial_id, arm, true AS ended, hardware_usd, copied, cost_usd, cost_is_partial
    FROM _store.spans
    WHERE operation = 'trial' OR (operation = 'sample' AND hardware_usd IS NOT NULL)
) t USING (run_id, trial_id, arm);

CREATE OR REPLACE VIEW trials AS
SELECT
    s.run_id, s.trial_id, task, s.arm, repeat, concurrency, outcome, reason, attempts,
    if(untimed, NULL, task_ns / 1e9) AS task_s,
    if(untimed, NULL, agent_ns / 1e9) AS agent_s,
    submit_to_output_ns / 1e9 AS submit_to_output_s,
    if(unpriced_calls > 0, nullif(priced_usd, 0), priced_usd) AS cost_usd,
    unpriced_calls,
    coalesce(outcome IN ('accepted', 'rejected', 'limit', 'failed'), true)
        AND x.why IS NULL AS counts,
    calls,
    if(untimed, NULL, task_ns) AS task_ns,
    held_ns / 1e9 AS held_s,
    person_ns / 1e9 AS person_s,
    unstreamed_calls, inferred_tools,
    try_cast(attributes ->> '$."threeclocks.queued_s"' AS DOUBLE) AS queued_s,
    try_cast(attributes ->> '$."threeclocks.teardown_s"' AS DOUBLE) AS teardown_s,
    hardware_usd,
    try_cast(attributes ->> '$."threeclocks.peak_memory_bytes"' AS BIGINT) AS peak_memory_bytes,
    loop_lag_s, host_busy_share,
    attributes ->> '$."threeclocks.node"' AS node,
    coalesce(split_block, false) AS split_block,
    try_cast(try_cast(attributes ->> '$."threeclocks.task.tags"' AS JSON) AS VARCHAR[]) AS tags,
    try_cast(s.fingerprints AS JSON) AS fingerprints,
    make_timestamp(start_ns // 1000) AS started_at,
    trace_id,
    coalesce(a.simulated, false) AS simulated,
    coalesce(s.extension, 0) AS extension,
    x.why AS set_aside,
    m.copied
FROM _store.spans s
JOIN _store.clocks k ON k.run_id = s.run_id AND k.trial_id = s.trial_id
JOIN _store.spending m ON m.run_id = s.run_id AND m.trial_id = s.trial_id AND m.ended
LEFT JOIN _store.arms a ON a.run_id = s.run_id AND a.arm = s.arm
LEFT JOIN _store.set_aside x ON x.run_id = s.run_id AND x.trial_id = s.trial_id
WHERE operation = 'trial';

CREATE OR REPLACE VIEW tool_calls AS
SELECT
    run_id, trial_id, arm, agent, attempt, tool,
    coalesce(kind, 'other') AS kind,
    command,
    (end_ns - start_ns) / 1e9 AS seconds,
    try_cast(attributes ->> '$."threeclocks.exit_code"' AS INTEGER) AS exit_code,
    error_type,
    coalesce(try_cast(attributes ->> '$."threeclocks.inferred"' AS BOOLEAN), false) AS inferred,
    attributes ->> '$."gen_ai.tool.call.id"' AS tool_call_id,
    content ->> '$."gen_ai.tool.call.arguments"' AS arguments,
    make_timestamp(start_ns // 1000) AS started_at,
    span_id,
    coalesce(a.simulated, false) AS simulated
FROM _store.spans
LEFT JOIN _store.arms a USING (run_id, arm)
WHERE operation = 'execute_tool';

CREATE OR REPLACE VIEW criteria AS
SELECT
    run_id, trial_id, arm, attempt,
    attributes ->> '$."threeclocks.criterion.name"' AS name,
    try_cast(attributes ->> '$."threeclocks.criterion.passed"' AS BOOLEAN) AS passed,
    (end_ns - start_ns) / 1e9 AS seconds,
    json_merge_patch(attributes, coalesce(content, '{}')) ->> '$."threeclocks.criterion.detail"'
        AS detail,
    try_cast(attributes ->> '$."threeclocks.exit_code"' AS INTEGER) AS exit_code,
    make_timestamp(start_ns // 1000) AS started_at,
    span_id,
    coalesce(a.simulated, false) AS simulated
FROM _store.spans
LEFT JOIN _store.arms a USING (run_id, arm)
WHERE operation = 'criterion';

CREATE OR REPLACE VIEW server_samples AS
SELECT
    run_id, arm, agent, concurrency,
    make_timestamp(end_ns // 1000) AS sampled_at,
    try_cast(attributes ->> '$."threeclocks.server.running_requests"' AS DOUBLE)
        AS running_requests,
    try_cast(attributes ->> '$."threeclocks.server.queued_requests"' AS DOUBLE) AS queued_requests,
    try_cast(attributes ->> '$."threeclocks.server.kv_cache_share"' AS DOUBLE) AS kv_cache_share,
    try_cast(attributes ->> '$."threeclocks.server.gpu_memory_bytes"' AS DOUBLE)
        AS gpu_memory_bytes,
    try_cast(attributes ->> '$."threeclocks.server.process_memory_bytes"' AS DOUBLE)
        AS process_memory_bytes,
    error_type,
    (end_ns - start_ns) / 1e9 AS seconds,
    coalesce(a.simulated, false) AS simulated
FROM _store.spans
LEFT JOIN _store.arms a USING (run_id, arm)
WHERE operation = 'server_sample';

CREATE OR REPLACE VIEW ledger AS
SELECT
    run_id, trial_id, arm, agent, attempt, phase, kind,
    duration_ns / 1e9 AS seconds,
    duration_ns,
    coalesce(a.simulated, false) AS simulated
FROM _store.ledger
LEFT JOIN _store.arms a USING (run_id, arm);

-- What "the latest run" means: the one started, resumed or ingested last, and no probe or replay.
CREATE OR REPLACE VIEW _store.latest AS
SELECT arg_max(run_id, start_ns) AS run_id
FROM _store.spans
WHERE operation = 'run'
    AND coalesce(attributes ->> '$."threeclocks.run.kind"', '') NOT IN ('probe', 'replay');

-- A resumed run has several `run` and `run_end` spans. It has ended only if an end comes last.
-- What a rejudged run has copied keeps its dates, and was paid for by the run that it came from.
CREATE OR REPLACE VIEW runs AS
WITH extent AS (
    SELECT
        run_id, coalesce(min(start_ns) FILTER (copied IS NULL), min(start_ns)) AS start_ns,
        coalesce(bool_or(simulated), false) AS simulated
    FROM _store.spans
    GROUP BY run_id
), outcomes AS (
    SELECT
        run_id,
        count(*) FILTER (outcome IN ('accepted', 'rejected', 'limit', 'failed')) AS judged,
        count(*) FILTER (outcome IS NULL) AS unjudged,
        count(*) FILTER (outcome = 'accepted') AS accepted
    FROM _store.spans
    ANTI JOIN _store.set_aside USING (run_id, trial_id)
    WHERE operation = 'trial'
    GROUP BY run_id
), starts AS (
    SELECT run_id, max(start_ns) AS start_ns, arg_max(attributes, start_ns) AS attributes
    FROM _store.spans
    WHERE operation = 'run'
    GROUP BY run_id
), ends AS (
    SELECT run_id, max(end_ns) AS end_ns, arg_max(attributes, end_ns) AS attributes
    FROM _store.spans
    WHERE operation = 'run_end'
    GROUP BY run_id
), spent AS (
    SELECT
        run_id, sum(priced_usd::DECIMAL(38, 15))::DOUBLE AS priced_usd,
        sum(unpriced_calls)::BIGINT AS unpriced_calls
    FROM _store.spending
    WHERE NOT copied
    GROUP BY run_id
)
SELECT
    x.run_id,
    s.attributes ->> '$."threeclocks.run.name"' AS name,
    make_timestamp(x.start_ns // 1000) AS started_at,
    make_timestamp(e.end_ns // 1000) AS ended_at,
    e.attributes ->> '$."threeclocks.run.status"' AS status,
    e.attributes ->> '$."threeclocks.reason"' AS reason,
    try_cast(s.attributes ->> '$."threeclocks.run.planned_trials"' AS BIGINT) AS planned_trials,
    coalesce(judged + unjudged, 0) AS trials,
    if(unjudged > 0 OR (coalesce(judged, 0) = 0
        AND (s.attributes ->> '$."threeclocks.run.kind"') IN ('record', 'ingest', 'logs')),
        NULL, coalesce(accepted, 0)) AS accepted,
    if(unpriced_calls > 0, nullif(priced_usd, 0), coalesce(priced_usd, 0)) AS cost_usd,
    coalesce(unpriced_calls, 0) AS unpriced_calls,
    try_cast(s.attributes ->> '$."threeclocks.run.content"' AS BOOLEAN) AS keeps_content,
    try_cast(s.attributes ->> '$."threeclocks.run.conditions"' AS JSON) AS conditions,
    coalesce(s.attributes ->> '$."threeclocks.run.kind"', 'experiment') AS kind,
    simulated
FROM extent x
LEFT JOIN outcomes o ON o.run_id = x.run_id
LEFT JOIN starts s ON s.run_id = x.run_id
LEFT JOIN ends e ON e.run_id = x.run_id AND e.end_ns >= coalesce(s.start_ns, 0)
LEFT JOIN spent m ON m.run_id = x.run_id;
