"""One trial, as `show` prints it: its outcome, waterfall, transcript, diff and criteria."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.analysis.trial.results import Criterion, TranscriptMessage, TrialDetail
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import (
    BlankLine,
    Block,
    Document,
    Heading,
    Paragraph,
    Phrase,
    Section,
    Tone,
    Warnings,
    Waterfall,
)
from threeclocks.report.strings import one_line
from threeclocks.report.views.common import next_command
from threeclocks.spans.names import MAIN_AGENT, Outcome
from threeclocks.text import count, printable

_MOST_LINES = 12
_MOST_DIFF_LINES = 200
_LONGEST_LINE = 400
_LONGEST_LABEL = 30
_DIFF_TONES: dict[str, Tone] = {"+": "good", "-": "bad", "@": "info"}
_QUIET_KINDS = ("tool_result", "reasoning", "system")
_CRITERION_RESULTS = {
    True: Phrase("passed", "good"),
    False: Phrase("failed", "bad"),
    None: Phrase("no result", "quiet"),
}


class _Shortener:
    """Cuts long texts down to their head and tail, and remembers whether it has cut any."""

    def __init__(self, *, full: bool) -> None:
        self.full = full
        self.has_cut = False

    def lines(self, text: str, most: int = _MOST_LINES) -> list[str]:
        if not text:
            return []
        lines = printable(text).rstrip("\n").split("\n")
        if self.full:
            return lines
        kept = lines
        if len(lines) > most + 1:
            notice = f"… {len(lines) - most:,} more lines …"
            kept = [*lines[: most // 2], notice, *lines[-most // 2 :]]
        kept = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in kept]
        if kept != lines:
            self.has_cut = True
        return kept


def trial_view(trial: TrialDetail, db: Path = DEFAULT_DB, *, full: bool = False) -> Document:
    """Long messages and outputs are shortened, unless `full` is set."""
    shortener = _Shortener(full=full)
    blocks: list[Block] = [_heading(trial), BlankLine(), _outcome(trial), Warnings(trial.warnings)]
    if trial.waterfall:
        note = "seconds; a bar shows when the trial was waiting for that step"
        blocks += [Section("Waterfall", note), _waterfall(trial)]
    if trial.transcript:
        blocks += [Section("Transcript"), *_transcript(trial.transcript, shortener)]
    if trial.diff is not None:
        blocks.append(Section("Diff", "" if trial.diff else "nothing was changed"))
        for line in shortener.lines(trial.diff, _MOST_DIFF_LINES):
            blocks.append(Paragraph(line, _DIFF_TONES.get(line[:1], "plain")))
    if trial.criteria:
        blocks.append(Section("Verdict", one_line(trial.outcome or "")))
        for criterion in trial.criteria:
            blocks += _criterion(criterion, shortener)
    if shortener.has_cut:
        why = "with nothing left out"
        blocks.append(next_command("show", trial.trial_id, "--full", db=db, why=why))
    else:
        blocks.append(next_command("report", trial.run, db=db))
    return Document(blocks, json_value=trial.to_dict)


def readable_arguments(arguments: str) -> str:
    """A tool call's JSON arguments as `name: value` lines. A lone argument needs no name."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    if not isinstance(parsed, dict):
        return arguments
    if len(parsed) == 1:
        (value,) = parsed.values()
        return str(value)
    return "\n".join(f"{name}: {value}" for name, value in parsed.items())


def _heading(trial: TrialDetail) -> Heading:
    title = [part for part in (f"trial {trial.trial_id}", trial.task, trial.arm) if part]
    subtitle = f"run {trial.run}"
    if trial.outcome:
        subtitle += f" · repeat {trial.repeat} · concurrency {trial.concurrency}"
    return Heading(title, subtitle, trial.simulated)


