import json

import pytest

from tests.store.recording import call, record_experiment, recording
from threeclocks import BadInput, check_objectives, compare_arms, get_report, ingest, query

FINGERPRINTS = dict.fromkeys(("task", "recipe", "image", "tools", "limits", "arm"), "1")


def warned(result, words):
    return any(words in warning for warning in result.warnings)


def test_the_phases_add_up_to_the_mean_difference_and_the_report_agrees(db):
    record_experiment(db)
    comparison = compare_arms("base", "hasty", db=db)
    # Both passed tasks 1, 2, 4 and 5, which take five calls on average.
    assert comparison.task_s.diff == pytest.approx(5 * (0.8 / 7 - 0.8))
    assert comparison.phases["generation"].diff == pytest.approx(comparison.task_s.diff)
    for side in ("base", "candidate", "diff"):
        total = sum(getattr(phase, side) for phase in comparison.phases.values())
        assert total == pytest.approx(getattr(comparison.task_s, side), abs=1e-9)
    assert (
        comparison.turns.base,
        comparison.output_tokens.candidate,
        comparison.input_tokens.diff,
    ) == (5, 250, 0)
    assert [task.candidate_accepted for task in comparison.tasks] == [0, 2, 2, 0, 2, 2]
    report = get_report(db=db)
    assert comparison.on_these_tasks == report.comparisons[1].on_these_tasks
    assert [arm.unbeaten for arm in report.arms] == [False, True, False]


def test_tags_gather_their_tasks_and_missing_usage_is_no_zero(db):
    with recording(db) as run:
        run.start(["a", "b"])
        for task, tags, tests_s in (("x", ["all", "slow"], 10.25), ("y", ["all"], 4)):
            run.trial(task, "a", TAGS=json.dumps(tags))
            calls = [call(OUTPUT_TOKENS=None if task == "y" else 70)]
            run.trial(task, "b", TAGS=json.dumps(tags), tests_s=tests_s, calls=calls)
    comparison = compare_arms("a", "b", db=db)
    assert {tag.name: (tag.task_s.diff, tag.output_tokens.diff) for tag in comparison.tags} == {
        "all": (3.125, None),
        "slow": (6.25, 20),
    }
    assert (comparison.output_tokens.base, comparison.output_tokens.candidate) == (50, None)


def one_arm(db, run_id, at_s, changes=None, tasks="uvwxyz", level=1, cache="cold", host="h"):
    with recording(db, run_id, at_s=at_s) as run:
        arms = [{"name": "a", "model": "m", "settings": {"cache": cache}}]
        conditions = {"arms": arms, "concurrency": [level], "host": {"name": host}}
        run.leaf(None, "run", 0.001, CONDITIONS=json.dumps(conditions))
        for task in tasks:
            fingerprints = json.dumps(FINGERPRINTS | (changes or {}).get(task, {}))
            run.trial(task, "a", CONCURRENCY=level, FINGERPRINTS=fingerprints)
        run.end()


def test_across_runs_changed_tasks_are_left_out_and_lesser_changes_warn(db):
    one_arm(db, "old", 0)
    changes = {"u": {"task": "2"}, "v": {"recipe": "2"}, "w": {"image": "2"}, "x": {"tools": "2"}}
    one_arm(db, "new", 100, changes, tasks="uvwxy", cache="shared", host="other")
    comparison = compare_arms("old:a", "a", db=db)
    assert [task.name for task in comparison.tasks] == ["w", "y"]
    assert list(comparison.left_out) == ["u", "v", "x", "z"]
    assert (comparison.base_run, comparison.base, comparison.candidate_run) == ("old", "a", "new")
    assert "a (candidate, m) against a (base, m)" in comparison.answer
    for words in (
        "the task changed: u.",
        "only run old has trials: z.",
        "same recipe, and may differ: w.",
        "hosts differ (name)",
        "cache modes differ",
        "not interleaved",
        "same set-up",
    ):
        assert warned(comparison, words), words


def test_an_arm_is_not_credited_with_a_quicker_verdict_of_ours(db):
    for at_s, (run_id, snapshot_s) in enumerate({"old": 0.7, "new": 0.05, "newer": 0.06}.items()):
        with recording(db, run_id, at_s=100 * at_s) as run:
            run.start(["a"])
            run.trial("u", "a", snapshot_s=snapshot_s, FINGERPRINTS=json.dumps(FINGERPRINTS))
    assert "favour the candidate by 0.650 s" in compare_arms("old:a", "new:a", db=db).answer
    assert "favour the base by 0.650 s" in compare_arms("new:a", "old:a", db=db).answer
    assert "favour" not in compare_arms("new:a", "newer:a", db=db).answer


