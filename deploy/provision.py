"""Creates and removes the topics and the database that some settings name."""

from contextlib import closing

from deploy.stack import Stack
from railwatch.connectors import kafka
from railwatch.schemas.settings import Settings


def provision(
    stack: Stack, settings: Settings, partitions: int, topic_config: dict[str, str] | None = None
) -> None:
    """Creates the database and the four topics, where they are missing."""
    named = settings.kafka
    topics = [named.waveforms_topic, named.readings_topic]
    topics += [named.episodes_topic, named.dead_letter_topic]
    layout = {"num_partitions": partitions, "configs": topic_config or {}}
    with closing(kafka.admin(stack.kafka.settings())) as admin:
        if missing := set(topics) - set(admin.list_topics()):
            admin.create_topics(dict.fromkeys(missing, layout))
            admin.wait_for_topics(missing, timeout_ms=60_000)
    stack.influx.execute(f'CREATE DATABASE "{settings.influxdb.database}"')


def fresh_settings(stack: Stack, name: str, partitions: int = 2) -> Settings:
    """Settings whose group, topics and database all begin with `name`, and exist."""
    base = stack.settings()
    names = {
        "group": name,
        "waveforms_topic": f"{name}.waveforms",
        "readings_topic": f"{name}.readings",
        "episodes_topic": f"{name}.episodes",
        "dead_letter_topic": f"{name}.rejected",
    }
    settings = Settings(
        kafka=base.kafka.model_copy(update=names),
        influxdb=base.influxdb.model_copy(update={"database": name}),
    )
    # Without a time limit, records with old timestamps stay as long as the run needs them.
    provision(stack, settings, partitions, {"retention.ms": "-1"})
    return settings


def remove(stack: Stack, name: str) -> None:
    """Deletes the database `name`, and every topic that begins with `name` and a dot."""
    with closing(kafka.admin(stack.kafka.settings())) as admin:
        if topics := [topic for topic in admin.list_topics() if topic.startswith(f"{name}.")]:
            admin.delete_topics(topics, raise_errors=False)
    stack.influx.execute(f'DROP DATABASE "{name}"')
