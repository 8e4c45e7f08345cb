"""An example decoder: Avro records of one schema, bare or framed for a schema registry."""

import io
from collections.abc import Callable
from typing import Any

import fastavro
from fastavro.schema import load_schema


def make_decoder(schema: str, schema_id: int | None = None) -> Callable[[bytes], Any]:
    """Called once, with the source's `options`. What it returns is called for each record."""
    parsed = load_schema(schema)
    frame = b"" if schema_id is None else b"\0" + schema_id.to_bytes(4, "big")

    def decode(payload: bytes) -> Any:
        if not payload.startswith(frame):
            raise ValueError(f"not written with schema {schema_id}")
        stream = io.BytesIO(payload[len(frame) :])
        record = fastavro.schemaless_reader(stream, parsed)
        if stream.read(1):
            raise ValueError("bytes are left over, so it was written with another schema")
        return record

    return decode