def test_nor_is_an_arm_that_a_later_release_added_to_the_run(db):
    with recording(db) as run:
        run.start(["a", "b", "c"])
        run.trial("u", "a", snapshot_s=0.7)
        run.trial("u", "b", snapshot_s=0.05)  # interleaved, so that is its own doing
        run.trial("u", "c", snapshot_s=0.05, EXTENSION=1)
        run.end()
    report = get_report(db=db)
    [sentence] = [sentence for sentence in report.answer if "favour" in sentence]
    assert sentence.startswith("The times favour c by 0.650 s an attempt")
    assert sentence in report.short_answer and sentence in compare_arms("a", "c", db=db).caveats


def test_a_gate_on_cost_says_why_it_is_unknown(db, tmp_path):
    with recording(db) as run:
        run.start(["free", "paid"])
        run.trial(arm="free", calls=[call(cost_usd=0.0)])
        run.trial(arm="paid")
    gate = compare_arms("free", "paid", require="cost_per_accepted_ratio < 2", db=db).gate
    assert gate.checks[0].why == "unknown: free cost nothing."
    results = tmp_path / "results.csv"
    results.write_text("task,arm,repeat,accepted,seconds\nt,a,1,true,5\n")
    [theirs] = ingest(results, db=db).runs
    gate = check_objectives("cost_per_accepted_usd < 9", theirs.run, db=db).gate
    assert gate.checks[0].why == "unknown: 1 trial had no cost."


def test_runs_with_nothing_in_common_say_so_and_fail_a_gate(db):
    one_arm(db, "old", 0, tasks="u")
    one_arm(db, "limits", 100, {"u": {"limits": "2"}}, tasks="u")
    one_arm(db, "load", 200, tasks="u", level=8)
    for run, words in (("limits", "no task is the same"), ("load", "concurrency 8 against 1")):
        comparison = compare_arms("old:a", f"{run}:a", require="accepted_rate_diff >= -0.9", db=db)
        assert words in comparison.answer
        assert (comparison.pairs, comparison.task_s.diff, comparison.gate.status) == (
            0,
            None,
            "failed",
        )


def test_a_sweep_is_pooled_level_by_level_or_taken_one_level_at_a_time(db):
    with recording(db) as run:
        run.start(["a", "b"], concurrency=[4, 16])
        for level, tests_s in ((4, 4), (16, 22.75)):
            run.trial(arm="a", CONCURRENCY=level)
            run.trial(arm="b", CONCURRENCY=level, tests_s=tests_s)
    pooled, one = compare_arms("a", "b", db=db), compare_arms("a", "b", concurrency=16, db=db)
    assert [(level.name, level.task_ratio.value) for level in pooled.levels] == [
        ("4", 1),
        ("16", 4),
    ]
    assert (pooled.task_ratio.value, one.task_ratio.value, one.concurrency) == (2, 4, 16)
    assert warned(pooled, "pools") and not warned(one, "pools") and warned(one, "not interleaved")
    with pytest.raises(BadInput, match="Choose from: 4, 16"):
        compare_arms("a", "b", concurrency=2, db=db)


def test_split_blocks_and_limits_warn_only_for_the_arms_that_they_touch(db):
    with recording(db) as run:
        run.start(["a", "b", "c"])
        run.trial(arm="a", outcome="limit")
        run.trial(arm="b", SPLIT_BLOCK=True)
        run.trial(arm="c", SPLIT_BLOCK=True)
        run.end()
    for result in (compare_arms("a", "b", db=db), get_report(db=db)):
        assert warned(result, "In 1 pair of trials of") and warned(result, "Limits cut 1 trial")
    assert compare_arms("b", "c", db=db).warnings == ()
    assert query("SELECT arm FROM trials WHERE NOT split_block", db=db).rows == (("a",),)


def test_a_wrong_name_gets_the_nearest_right_one(db):
    record_experiment(db, "older", ["gone", "base"], tasks=1)
    record_experiment(db, "newer", ["base", "llama3:8b"], tasks=1, at_s=100)
    assert compare_arms("new:llama3:8b", "base", db=db).base == "llama3:8b"
    for typed, hint in (
        ("bsae", "Did you mean 'base'"),
        ("llama3:7b", "Did you mean 'llama3:8b'"),
        ("gone", "Did you mean 'older:gone'"),
        ("oldr:base", "Did you mean 'older'"),
        ("llama3:8b", "earlier run"),
    ):
        with pytest.raises(BadInput, match=hint):
            compare_arms(typed, "llama3:8b", db=db)
    with pytest.raises(BadInput, match="Did you mean 'base'"):
        check_objectives("accepted_rate > 0.5", arm="bas", db=db)


