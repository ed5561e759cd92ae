"""The one place that chooses between our agent and an external one."""

from threeclocks.runner.builtin_agent import BuiltinAgent
from threeclocks.runner.schedule import TrialSpec
from threeclocks.runner.trial.agent import TrialAgent, TrialSandbox
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.runner.worker.context import RunContext


def new_agent(
    context: RunContext, spec: TrialSpec, limits: TrialLimits, trial_sandbox: TrialSandbox
) -> TrialAgent:
    """The agent of one trial."""
    experiment, task = context.experiment, context.tasks[spec.task.name]
    endpoints = context.arms[spec.arm.name].endpoints
    if spec.arm.external_agent is None:
        return BuiltinAgent(
            spec, experiment, endpoints, limits, trial_sandbox, task.judge, context.new_sender
        )
    from threeclocks.runner.external.agent import ExternalAgent  # `arm_image` has loaded it

    server_start_s = task.images[spec.arm.name].server_start_s
    return ExternalAgent(
        spec, experiment, endpoints, limits, trial_sandbox, server_start_s, context.secrets
    )
