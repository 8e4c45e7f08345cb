"""Runs a small simulated fleet through the pipeline, from the bytes that Kafka would hold."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from railwatch.connectors.models import load_models
from railwatch.processors.models import Models
from railwatch.processors.pipeline import Pipeline
from railwatch.replay.assess_files import VehicleWindow
from railwatch.schemas.diagnosis_settings import UnitSettings
from railwatch.schemas.results import Results
from railwatch.schemas.settings import Settings
from railwatch.schemas.stream import NS_PER_MS, NS_PER_S
from railwatch.simulation.demo_fleet import demo_fleets
from railwatch.simulation.fleet import Fleet

_BATCH_RECORDS = 2000


@dataclass(frozen=True)
class Demo:
    models: Models
    unit: UnitSettings
    reading_fleet: Fleet
    waveform_fleet: Fleet
    windows: list[VehicleWindow]  # in order of vehicle and time
    waveforms: Results

    @property
    def end_ns(self) -> int:
        return self.reading_fleet.start_ns + round(self.reading_fleet.duration_s * NS_PER_S)


def run_demo(progress: Callable[[float, float], None]) -> Demo:
    """Under the default settings, which the simulated vehicles are built to."""
    settings = Settings()
    models = load_models(settings)
    readings, waveforms = demo_fleets()
    assessed = _run(readings, models, lambda share: progress(share, 1.25)).assessments
    diagnosed = _run(waveforms, models, lambda share: progress(1 + share / 4, 1.25))
    assessed.sort(key=lambda one: (one.vehicle, one.time_ns))
    windows = [VehicleWindow(one, (one,)) for one in assessed]
    return Demo(models, settings.diagnosis.resolved(), readings, waveforms, windows, diagnosed)


def _run(fleet: Fleet, models: Models, progress: Callable[[float], None]) -> Results:
    (kind,) = fleet.kinds
    pipeline, records, results = Pipeline(kind, models), fleet.records(kind), Results()
    while batch := list(islice(records, _BATCH_RECORDS)):
        results.extend(pipeline.feed(batch))
        progress((batch[-1].timestamp * NS_PER_MS - fleet.start_ns) / NS_PER_S / fleet.duration_s)
    results.extend(pipeline.finish())
    return results