def test_a_gate_on_an_unknown_figure_fails_and_an_incomplete_run_does_not_pass(db):
    with recording(db) as run:
        run.start(["a", "b", "c"], planned=99)
        for task in "uvwxyz":
            run.trial(task, "a")
            run.trial(task, "b", tests_s=1, calls=[call(cost_usd=None if task == "u" else 0.01)])
            run.trial(task, "c", outcome="rejected")
        run.end("incomplete", "the budget was spent")

    def why(gate):
        return [(check.status, check.why.split(". ")[-1]) for check in gate.checks]

    require = ["task_ratio < 0.9", "cost_per_accepted_ratio < 1.1"]
    assert why(compare_arms("a", "b", require=require, db=db).gate) == [
        ("undecided", "An incomplete run cannot pass."),
        ("failed", "unknown: 1 call had no price or only a partial one."),
    ]
    hopeless = compare_arms("a", "c", require=require, db=db).gate
    assert why(hopeless) == [("failed", "unknown: c got nothing accepted.")] * 2
    assert why(check_objectives("cost_per_accepted_usd < 99", db=db).gate) == [
        ("undecided", "An incomplete run cannot pass."),
        ("failed", "unknown: 1 call had no price or only a partial one."),
        ("failed", "unknown: nothing was accepted."),
    ]


def test_an_objective_counts_what_met_it_and_giving_up_meets_none(db):
    with recording(db) as run:
        run.start(["steady", "quitter"])
        for task in range(20):
            run.trial(f"t{task}", "steady", calls=[call(1), call(3)])
            run.trial(f"t{task}", "quitter", outcome="rejected" if task % 2 else "accepted")
        run.end()

    def checked(text):
        return [
            (check.status, check.figure.value)
            for check in check_objectives(text, db=db).gate.checks
        ]

    assert checked("task_s.p80 <= 60") == [("passed", 1), ("failed", 0.5)]
    assert checked("all_task_s.p80 <= 9") == [("failed", 0), ("passed", 1)]
    assert checked("first_output_s.p80 <= 1") == [("failed", 0.5), ("passed", 1)]
    assert checked("accepted_rate >= 0.6") == [("passed", 1), ("undecided", 0.5)]
    [strict] = check_objectives("task_s.p95 <= 60", arm="steady", db=db).gate.checks
    assert (strict.status, strict.more_tasks) == ("undecided", 56)  # 76 ÷ (76 + t²) > 95%
    assert strict.why.startswith("20 of 20 trials met it")


@pytest.mark.parametrize("passed_in", ["old", "new"])
def test_a_task_that_any_arm_of_either_run_passed_is_not_called_unsolved(db, passed_in):
    for at_s, run_id in ((0, "old"), (1000, "new")):
        with recording(db, run_id, at_s=at_s) as run:
            run.start(["a", "b"])
            for task in ("hard", "broken"):
                run.trial(task, "a", outcome="rejected")
            run.trial("hard", "b", outcome="accepted" if run_id == passed_in else "rejected")
            run.end()
    comparison = compare_arms("old:a", "new:a", db=db)
    assert warned(comparison, "No arm passed 1 task: broken.")
    assert not warned(comparison, "No arm passed 2")


def test_a_task_whose_trials_all_failed_before_any_check_is_not_called_unsolved(db):
    with recording(db) as run:
        run.start(["a"])
        run.trial("refused", "a", outcome="failed")
        run.trial("hard", "a", outcome="rejected")
    assert warned(get_report(db=db), "No arm passed 1 task: hard.")


def test_a_sub_agent_is_measured_against_our_own_agent_with_the_same_price(db):
    arms = [
        {"name": "external", "model": "m", "agent": {"name": "codex"}},
        {"name": "dearer", "model": "m", "price": {"input": 9, "output": 9}},
        {"name": "alone", "model": "m"},
        {"name": "searching", "model": "m", "search": {"model": "small"}},
    ]
    with recording(db) as run:
        run.leaf(None, "run", CONDITIONS=json.dumps({"arms": arms}))
        for arm in arms:
            run.trial("t", arm["name"])
    (delegation,) = get_report(db=db).delegations
    assert delegation.net_effect.base == "alone"


def test_of_two_simulated_twins_the_one_with_the_same_script_is_taken(db):
    careful = {"model": "m", "settings": {"simulate": {}}}
    arms = [
        {"name": "lazy", "model": "m", "settings": {"simulate": {"script": "lazy"}}},
        {"name": "alone", **careful},
        {"name": "searching", **careful, "search": {"model": "small"}},
    ]
    with recording(db) as run:
        run.leaf(None, "run", CONDITIONS=json.dumps({"arms": arms}))
        for arm in arms:
            run.trial("t", arm["name"])
    assert get_report(db=db).delegations[0].net_effect.base == "alone"


