"""Testing a judge before it is trusted: it must accept the solution, and no bad script's work."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from threeclocks.accept.rubric.model_judge import JudgeFailed, ModelJudge, RubricOpinion
from threeclocks.authoring.spending import BudgetSpent, Spending
from threeclocks.models.endpoint import Endpoint
from threeclocks.spans import names
from threeclocks.spans.tracer import Tracer
from threeclocks.spec.task import Task


class JudgeIsWrong(Exception):
    """The judge gave a wrong verdict, or none. `output` has its reasons and its quotes."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


def bad_scripts(task: Task) -> list[Path]:
    """The scripts that make work which the task must reject."""
    return sorted(task.folder.glob("bad/*.sh"))


@dataclass
class JudgeTest:
    """The judge of `tasks check --experiment`, and the budget that all the tasks share."""

    endpoint: Endpoint
    spending: Spending
    scrub: Callable[[str], str]
    verdicts: dict[str, int] = field(default_factory=dict)  # for each task

    async def require(
        self, task: Task, work: str, what: str, *, passes: bool, repeats: int
    ) -> None:
        """Raises JudgeIsWrong unless its verdict on `what` is right every time."""
        for number in range(1, repeats + 1):
            opinion = await self._opinion(task, work, what)
            if opinion.finding.passed != passes:
                wrongly = (
                    f"rejects {what} ({opinion.finding.detail})" if passes else f"accepts {what}"
                )
                when = f" on repeat {number}, though not at first" if number > 1 else ""
                output = str(opinion.attributes[names.CRITERION_OUTPUT])
                raise JudgeIsWrong(f"the judge {wrongly}{when}", output)

    async def _opinion(self, task: Task, work: str, what: str) -> RubricOpinion:
        judge = ModelJudge(self.endpoint, self.spending, Tracer(lambda span: None))
        try:
            opinion = await judge.opinion(task, work, samples=False)
        except JudgeFailed as error:
            raise JudgeIsWrong(self.scrub(f"on {what}, {error}")) from None
        except BudgetSpent:
            budget = f"${self.spending.budget_usd:,.2f}"
            raise JudgeIsWrong(
                f"the budget of {budget} was spent before {what} was judged"
            ) from None
        self.verdicts[task.name] = self.verdicts.get(task.name, 0) + 1
        return opinion
