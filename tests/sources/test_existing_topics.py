"""Other payload styles give the points that our own format does, through real workers."""

from collections import Counter
from contextlib import closing

import msgspec

from railwatch.connectors import kafka
from railwatch.simulation.fleet import Fleet
from tests.servers import changed, temporary_settings
from tests.sources.broker import new_topic, produce
from tests.sources.styles import NS_PER_S, SOURCES, STYLES
from tests.workers import (
    final_points,
    read_all,
    run_worker,
    running_worker,
    wait_for,
    wait_until_committed,
)


def own_messages():
    """(kind, Kafka timestamp, message) for a small faulty fleet in each style."""
    for seed, (prefix, style) in enumerate(STYLES.items()):
        same = {"seed": seed, "prefix": prefix, "faulty_share": 1}
        fleets = {
            "readings": Fleet(
                vehicles=2, duration_s=900, reading_period_s=10, kinds=["readings"], **same
            ),
            "waveforms": Fleet(vehicles=1, duration_s=40, kinds=["waveforms"], **same),
        }
        for kind in style:
            for record in fleets[kind].records(kind):
                decoder = msgspec.json if kind == "readings" else msgspec.msgpack
                message = decoder.decode(record.value)
                if kind == "readings":
                    message["time"] -= message["time"] % NS_PER_S  # all that some styles can say
                yield kind, record.timestamp, message


def sources_are_read(settings, topics):
    with closing(kafka.admin(settings.kafka)) as admin:
        for kind, names in topics.items():
            group = f"{settings.kafka.group}.forwarder.{kind}"
            offsets = admin.list_group_offsets(group)[group].items()
            done = sum(at.offset for part, at in offsets if part.topic in names)
            if done < sum(names.values()):
                return False
    return True


def test_four_styles_give_the_same_points_as_our_own_format(stack, settings, tmp_path):
    messages = list(own_messages())
    produce(
        settings,
        (
            {
                "topic": settings.native_topic(kind),
                "key": message["vehicle"].encode(),
                "value": msgspec.msgpack.encode(message),
                "timestamp_ms": stamp,
            }
            for kind, stamp, message in messages
        ),
    )
    run_worker(settings, tmp_path)
    expected = final_points(settings)

    with temporary_settings(stack) as theirs:
        prefix = theirs.kafka.group
        sources = [source | {"topics": f"{prefix}.{source['topics']}"} for source in SOURCES]
        theirs = changed(theirs, sources=sources, worker={"checkpoint_interval_s": 0.5})
        records = [
            {
                "topic": f"{prefix}.{topic}",
                "key": key and key.encode(),
                "value": payload.encode(),
                "timestamp_ms": stamp,
            }
            for kind, stamp, message in messages
            for topic, key, payload in STYLES[message["vehicle"][0]][kind](message)
        ]
        counts = Counter(record["topic"] for record in records)
        for topic in counts:
            new_topic(theirs, topic.removeprefix(f"{prefix}."), 3)
        # Without a key, each record may go anywhere.
        produce(
            theirs, (r if r["key"] else r | {"partition": n % 3} for n, r in enumerate(records))
        )
        read_by = {
            "readings": {t: n for t, n in counts.items() if not t.endswith("scope")},
            "waveforms": {t: n for t, n in counts.items() if t.endswith(("scope", "historian"))},
        }
        with running_worker(theirs, tmp_path) as worker:
            wait_for(lambda: sources_are_read(theirs, read_by), worker)
            wait_until_committed(theirs, worker)
        assert not read_all(theirs, theirs.kafka.dead_letter_topic)
        assert final_points(theirs) == expected

    styles_with = {"health": set(), "diagnosis": set(), "episode": set()}
    for measurement, series, _ in expected:
        styles_with.get(measurement, set()).add(dict(series)["vehicle"][0])
    assert (styles_with["health"], styles_with["diagnosis"]) == (set(STYLES), {"V", "H"})
    assert styles_with["episode"]
