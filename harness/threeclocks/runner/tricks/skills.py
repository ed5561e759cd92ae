"""A Harbor task's skills: the prompt lists them, and the model reads those that it wants."""

import shlex

from threeclocks.runner.tricks.trick import Trick
from threeclocks.sandbox.protocol import SHORT_COMMAND_S
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

# Each SKILL.md's path, and then its front matter, which has its name and description.
_LIST = """
for skill in {folder}/*/SKILL.md; do
    [ -f "$skill" ] || continue
    printf '\\n%s\\n' "$skill"
    tr -d '\\r' < "$skill" | sed -n '1!{{/^---/q;p;}}' | head -n 20
done"""


class SkillsTrick(Trick):
    """Lists the skills in the system prompt. They are the task's, so every arm has them."""

    _listed = ""

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return bool(task.harbor.environment.skills_dir)

    async def start(self, setup: ActiveSpan) -> None:
        folder = shlex.quote(self.host.task.harbor.environment.skills_dir)
        result = await self.host.trial_sandbox.current.run(
            _LIST.format(folder=folder), SHORT_COMMAND_S
        )
        self._listed = result.output.rstrip()

    def instructions(self) -> str:
        if not self._listed:
            return ""
        return f"These skills may help. Read the file of one that fits the task.\n{self._listed}"
