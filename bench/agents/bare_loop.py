"""The least that an agent can do: the SDK and a resident channel, with nothing timed or kept.

python -m bench.agents.bare_loop BASE_URL TASK_FOLDER
"""

import asyncio
import json
import sys
from pathlib import Path

import openai

from threeclocks.agent.tools import TOOLS
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.backends import open_backend
from threeclocks.spec.task import load_task


async def ask(client, history):
    tools = [{"type": "function", "function": vars(tool.spec)} for tool in TOOLS]
    # As `extra_body`, which spares it the SDK's walk through typed parameters.
    body = {"messages": history, "tools": tools}
    stream = await client.chat.completions.create(
        model="m", messages=[], stream=True, extra_body=body
    )
    return "".join(
        [
            call.function.arguments
            async for chunk in stream
            for choice in chunk.choices
            for call in choice.delta.tool_calls or ()
        ]
    )


async def main(url, folder):
    client = openai.AsyncOpenAI(base_url=url, api_key="made-up", max_retries=0)
    history = [{"role": "user", "content": "Count."}]
    async with open_backend("docker", new_run_id()) as backend:
        image = await backend.prepare(load_task(Path(folder), "t"))
        async with image.start() as sandbox:
            sandbox.start_shell_ahead()
            while arguments := await ask(client, history):
                result = await sandbox.run(json.loads(arguments)["command"], 60)
                sandbox.start_shell_ahead()
                function = {"name": "bash", "arguments": arguments}
                call = {"id": "c", "type": "function", "function": function}
                history.append({"role": "assistant", "tool_calls": [call]})
                history.append({"role": "tool", "tool_call_id": "c", "content": result.output})


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
