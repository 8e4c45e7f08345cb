"""Fails on an upgrade that moves what we override, which would otherwise be ignored in silence."""

import inspect

import pytest
from aiokafka.consumer import fetcher
from kafka.consumer.fetcher import Fetcher

from railwatch.agents import faust_driver
from railwatch.connectors import kafka_records

OVERRIDES = {
    faust_driver._Thread: [
        "__post_init__",
        "_create_worker_consumer",
        "on_partitions_revoked",
        "on_partitions_assigned",
        "_fetch_records",
        "_commit",
        "_keepalive2",
        "_gather_remaining_tasks",
    ],
    faust_driver.BatchConsumer: [
        "_new_consumer_thread",
        "_to_message",
        "perform_seek",
        "on_buffer_full",
        "verify_event_path",
    ],
    faust_driver.BatchApp: ["_new_transport"],
    kafka_records._AiokafkaResult: ["getall"],
}


@pytest.mark.parametrize(
    ("ours", "name"), [(ours, name) for ours, names in OVERRIDES.items() for name in names]
)
def test_each_override_takes_what_the_library_passes(ours, name):
    theirs, own = getattr(ours.__base__, name), vars(ours)[name]
    inspect.signature(own).bind(*inspect.signature(theirs).parameters)
    assert inspect.iscoroutinefunction(own) == inspect.iscoroutinefunction(theirs)


def test_the_clients_build_their_records_through_the_names_that_we_replace():
    source = inspect.getsource(fetcher.Fetcher)
    assert all(
        f"= {name}(" in source for name in ("MemoryRecords", "PartitionRecords", "FetchResult")
    )
    assert "self.PartitionRecords(" in inspect.getsource(Fetcher)
