"""The commands work with only the permissions that docs/security.md lists."""

import re
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from deploy.credentials import USER
from railwatch.connectors import kafka
from railwatch.connectors.influx import Influx
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.messages import encode_reading
from tests.servers import changed
from tests.workers import (
    RAILWATCH,
    running_worker,
    send,
    topic_values,
    wait_for,
    wait_until_committed,
)

MANUAL = Path(__file__).parents[2] / "docs" / "security.md"


def documented_acls(commands, settings):
    """The rows of the manual's table for these commands, with the names of `settings`."""
    group, named = settings.kafka.group, settings.kafka
    names = {
        "fleet.waveforms": named.waveforms_topic,
        "fleet.readings": named.readings_topic,
        "fleet.episodes": named.episodes_topic,
        "fleet.rejected": named.dead_letter_topic,
        "railwatch": group,
        "railwatch.*": f"{group}.",
    }
    rows = re.findall(r"^\| (`.*) \| (\w+) \| (.*) \| (.*) \|$", MANUAL.read_text(), re.MULTILINE)
    for command, resource, listed, operations in rows:
        if command not in commands:
            continue
        meant = [names[name] for name in re.findall(r"`(.*?)`", listed)]
        for name in meant or [topic for source in settings.sources for topic in source.topics]:
            match = ACLResourcePatternType["PREFIXED" if name.endswith(".") else "LITERAL"]
            pattern = ResourcePattern(ResourceType[constant(resource)], name, match)
            for operation in operations.split(", "):
                allowed = ACLOperation[constant(operation)], ACLPermissionType.ALLOW
                yield ACL(f"User:{USER}", "*", *allowed, pattern)


def constant(camel_case):
    return re.sub(r"\B([A-Z])", r"_\1", camel_case).upper()


@pytest.fixture
def owner(secure_settings):
    """A group whose prefix covers none of the four topics, as with the default names."""
    return changed(secure_settings, kafka={"group": f"{secure_settings.kafka.group}.workers"})


def as_user(settings):
    return changed(settings, kafka={"username": USER}, influxdb={"username": USER})


def grant(stack, settings, commands, influx_privilege):
    with closing(kafka.admin(settings.kafka)) as admin:
        assert not admin.create_acls(list(documented_acls(commands, settings)))["failed"]
    stack.influx.execute(f'GRANT {influx_privilege} ON {settings.influxdb.database} TO "{USER}"')


def send_readings(settings, topic):
    """Ten minutes of one vehicle, after a record that is not a reading."""
    start_ns = time.time_ns() - 3600 * 10**9
    times_ns = range(start_ns, start_ns + 600 * 10**9, 5 * 10**9)
    values = [b"junk", *(encode_reading("T001", ns, {"C43": 60.0}) for ns in times_ns)]
    send(settings, topic, [("T001", value) for value in values])


def has_health(settings):
    return bool(Influx(settings.influxdb).query("SELECT * FROM health LIMIT 1"))


def test_the_worker_needs_no_more(secure_stack, owner, tmp_path):
    source = {"kind": "readings", "topics": [owner.kafka.readings_topic + ".foreign"]}
    owner = changed(owner, sources=[source], worker={"checkpoint_interval_s": 0.5})
    kafka.ensure_topic(owner.kafka, source["topics"][0])
    grant(secure_stack, owner, ["`worker`", "`worker` with `[[sources]]`"], "WRITE")
    send_readings(owner, source["topics"][0])

    with running_worker(as_user(owner), tmp_path) as worker:
        wait_for(lambda: has_health(owner), worker)
        wait_until_committed(owner, worker)
    assert worker.returncode == 0
    assert topic_values(owner, owner.kafka.dead_letter_topic)
    assert topic_values(owner, f"{owner.kafka.group}.snapshots")


def test_a_backfill_needs_no_more(secure_stack, owner, config_file, tmp_path):
    grant(secure_stack, owner, ["`backfill`"], "ALL")
    send_readings(owner, owner.kafka.readings_topic)
    options = ["--from=-1d", "--state-dir", tmp_path, "--config", config_file(as_user(owner))]
    subprocess.run([*RAILWATCH, "backfill", *options], check=True, timeout=180)
    assert has_health(owner)


def test_a_missing_permission_is_named(secure_stack, owner):
    user, topic = as_user(owner).kafka, owner.kafka.readings_topic
    with pytest.raises(RailwatchError, match=f"not permit user {USER} to describe topic {topic}"):
        kafka.partition_counts(user, [topic])

    grant(secure_stack, owner, ["`backfill`"], "READ")
    with pytest.raises(RailwatchError, match=f"not permit user {USER} to create topic"):
        kafka.ensure_topic(user, f"{user.group}.snapshots")
    assert kafka.ensure_topic(user, topic) == 2
    assert kafka.permitted_operations(user, topic) == {"READ", "DESCRIBE"}
    with (
        closing(kafka.producer(user)) as producer,
        pytest.raises(RailwatchError, match=f"not permit user {USER} to write"),
        kafka.explained(user, "write"),
    ):
        producer.send(topic, b"").get(30)
