"""JSON Schemas of what railwatch reads from Kafka and writes to it."""

from typing import Any

import msgspec

from railwatch.connectors.dead_letters import Rejection
from railwatch.schemas.episodes import Episode
from railwatch.schemas.messages import ReadingMessage, WaveformMessage

MESSAGES = {
    "waveform": WaveformMessage,
    "reading": ReadingMessage,
    "episode": Episode,
    "rejection": Rejection,
}


def message_schemas() -> dict[str, dict[str, Any]]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | msgspec.json.schema(shape) for name, shape in MESSAGES.items()}
