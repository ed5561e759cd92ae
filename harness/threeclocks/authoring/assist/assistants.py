"""Takes mined tasks through the writer and then the solver, with the cost shown first."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

from threeclocks.authoring.assist import solver, writer
from threeclocks.authoring.audit.change import MinedChange
from threeclocks.authoring.audit.marks import solver_attempt
from threeclocks.authoring.spending import BudgetSpent, Spending
from threeclocks.errors import BadInput
from threeclocks.models.conversation import GaveUp
from threeclocks.models.endpoint import Endpoint
from threeclocks.sandbox.protocol import Backend, FileError, SandboxBroke, SandboxDied
from threeclocks.spec.task import Task, load_task
from threeclocks.text import count


@dataclass
class Assistants:
    """The writer and the solver of one call of `tasks mine`. Either may be missing."""

    writer: Endpoint | None
    solver: Endpoint | None
    spending: Spending
    notify: Callable[[str], None]
    scrub: Callable[[str], str]
    estimated_usd: float | None = None
    warnings: list[str] = field(default_factory=list)
    warnings_by_task: dict[str, list[str]] = field(default_factory=dict)

    async def work_on(
        self, tasks: Sequence[Task], unedited: Collection[str], backend: Backend, *, dry_run: bool
    ) -> None:
        """Has the unreviewed tasks rewritten, and then tried.

        The writer replaces only the instructions of the tasks named in `unedited`.
        """
        tasks = [task for task in tasks if task.unreviewed]
        to_write = [task for task in tasks if self.writer and task.name in unedited]
        to_solve = [
            task
            for task in tasks
            if self.solver and (task in to_write or not self._was_tried(task))
        ]
        await self._show_cost(to_write, to_solve)
        if dry_run:
            return
        await self._for_each("writer", to_write, self._write)
        # An instruction that the writer left as it was may have been tried before.
        reread = [load_task(task.folder, task.name) for task in to_solve]
        untried = [task for task in reread if not self._was_tried(task)]
        await self._for_each("solver", untried, lambda task: self._solve(task, backend))

    def _was_tried(self, task: Task) -> bool:
        attempt = solver_attempt(task)
        return bool(attempt and self.solver and attempt.get("model") == self.solver.model.name)

    async def _show_cost(self, to_write: Sequence[Task], to_solve: Sequence[Task]) -> None:
        costs = []
        if self.writer:
            model, drafts = self.writer.model, []
            for task in to_write:
                change = await asyncio.to_thread(MinedChange.of_task, task)
                drafts.append(writer.first_draft_usd(model, writer.request_for(task, change)))
            costs.append(_total(drafts))
            cost = _cost_phrase(costs[-1], "for one draft each")
            self.notify(f"Writer {model.name}: {count(len(to_write), 'task')}, {cost}.")
        if self.solver:
            model = self.solver.model
            costs.append(_total([solver.attempt_usd(model)] * len(to_solve)))
            cost = _cost_phrase(costs[-1], f"at {solver.ASSUMED_CALLS} calls each")
            self.notify(f"Solver {model.name}: {count(len(to_solve), 'task')}, {cost}.")
        self.estimated_usd = _total(costs)
        if self.estimated_usd is None:
            self.notify("No budget can be kept for a model whose price is unknown.")
        else:
            self.notify(f"The budget is ${self.spending.budget_usd:,.2f} (--budget-usd).")

    async def _for_each(
        self, role: str, tasks: Sequence[Task], work: Callable[[Task], Awaitable[str]]
    ) -> None:
        for done, task in enumerate(tasks):
            left = f"with {count(len(tasks) - done, 'task')} left. The same command does the rest"
            try:
                self.notify(f"{done + 1}/{len(tasks)} {task.name}: {await work(task)}")
            except BudgetSpent:
                budget = f"${self.spending.budget_usd:,.2f}"
                self.warnings.append(f"The {role} stopped at the budget of {budget}, {left}.")
                return
            except GaveUp as error:
                reason = self.scrub(str(error)).rstrip(".")
                if error.failure.kind != "context":
                    self.warnings.append(f"The {role}'s model failed ({reason}), {left}.")
                    return
                self._warn(task, f"it is too long for the {role}: {reason}")
            except (BadInput, SandboxBroke, SandboxDied, FileError) as error:
                self._warn(task, f"the {role} could not work on it: {str(error).splitlines()[0]}")

    def _warn(self, task: Task, warning: str) -> None:
        self.warnings_by_task.setdefault(task.name, []).append(warning)

    async def _write(self, task: Task) -> str:
        assert self.writer
        change = await asyncio.to_thread(MinedChange.of_task, task)
        if problem := await writer.write_instruction(task, change, self.writer, self.spending):
            self._warn(task, problem)
        return problem or "instruction written"

    async def _solve(self, task: Task, backend: Backend) -> str:
        assert self.solver
        accepted = await solver.try_task(task, backend, self.solver, self.spending)
        return "solved" if accepted else "not solved"


def _total(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def _cost_phrase(usd: float | None, basis: str) -> str:
    return "at an unknown price" if usd is None else f"an estimated ${usd:,.2f} {basis}"
