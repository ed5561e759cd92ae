"""What is made once for a run, and shared by its trials."""

from collections.abc import Mapping
from dataclasses import dataclass

from threeclocks.accept.judge import Judge
from threeclocks.accept.rubric.model_judge import ModelJudge
from threeclocks.models.endpoint import Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.runner.arm_setup.image import ArmImage
from threeclocks.runner.builtin_agent import NewSender
from threeclocks.runner.monitor.host import HostMonitor
from threeclocks.runner.monitor.hourly_cost import HourlyCostMeter
from threeclocks.runner.outages.detector import OutageDetector
from threeclocks.runner.run import ActiveRun
from threeclocks.runner.worker.startup_limiter import StartupLimiter
from threeclocks.spec.experiment import Experiment


@dataclass(frozen=True)
class PreparedTask:
    """A task that is ready to start."""

    images: Mapping[str, ArmImage]  # for each arm, since it may install an agent or a server
    judge: Judge
    fingerprints: Mapping[str, str]


@dataclass(frozen=True)
class PreparedArm:
    """An arm that is ready to be called."""

    endpoints: Mapping[str, Endpoint]  # for each agent
    hourly_meters: tuple[HourlyCostMeter, ...]
    fingerprints: Mapping[str, str]


@dataclass(frozen=True)
class RunContext:
    """All that a trial needs from its run."""

    run: ActiveRun
    experiment: Experiment
    tasks: Mapping[str, PreparedTask]
    arms: Mapping[str, PreparedArm]
    secrets: Secrets
    host: HostMonitor
    startup: StartupLimiter
    outages: OutageDetector | None  # None in a replay, whose errors are the recorded ones
    model_judge: ModelJudge | None  # of the tasks that have a rubric
    new_sender: NewSender | None = None  # only in a replay, which plays its recording through it
