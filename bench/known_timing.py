"""A trial whose times are known: 1.2 s to first output, 0.8 s of generation and 4 s of tests."""

import tempfile
from fractions import Fraction
from pathlib import Path

from bench.targets import Targets
from tests.models.canned import APIS
from tests.runner.trials import Lab, simulated

TOKENS = 81  # at 100 a second, the last comes 0.8 s after the first
REPEATS = 5
PRICE = {"input": 3, "cache_write": 3, "output": 15}


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as place:
        lab = Lab(Path(place))
        task = lab.task()
        (task / "task.toml").write_text('[accept]\nbehaviour = "sleep 4"\n')
        (task / "scripts" / "careful.toml").write_text(f'[[reply]]\ntext = "{"word" * TOKENS}"\n')
        pace = {"ttft": 1.2, "tokens_per_s": 100}
        arms = {api: simulated(api=api, simulate=pace, price=PRICE) for api in APIS}
        lab.run(arms, repeats=REPEATS, sandbox="docker")
        for api in APIS:
            calls = f"FROM calls WHERE arm = '{api}'"
            for what, known_s, sql in (
                ("first output", 1.2, f"SELECT first_output_s {calls}"),
                ("generation", 0.8, f"SELECT generation_s {calls}"),
                ("tests", 4, f"SELECT seconds FROM criteria WHERE arm = '{api}'"),
            ):
                worst_s = max(abs(value - known_s) for (value,) in lab.rows(sql))
                targets.at_most(f"{api}: {what}, worst error of {REPEATS}", 1e3 * worst_s, 25, "ms")
            wrong = sum(
                cost_usd != float(Fraction(3 * tokens + 15 * TOKENS, 10**6))
                for tokens, cost_usd in lab.rows(f"SELECT input_tokens, cost_usd {calls}")
            )
            targets.at_most(f"{api}: calls whose cost is not exact", wrong, 0, "")
    targets.exit()


if __name__ == "__main__":
    main()
