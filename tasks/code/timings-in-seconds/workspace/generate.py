"""Writes the stages. They are the same every time."""

import random
from pathlib import Path

STAGES = """accounts addresses audits baskets carriers contracts coupons credits customs deliveries
    disputes ledgers invoices leases payments payouts pickups prices quotes refunds renewals returns
    routes shipments stock suppliers taxes warranties""".split()
CLOCKS = ["broker", "kernel", "scheduler", "mainframe", "wall"]
FIELDS = """amount balance batch_size count discount distance fee height length margin priority
    quantity rank retries score surcharge term version volume weight width zone""".split()

HEAD = '''\
"""The {stage} stage: fills in what a record lacks, and keeps its numbers in range."""

from pipeline import clocks, telemetry

DEFAULTS = {{
{defaults}}}

_now = clocks.{clock}
'''
RULE = '''

def _clean_{field}(record):
    """The source system has sent `{field}` as text, and outside {low} to {high}."""
    value = record.get("{field}", DEFAULTS["{field}"])
    if isinstance(value, str):
        value = int(value.strip() or DEFAULTS["{field}"])
    record["{field}"] = min(max(value, {low}), {high})
'''
RUN = '''

def run(batch):
    """Returns the cleaned records, and leaves `batch` as it is."""
    began = _now()
    cleaned = [dict(record) for record in batch]
    for record in cleaned:
{calls}    telemetry.timing("{stage}.batch", _now() - began)
    return cleaned
'''

folder = Path("pipeline/stages")
folder.mkdir()
(folder / "__init__.py").write_text("")
for number, stage in enumerate(STAGES):
    chance = random.Random(number)
    lows = {field: int(chance.random() * 10) for field in FIELDS[number % 8 :][:14]}
    defaults = "".join(f'    "{field}": {low + 1},\n' for field, low in lows.items())
    text = HEAD.format(stage=stage, defaults=defaults, clock=CLOCKS[int(chance.random() * 5)])
    for field, low in lows.items():
        text += RULE.format(field=field, low=low, high=100 + int(chance.random() * 900))
    calls = "".join(f"        _clean_{field}(record)\n" for field in lows)
    (folder / f"{stage}.py").write_text(text + RUN.format(stage=stage, calls=calls))
