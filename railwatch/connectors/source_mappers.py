"""Which topics the `[[sources]]` of one kind read, and with which mappers."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from importlib.metadata import entry_points
from typing import Any, get_args

from railwatch.connectors.profiles import load_assessors
from railwatch.connectors.snapshots import Shelf
from railwatch.processors.mapping.formats import PARSERS, Parser
from railwatch.processors.mapping.mappers import Mapper, make_mapper
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.message_limits import Refusal
from railwatch.schemas.settings import Settings
from railwatch.schemas.sources import NATIVE, Source
from railwatch.schemas.stream import KINDS, Kind

DECODER_GROUP = "railwatch.decoders"


class DecoderUnavailable(RailwatchError):
    """A decoder can't reach something, such as a schema registry. The record is not at fault."""


class SourceMappers:
    def __init__(self, settings: Settings, kind: Kind, codes: Sequence[str] | None = None) -> None:
        """Without `codes`, the indexes that readings keep are those of the profiles."""
        self._settings = settings
        self._native_topic = settings.native_topic(kind)
        if codes is None:
            codes = load_assessors(settings.health).codes if kind == "readings" else ()
        self._native = make_mapper(Source(kind=kind, topics=("*",)), codes)
        self._sources: list[tuple[Source, Mapper]] = []
        for number, source in enumerate(settings.sources):
            if source.kind != kind:
                continue
            where = f"sources.{number}"
            if unknown := sorted(set(source.values) - set(codes)):
                raise RailwatchError(
                    f"{where}.values: no profile has the index {unknown[0]}: correct it, or have "
                    "`railwatch limits --from -7d -o FILE` propose a profile, and name that in "
                    "[health]"
                )
            if own := self._written_topics().intersection(source.topics):
                raise RailwatchError(f"{where}.topics: railwatch itself writes to {min(own)}")
            built_in = source.format == NATIVE or source.format in PARSERS
            parse = None if built_in else _installed_parser(source, where)
            self._sources.append((source, make_mapper(source, codes, parse)))

    def for_topic(self, topic: str) -> list[Mapper]:
        """Empty for a topic that we don't read. A source may take over the native topic."""
        mappers = [
            mapper
            for source, mapper in self._sources
            if any(self._matches(topic, pattern) for pattern in source.topics)
        ]
        if not mappers and topic == self._native_topic:
            return [self._native]
        # Two sources of our own format would give every message twice.
        native = [mapper for mapper in mappers if type(mapper) is type(self._native)]
        return [mapper for mapper in mappers if mapper not in native[1:]]

    def unmatched(self, topics: Collection[str]) -> list[str]:
        """The names and patterns that none of `topics` answers to."""
        return [
            pattern
            for source, _ in self._sources
            for pattern in source.topics
            if not any(self._matches(topic, pattern) for topic in topics)
        ]

    def require_named(self, topics: Collection[str]) -> None:
        """A topic given by name must exist. A pattern may wait for its topics."""
        if missing := [name for name in self.unmatched(topics) if not set(name) & set("*?[")]:
            raise RailwatchError(
                f"Kafka at {self._settings.kafka.brokers} has no topic {', '.join(missing)} that "
                "this client may see: create it, or correct its name under [[sources]]"
            )

    def _matches(self, topic: str, pattern: str) -> bool:
        if topic == pattern:
            return True
        reserved = (
            topic in self._written_topics()
            or topic in map(self._settings.native_topic, KINDS)
            or topic.startswith("__")
            or topic.endswith(tuple(f".keyed.{kind}" for kind in KINDS))
        )
        return not reserved and fnmatchcase(topic, pattern)

    def _written_topics(self) -> set[str]:
        kafka = self._settings.kafka
        own = [*get_args(Shelf), *(f"keyed.{kind}" for kind in KINDS)]
        return {kafka.dead_letter_topic, kafka.episodes_topic, *(f"{kafka.group}.{x}" for x in own)}


def _installed_parser(source: Source, where: str) -> Parser:
    installed = entry_points(group=DECODER_GROUP)
    name = source.format
    if name not in installed.names:
        known = ", ".join([NATIVE, *PARSERS, *sorted(installed.names)])
        raise RailwatchError(f"{where}.format: no decoder {name!r} is installed; there are {known}")
    try:
        decode = installed[name].load()(**source.options)
    except Exception as error:
        raise RailwatchError(f"{where}: the decoder {name} can't start: {_told(error)}") from error

    def parse(payload: bytes) -> Any:
        try:
            return decode(payload)
        except (ConnectionError, TimeoutError) as error:
            raise DecoderUnavailable(f"the decoder {name} has to wait: {_told(error)}") from error
        except Exception as error:
            raise Refusal("malformed", f"{name}: {_told(error)}") from None

    return parse


def _told(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]
