"""Profiles: the bundled ones, the user's own, and those that a stored probe gives."""

from pathlib import Path

from threeclocks.analysis.results import SIMULATED
from threeclocks.analysis.whatif.results import Profile
from threeclocks.api.report import get_probe
from threeclocks.errors import BadInput, nearest
from threeclocks.results.display import ResultList
from threeclocks.spec.profiles import BUNDLED, load_profiles

_PROBE = "probe"


def list_profiles(profiles: Path | str | None = None) -> list[Profile]:
    """The bundled profiles and those of the file `profiles`, which override them."""
    by_name: dict[str, Profile] = {}
    files = [BUNDLED]
    if profiles:
        files.append(Path(profiles).expanduser())
    for file in files:
        loaded = load_profiles(file)
        for name, entry in loaded.profiles.items():
            source = entry.source or loaded.source or f"from {file}"
            by_name[name.strip().lower()] = Profile(
                name, source, entry.tokens_per_s, entry.ttft, entry.price_factor, entry.time_unknown
            )
    return ResultList(by_name.values())


def find_profile(typed: str, profiles: Path | str | None, db: Path) -> Profile:
    """The profile that `--profile` names: a listed one, or probe[@RUN][:ARM]."""
    known = {entry.name.strip().lower(): entry for entry in list_profiles(profiles)}
    if profile := known.get(typed.strip().lower()):
        return profile
    head, _, arm = typed.strip().partition(":")
    word, _, run = head.partition("@")
    if word.lower() == _PROBE:
        return _of_probe(run or None, arm or None, db)
    raise BadInput(
        f"--profile: there is no profile '{typed}'. {nearest(typed, [*known, _PROBE])} "
        "`threeclocks whatif --list-profiles` lists them."
    )


def _of_probe(run: str | None, arm: str | None, db: Path) -> Profile:
    """Medians with the fewest streams, at the input nearest to an agent's usual context."""
    probe = get_probe(run, db=db)
    arms = list(dict.fromkeys(row.arm for row in probe.arms))
    if arm is None and len(arms) > 1:
        choices = " or ".join(f"{_PROBE}:{name}" for name in arms)
        raise BadInput(f"--profile: the probe {probe.run} has several arms. Write {choices}.")
    if arm is not None and arm not in arms:
        raise BadInput(f"--profile: the probe {probe.run} has no arm '{arm}'. {nearest(arm, arms)}")
    timed = [row for row in probe.arms if arm in (None, row.arm) and row.ttft_s.p50 is not None]
    if not timed:
        raise BadInput(f"--profile: no call succeeded there in the probe {probe.run}. Probe again.")
    best = min(timed, key=lambda row: (row.concurrency, row.input != "10k", row.input != "1k"))
    source = (
        f"medians of the probe {probe.run}, at an input of {best.input} and a concurrency of "
        f"{best.concurrency}"
    )
    if best.simulated:
        source += f", of a {SIMULATED}"
    return Profile(f"{_PROBE}:{best.arm}", source, best.output_tokens_per_s.p50, best.ttft_s.p50)
