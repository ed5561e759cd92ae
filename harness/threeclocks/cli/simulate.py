import sys
from typing import Annotated

import typer


def simulate(
    ttft: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time to the first token.")
    ] = 0.5,
    tokens_per_s: Annotated[
        float, typer.Option(metavar="N", help="Tokens of output a second.")
    ] = 100,
    input_tokens_per_s: Annotated[
        float | None,
        typer.Option(metavar="N", help="Tokens of uncached input a second, added to the wait."),
    ] = None,
    context: Annotated[
        int | None, typer.Option(metavar="N", help="Refuse a prompt of more tokens than this.")
    ] = None,
    script: Annotated[
        str, typer.Option(metavar="NAME", help="Which of each task's scripts to play.")
    ] = "careful",
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB",
            help="The tasks whose scripts it plays. May be repeated. Default: the bundled tasks.",
        ),
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The most replies at once. Further requests wait in a queue."
        ),
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND[,turn=N]",
            help="Simulate a provider's fault, as in cut-at-cap,turn=2. May be repeated.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1, or 0 for any free one.")] = 8642,
) -> None:
    """Serve a simulated model in every dialect, until it is stopped."""
    import asyncio

    from threeclocks.api import blocking
    from threeclocks.api.simulate import simulated_model
    from threeclocks.servers.simulated.server import serve

    model = simulated_model(
        tasks or "*",
        ttft=ttft,
        tokens_per_s=tokens_per_s,
        input_tokens_per_s=input_tokens_per_s,
        context=context,
        script=script,
        slots=slots,
        faults=fault or (),
    )

    async def serve_until_stopped() -> None:
        async with serve({"": model}, port) as url:
            print(url, flush=True)
            print(
                f"A simulated model: first token after {ttft:g} s, then {tokens_per_s:g} tokens/s. "
                "Ctrl-C stops it.\n\n"
                f"Next: threeclocks run --model sim --base-url {url}/v1 --tasks tag:smoke",
                file=sys.stderr,
            )
            await asyncio.Event().wait()

    blocking.run(serve_until_stopped())
