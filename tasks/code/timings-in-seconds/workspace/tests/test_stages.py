import importlib
import pkgutil

import pytest

from pipeline import stages, telemetry

NAMES = [module.name for module in pkgutil.iter_modules(stages.__path__)]


@pytest.mark.parametrize("name", NAMES)
def test_a_stage_fills_in_defaults_and_reports_once(name):
    stage = importlib.import_module(f"pipeline.stages.{name}")
    telemetry.SAMPLES.clear()
    (record,) = stage.run([{"id": 1}])
    assert record == {"id": 1, **stage.DEFAULTS}
    assert [sample[0] for sample in telemetry.SAMPLES] == [f"{name}.batch"]
