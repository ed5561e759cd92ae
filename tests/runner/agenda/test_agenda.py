"""Which trials a run that goes on still has to do."""

from dataclasses import replace

import pytest

from tests.runner.trials import simulated
from threeclocks import BadInput
from threeclocks.results.progress import StoredVerdict
from threeclocks.runner import conditions, fingerprints
from threeclocks.runner.agenda.design import extended_design, first_design, resumed_design
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.agenda.work import make_agenda
from threeclocks.runner.schedule import trials_of
from threeclocks.spans.conditions import Conditions
from threeclocks.spec.experiment import load


class StoredRun:
    """A run of the arms a and b on one task, in which no trial really runs."""

    def __init__(self, lab):
        self.lab, self.verdicts = lab, []
        experiment, identity = self.experiment("ab")
        self.begin(experiment, first_design(experiment, identity))

    def experiment(self, arms, version="v1", effort=None, **keys):
        settings = {"effort": effort} if effort else {}
        experiment = load(self.lab.keys({name: simulated(**settings) for name in arms}, **keys))
        tasks = {task.name: {"task": version, "recipe": "r"} for task in experiment.tasks}
        self.version = version
        return experiment, fingerprints.identity(experiment, tasks)

    def extend(self, arms, *, drift=0, most=None, **keys):
        experiment, identity = self.experiment(arms, **keys)
        design = extended_design("r", experiment, self.conditions, identity, self.verdicts)
        return self.begin(experiment, replace(design, drift_trials=drift), most)

    def resume(self, arms, **keys):
        experiment, identity = self.experiment(arms, **keys)
        return self.begin(experiment, resumed_design("r", "e.toml", self.conditions, identity))

    def begin(self, experiment, design, most=None):
        """Does the first `most` trials, and returns their arms and repeats."""
        described = conditions.describe(experiment, {}, None, design.identity)
        self.conditions = Conditions.parse(design.conditions(described))
        self.agenda = make_agenda(experiment, design, self.verdicts, ResumeState())
        specs = trials_of(self.agenda.rounds)[:most]
        for spec in specs:
            checks_drift = self.agenda.resumed.is_done(spec)
            outcome = (spec.arm.name, True, design.extension, checks_drift, self.version, "r")
            self.verdicts.append(StoredVerdict(str(len(self.verdicts)), *spec.block, *outcome))
        return sorted((spec.arm.name, spec.repeat) for spec in specs)


@pytest.fixture
def run(lab):
    return StoredRun(lab)


def test_an_arm_that_is_left_out_stays_in_the_run_and_a_stopped_extension_is_resumed(run):
    assert run.extend("b", repeats=3, most=1) == [("b", 2)]
    assert run.resume("b", repeats=3) == [("b", 3)]
    assert (run.conditions.arm_names, run.conditions.extensions) == (["b", "a"], 1)
    assert run.extend("ab", repeats=3) == [("a", 2), ("a", 3)]
    assert (run.conditions.arm_names, run.conditions.extensions) == (["a", "b"], 2)


def test_a_change_to_a_task_that_is_undone_brings_its_trials_back(run):
    assert run.extend("ab", version="v2") == [("a", 1), ("b", 1)]
    assert run.extend("ab", version="v1") == []
    assert [verdict.task_fingerprint for verdict in run.agenda.superseded] == ["v2", "v2"]


def test_the_checks_of_drift_are_made_once_although_the_run_stops(run):
    run.extend("ab", repeats=3)
    first = run.extend("abc", repeats=3, drift=2, most=2)
    rest = run.resume("abc", repeats=3)
    assert sorted(first + rest) == [("a", 1), ("a", 2), ("c", 1), ("c", 2), ("c", 3)]


def test_an_arm_that_never_ran_may_be_put_right_and_costs_no_further_look(run):
    run.extend("abc", most=0)
    assert run.extend("abd") == [("d", 1)]
    assert (run.conditions.arm_names, run.conditions.extensions) == (["a", "b", "d"], 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"repeats": 2, "attempts": 2}, "began: attempts"),
        ({"repeats": 2, "limits": {"turns": 3}}, "began: limits"),
        ({"repeats": 2, "effort": "low"}, "give it a new name"),
        ({"repeats": 1}, "cannot have fewer"),
    ],
)
def test_a_change_that_would_spoil_the_comparison_is_refused(run, keys, message):
    run.extend("ab", repeats=2)
    with pytest.raises(BadInput, match=message):
        run.extend("ab", **keys)
