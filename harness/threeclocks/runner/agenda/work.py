"""The trials that a start of a run has to do, given its design and the trials that it has."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from threeclocks.errors import BadInput
from threeclocks.results.plans import Plan
from threeclocks.results.progress import KeptWork, StoredVerdict
from threeclocks.runner.agenda.design import RunDesign
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.agenda.stopping import Stopping, split_at
from threeclocks.runner.schedule import Round, TrialBlock, TrialSpec, only, schedule, trials_of
from threeclocks.spans.conditions import arm_key, task_key
from threeclocks.spec.experiment import Experiment
from threeclocks.text import count, listed


@dataclass(frozen=True)
class Agenda:
    """The rounds that are still to run, and what the run has done already."""

    design: RunDesign
    rounds: Sequence[Round]  # a trial in them that is done already is a check of the drift
    resumed: ResumeState
    superseded: Sequence[StoredVerdict]
    kept: Sequence[KeptWork] = ()  # for the judge. Those trials are in no round.

    def without_kept(self, kept: Sequence[KeptWork]) -> "Agenda":
        """The agenda with the trials that only lack the judge's verdict moved to `kept`."""
        to_run = {(spec.block, spec.arm.name) for spec in self.new_trials}
        waiting = {
            (_block(work), work.arm): work
            for work in kept
            if (_block(work), work.arm) in to_run
            and work.task_fingerprint == self.design.task_fingerprint(work.task)
        }
        rounds = only(self.rounds, lambda spec: (spec.block, spec.arm.name) not in waiting)
        return replace(self, rounds=rounds, kept=list(waiting.values()))

    @property
    def new_trials(self) -> list[TrialSpec]:
        """The trials that will count for their arm: all but the checks of the drift."""
        return [spec for spec in trials_of(self.rounds) if not self.resumed.is_done(spec)]

    def without_decided(self, stopping: Stopping) -> "Agenda":
        """The agenda after the looks for which the run has all the trials already."""
        agenda = self
        for look in stopping.looks:
            before, after = split_at(agenda.rounds, look)
            if not after or not all(map(self.resumed.is_done, trials_of(before))):
                break
            stopping.look(look, self.resumed)
            agenda = replace(agenda, rounds=[*before, *stopping.still_to_run(after)])
        return agenda if agenda.new_trials else replace(agenda, rounds=[])

    def as_plan(self, plan: Plan, run_id: str | None) -> Plan:
        """The experiment's `plan`, for these trials alone. `run_id` is that of a stored run."""
        by_arm: dict[str, Counter[str]] = {arm.arm: Counter() for arm in plan.arms}
        for spec in trials_of(self.rounds):
            by_arm[spec.arm.name][spec.task.name] += 1
        return replace(
            plan,
            trials=len(trials_of(self.rounds)),
            until_decided=bool(self.design.looks),
            looks=self.design.looks,
            run=run_id,
            extension=self.design.extension,
            stored_trials=self.resumed.trials_done,
            trials_by_arm={arm: dict(by_task) for arm, by_task in by_arm.items()},
            changes=tuple(self._changes()) if run_id else (),
        )

    def _changes(self) -> Iterator[str]:
        design, earlier = self.design, self.design.earlier
        if self.kept:
            yield f"It gives the judge the kept work of {count(len(self.kept), 'trial')}."
        if new_tasks := [task for task in design.tasks if task not in earlier.tasks]:
            yield f"It adds {count(len(new_tasks), 'task')}: {listed(new_tasks)}."
        if earlier.repeats and design.identity["repeats"] > earlier.repeats:
            yield f"It raises the repeats from {earlier.repeats} to {design.identity['repeats']}."
        if new_arms := [arm for arm in design.arms if arm not in earlier.arm_names]:
            sentence = f"It adds {listed(new_arms)}, not interleaved with the stored trials."
            if not design.drift_trials:
                sentence += f" `--drift N` repeats N trials of {design.base} to check for drift."
            yield sentence
        if checks := len(trials_of(self.rounds)) - len(self.new_trials):
            yield f"It repeats {count(checks, 'trial')} of {design.base}, to check for drift."
        yield from self._about_changed_tasks()
        left_out = [arm for arm in design.arms if arm_key(arm) in design.left_out]
        left_out += [task for task in design.tasks if task_key(task) in design.left_out]
        if left_out:
            yield f"These are not in the experiment now, so get no new trials: {listed(left_out)}."

    def _about_changed_tasks(self) -> Iterator[str]:
        was, now = self.design.earlier.identity or {}, self.design.identity
        tasks = {verdict.task for verdict in self.superseded}
        if changed := sorted(task for task in tasks if was[task_key(task)] != now[task_key(task)]):
            trials = sum(verdict.task in changed for verdict in self.superseded)
            yield (
                f"It sets aside {count(trials, 'trial')}, since their task has changed: "
                f"{listed(changed)}. If only its checks changed, `threeclocks rejudge` keeps them."
            )


def make_agenda(
    experiment: Experiment,
    design: RunDesign,
    verdicts: Sequence[StoredVerdict],
    resumed: ResumeState,
) -> Agenda:
    """The agenda of a run that has these `verdicts` already.

    `resumed` has what the run has spent and learnt. Which trials are done is filled in here.
    """
    superseded = [verdict for verdict in verdicts if design.supersedes(verdict)]
    valid = [verdict for verdict in verdicts if not design.supersedes(verdict)]
    counted = [verdict for verdict in valid if not verdict.checks_drift]
    done: defaultdict[TrialBlock, dict[str, bool]] = defaultdict(dict)
    for verdict in counted:
        done[_block(verdict)][verdict.arm] = verdict.accepted
    begun = {_block(verdict) for verdict in counted if verdict.extension == design.extension}
    resumed = replace(resumed, done=dict(done), begun_blocks=begun, extension=design.extension)

    rounds = schedule(experiment)
    to_repeat = _drift_blocks(rounds, design, valid)

    def is_to_run(spec: TrialSpec) -> bool:
        checks_drift = spec.arm.name == design.base and spec.block in to_repeat
        return checks_drift or not resumed.is_done(spec)

    return Agenda(design, only(rounds, is_to_run), resumed, superseded)


def _drift_blocks(
    rounds: Sequence[Round], design: RunDesign, verdicts: Sequence[StoredVerdict]
) -> set[TrialBlock]:
    """The blocks in which the base is still to run once more, as a check of the drift.

    They are the schedule's first, since those cover the most tasks.
    """
    if not design.drift_trials:
        return set()
    of_base = [verdict for verdict in verdicts if verdict.arm == design.base]
    older = {_block(verdict) for verdict in of_base if verdict.extension < design.extension}
    blocks = [
        spec.block
        for spec in trials_of(rounds)
        if spec.arm.name == design.base and spec.block in older
    ]
    if not blocks:
        raise BadInput(
            f"--drift: this needs the base, {design.base}, in the experiment, and stored trials of "
            "it on tasks that have not changed. Leave out --drift, or put them back."
        )
    repeated = {_block(verdict) for verdict in of_base if verdict.extension == design.extension}
    return set(blocks[: design.drift_trials]) - repeated


def _block(verdict: StoredVerdict | KeptWork) -> TrialBlock:
    return TrialBlock(verdict.task, verdict.repeat, verdict.concurrency)