def test_unusual_calls_are_counted_for_each_arm(db):
    odd = [
        call(ENDING="output_cap"),
        call(ENDING="output_cap"),
        call(ENDING="refused"),
        call(ENDING="unknown", UNKNOWN_USAGE='["video_tokens"]'),
        call(ok=False, UNKNOWN_ERROR=True),
        call(ok=False, cost_usd=None, ERROR_TYPE="unfinished"),
    ]
    with recording(db) as run:
        run.start(["a", "b"])
        run.trial("t", "a", calls=[call(ENDING="complete")])
        run.trial("t", "b", calls=odd)
    report = get_report(db=db)
    usual, unusual = (tuple(counts.to_dict().values()) for counts in report.unusual_calls)
    assert usual == ("a", 0, 0, 0, 0, 0, 0, [])
    assert unusual == ("b", 2, 1, 1, 1, 1, 1, ["video_tokens"])
    for words in (
        "2 calls ended at the cap on output tokens (b)",
        "1 call ended in a refusal (b)",
        "1 call failed (b)",
        "does not know (b): video_tokens",
    ):
        assert warned(report, words)


def test_trials_on_an_emulated_processor_get_a_warning(db):
    with recording(db) as run:
        run.start(["a", "b"])
        for arm in "ab":
            run.trial(
                "x86", arm, FINGERPRINTS=json.dumps(FINGERPRINTS | {"emulated": "amd64 on arm64"})
            )
            run.trial("native", arm, FINGERPRINTS=json.dumps(FINGERPRINTS))
    for result in (get_report(db=db), compare_arms("a", "b", db=db)):
        assert warned(result, "Docker emulated amd64 on arm64 for 1 task, such as x86.")


def test_one_string_is_one_parameter_of_a_query(db):
    record_experiment(db)
    assert query("SELECT DISTINCT arm FROM trials WHERE arm = ?", "fast", db=db).rows == (
        ("fast",),
    )


def test_an_unfinished_run_says_so_first_and_its_next_step_is_to_resume(db):
    tasks = [f"t{number}" for number in range(10)]
    with recording(db) as run:
        run.start(["a", "b"], 20, tasks=tasks, repeats=1, identity={}, decide={"rate_loss": 0.5})
        for task in tasks[:9]:
            run.trial(task, "a", tests_s=40)
            run.trial(task, "b")
        run.end("incomplete", "the budget was spent")
    report, comparison = get_report(db=db), compare_arms("a", "b", db=db)
    for answer in (report.answer[0], comparison.answer):
        assert answer.startswith("This run is unfinished, with 18 of 20 trials done.")
    assert comparison.decision == report.comparisons[0].decision
    assert (comparison.decision.reason, comparison.decision.rate_loss) == ("missing-trials", 0.5)
    assert comparison.next_step == report.next_step
    assert report.next_step.sentence == "To finish it, run 2 more trials for about $0.0200."
    assert report.next_step.command == ("run", "--resume", "run-1")


def test_one_call_that_lost_its_usage_leaves_the_cost_decided_and_the_advice_is_priced(db):
    tasks = [f"t{number}" for number in range(5)]
    with recording(db) as run:
        run.start(["a", "b"], 20, tasks=tasks, repeats=2, identity={}, decide={"goal": "cost"})
        for task in tasks:
            for repeat in (1, 2):
                run.trial(task, "a", repeat, calls=[call(cost_usd=0.09)])
                lost = [call(cost_usd=None)] if (task, repeat) == ("t0", 1) else []
                run.trial(task, "b", repeat, calls=[call(cost_usd=0.01), *lost])
        run.end()
    report = get_report(db=db)
    ratio = report.comparisons[0].decision.ratio
    assert (ratio.verdict, ratio.value) == ("better", None) and ratio.low < 1 / 9 < ratio.high
    assert report.next_step.command == ("run", "--extend", "run-1", "--repeats", "8")
    assert (report.next_step.trials, report.next_step.cost_usd) == (60, pytest.approx(3))


@pytest.mark.parametrize(("wait_s", "unbeaten"), [(2, None), (0.5, True)])
def test_an_arm_gets_no_star_for_a_cost_that_is_only_a_lower_bound(db, wait_s, unbeaten):
    with recording(db, "run") as run:
        run.start(["priced", "partly"])
        run.trial(arm="priced", calls=[call(1, cost_usd=0.05)] * 2)
        run.trial(arm="partly", calls=[call(wait_s, cost_usd=0.01), call(wait_s, cost_usd=None)])
    assert [arm.unbeaten for arm in get_report(db=db).arms] == [True, unbeaten]


def test_an_arm_gets_no_star_for_leaving_out_the_slow_task(db):
    with recording(db) as run:
        run.trial("code/quick", "partial")
        run.trial("code/quick", "whole")
        run.trial("code/slow", "whole", tests_s=60)
    assert [arm.unbeaten for arm in get_report(db=db).arms] == [None, None]
