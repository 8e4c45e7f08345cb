"""The settings file as a whole."""

from pydantic import Field

from railwatch.schemas.base import Section
from railwatch.schemas.diagnosis_settings import DiagnosisSettings
from railwatch.schemas.episodes import EpisodeSettings
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.servers import InfluxSettings, KafkaSettings
from railwatch.schemas.sources import Source
from railwatch.schemas.stream import KINDS, Kind


class WorkerSettings(Section):
    idle_timeout_s: float = Field(default=20.0, gt=0)
    checkpoint_interval_s: float = Field(default=5.0, gt=0)
    session_timeout_s: float = Field(default=30.0, ge=1)
    http_host: str = "127.0.0.1"
    http_port: int = Field(default=6066, ge=0, le=65535)


class Settings(Section):
    kafka: KafkaSettings = KafkaSettings()
    influxdb: InfluxSettings = InfluxSettings()
    worker: WorkerSettings = WorkerSettings()
    diagnosis: DiagnosisSettings = DiagnosisSettings()
    health: HealthSettings = HealthSettings()
    episodes: EpisodeSettings = EpisodeSettings()
    sources: tuple[Source, ...] = ()

    def native_topic(self, kind: Kind) -> str:
        return self.kafka.waveforms_topic if kind == "waveforms" else self.kafka.readings_topic

    def is_forwarded(self, kind: Kind) -> bool:
        """Whether records of this kind first pass through a keyed topic of our own."""
        return any(source.kind == kind for source in self.sources)

    def pipeline_topics(self) -> dict[Kind, str]:
        """The topics that the worker and backfill feed to the pipeline."""
        topics = {
            kind: f"{self.kafka.group}.keyed.{kind}"
            if self.is_forwarded(kind)
            else self.native_topic(kind)
            for kind in KINDS
        }
        return {kind: topic for kind, topic in topics.items() if topic}