def _outcome(trial: TrialDetail) -> Paragraph:
    cost = units.cost(trial.cost_usd, trial.unpriced_calls, unknown="an unknown cost")
    if trial.task_s is None and not trial.outcome:
        return Paragraph(f"No verdict, at {cost} so far.")

    rest = f" after {'an unknown time' if trial.task_s is None else units.seconds(trial.task_s)}"
    if trial.attempts and trial.outcome:
        rest += f" and {count(trial.attempts, 'attempt')}"
    rest += f", at {cost}"
    if trial.reason:
        rest += f": {trial.reason.rstrip('.')}"
    rest += "."
    if trial.first_output_sum_s is not None:
        rest += (
            f" Its calls took {units.seconds(trial.first_output_sum_s)} to first output and "
            f"{units.seconds(trial.generation_sum_s)} to generate."
        )
    if trial.person_s:
        waited = units.seconds(trial.person_s)
        rest += f" Another {waited}, waiting for the person, is outside the clocks."
    if held_back_s := (trial.held_s or 0) - (trial.person_s or 0):
        rest += f" Another {units.seconds(held_back_s)}, held back, is outside the clocks."

    if trial.outcome:
        tone: Tone = "good" if trial.outcome == Outcome.ACCEPTED else "bad"
        outcome = Phrase(one_line(trial.outcome), tone, bold=True)
    else:
        outcome = Phrase("Ended with no verdict", bold=True)
    return Paragraph([outcome, Phrase(rest)])


def _waterfall(trial: TrialDetail) -> Waterfall:
    drawn_phases = {phase for step in trial.waterfall for phase, _, _ in step.segments}
    legend = {
        phase: "" if seconds is None else units.number(seconds, 3)
        for phase, seconds in trial.phases.items()
        if seconds or phase in drawn_phases
    }
    return Waterfall(trial.waterfall, legend)


def _transcript(messages: Sequence[TranscriptMessage], shortener: _Shortener) -> Iterator[Block]:
    """Each message, under a heading for each later attempt. A system prompt is shown once."""
    attempt = messages[0].attempt
    system_prompts: set[str] = set()
    for message in messages:
        if message.attempt != attempt:
            attempt = message.attempt
            yield Section(f"Attempt {attempt}")
        if message.kind == "system":
            if message.text in system_prompts:
                continue
            system_prompts.add(message.text)
        text = readable_arguments(message.text) if message.kind == "tool_call" else message.text
        tone: Tone = "quiet" if message.kind in _QUIET_KINDS else "plain"
        yield Paragraph("\n".join(shortener.lines(text)), tone, label=[_speaker(message)])


def _speaker(message: TranscriptMessage) -> Phrase:
    """The label to the left of a message."""
    by_kind = {
        "text": Phrase("model", bold=True),
        "reasoning": Phrase("thinking", "thinking"),
        "tool_call": Phrase(f"→ {message.tool}", "caution"),
        "tool_result": Phrase(f"← {message.tool}", "quiet"),
        "error": Phrase("error", "bad"),
    }
    speaker = by_kind.get(message.kind, Phrase(message.kind, "info"))
    name = speaker.text
    if message.agent not in (None, MAIN_AGENT):
        name = f"{message.agent}: {name}"
    return Phrase(f"{one_line(name)[:_LONGEST_LABEL]:<9} ", speaker.tone, speaker.bold)


def _criterion(criterion: Criterion, shortener: _Shortener) -> Iterator[Paragraph]:
    """Its result, and its output if it did not pass or all was asked for."""
    label = [
        Phrase(f"attempt {criterion.attempt or 1}  ", "quiet"),
        _CRITERION_RESULTS[criterion.passed],
        Phrase("  "),
    ]
    text = f"{criterion.name}, {units.seconds(criterion.seconds)}"
    if criterion.detail:
        text += f": {criterion.detail}"
    yield Paragraph(text, label=label)
    if criterion.output and (shortener.full or not criterion.passed):
        indent = Phrase(" " * sum(len(phrase.text) for phrase in label))
        yield Paragraph("\n".join(shortener.lines(criterion.output)), "quiet", label=[indent])
