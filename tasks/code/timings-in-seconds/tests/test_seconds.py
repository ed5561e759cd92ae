import importlib
import pkgutil

import pytest

from pipeline import clocks, stages, telemetry

NAMES = [module.name for module in pkgutil.iter_modules(stages.__path__)]


def test_every_stage_is_still_there_and_the_old_function_is_gone():
    assert len(NAMES) == 28
    assert not hasattr(telemetry, "timing")


def test_the_clocks_keep_their_units(monkeypatch):
    monkeypatch.setattr(clocks, "source", lambda: 60)
    readings = [clocks.broker(), clocks.kernel(), clocks.scheduler(), clocks.mainframe()]
    assert readings == [60_000, 60_000_000, 1, 6000]


@pytest.mark.parametrize("name", NAMES)
def test_a_stage_reports_seconds(name, monkeypatch):
    readings = iter([100.0, 103.0])
    monkeypatch.setattr(clocks, "source", lambda: next(readings))
    telemetry.SAMPLES.clear()
    importlib.import_module(f"pipeline.stages.{name}").run([{"id": 1}])
    assert telemetry.SAMPLES == [(f"{name}.batch", pytest.approx(3))]
