"""How four operators' producers might send the same data, and the settings that read each.

A style turns our own messages, as dicts, into (topic, key, payload) triples.
"""

import base64
import json
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from railwatch.schemas.times import format_time
from railwatch.simulation.readings import CODES

NS_PER_S = 10**9
# Telegraf's measurements share their field names, and come from different hosts.
METRICS = {code: (f"unit{n % 4}", f"f{n // 4}") for n, code in enumerate(CODES)}


def telegraf_lines(reading):
    car, time = reading["vehicle"], reading["time"]
    for name in sorted({name for name, _ in METRICS.values()}):
        own = {METRICS[c][1]: v for c, v in reading["values"].items() if METRICS[c][0] == name}
        if fields := ",".join(f"{field}={value!r}" for field, value in own.items()):
            yield "lines", f"gw-{name}", f"{name},car={car},host=gw-{name} {fields} {time}\n"
    yield "lines", "gw-unit0", f"cpu,host=gw-unit0 usage_idle=93.5,f0=1i {time}\n"


def telegraf_json(reading):
    host = f"gw-{reading['time'] // NS_PER_S % 5}"
    tags = {"host": host, "vehicle": reading["vehicle"]}
    metric = {"name": "traction", "tags": tags, "timestamp": reading["time"] // NS_PER_S}
    yield "metrics", host, json.dumps(metric | {"fields": reading["values"] | {"mode": "run"}})


def vendor_reading(reading):
    signals = {code.lower(): {"raw": value * 8} for code, value in reading["values"].items()}
    payload = {"head": {"ms": reading["time"] // 10**6}, "body": [signals]}
    yield "vendor.tcms", f"line7/{reading['vehicle']}", json.dumps(payload)


def vendor_waveform(chunk):
    phases = [
        {"lsb": channel["scale"], "b64": base64.b64encode(channel["data"]).decode()}
        for channel in chunk["channels"].values()
    ]
    head = {"ns": str(chunk["time"]), "khz": chunk["sample_rate_hz"] / 1024, "dev": chunk["unit"]}
    payload = {"head": head, "phases": phases, "on": chunk.get("commanded_on")}
    yield "vendor.scope", f"line7/{chunk['vehicle']}", json.dumps(payload)


def historian_reading(reading):
    local = datetime.fromtimestamp(reading["time"] // NS_PER_S, ZoneInfo("Asia/Kolkata"))
    rows = [{"tag": f"TR.{code}", "v": str(value)} for code, value in reading["values"].items()]
    payload = {"train": reading["vehicle"], "at": f"{local:%d/%m/%Y %H:%M:%S}", "rows": rows}
    yield "historian", None, json.dumps(payload | {"type": "slow"})


def historian_waveform(chunk):
    rows = [
        np.frombuffer(channel["data"], "<i2") * np.float32(channel["scale"])
        for channel in chunk["channels"].values()
    ]
    payload = {"type": "fast", "train": chunk["vehicle"], "at": format_time(chunk["time"])}
    payload |= {"unit": chunk["unit"], "commanded_on": chunk.get("commanded_on")}
    yield "historian", None, json.dumps(payload | {"frames": np.transpose(rows).tolist()})


# By the first letter of the vehicles that use each.
STYLES = {
    "L": {"readings": telegraf_lines},
    "J": {"readings": telegraf_json},
    "V": {"readings": vendor_reading, "waveforms": vendor_waveform},
    "H": {"readings": historian_reading, "waveforms": historian_waveform},
}
PHASES = ("va", "vb", "vc")
FROM_KEY = {"path": "$key", "match": "/(.+)"}
SOURCES = [
    {
        "kind": "readings",
        "topics": "lines",
        "format": "telegraf",
        "vehicle": "tags.car",
        "values": {
            code: {"path": f"fields.{field}", "where": {"name": name}}
            for code, (name, field) in METRICS.items()
        },
    },
    {"kind": "readings", "topics": "metrics", "format": "telegraf"},
    {
        "kind": "readings",
        "topics": "vendor.t*",
        "format": "json",
        "vehicle": FROM_KEY,
        "time": "head.ms",
        "values": {code: {"path": f"body.0.{code.lower()}.raw", "scale": 1 / 8} for code in CODES},
    },
    {
        "kind": "waveforms",
        "topics": "vendor.scope",
        "format": "json",
        "vehicle": FROM_KEY,
        "unit": "head.dev",
        "time": "head.ns",
        "sample_rate_hz": {"path": "head.khz", "scale": 1024},
        "commanded_on": "on",
        "channels": {
            name: {"path": f"phases.{n}.b64", "dtype": "int16", "scale": f"phases.{n}.lsb"}
            for n, name in enumerate(PHASES)
        },
    },
    {
        "kind": "readings",
        "topics": "historian",
        "format": "json",
        "where": {"$root.type": "slow"},
        "each": "rows",
        "vehicle": "$root.train",
        "time": "$root.at",
        "time_format": "%d/%m/%Y %H:%M:%S",
        "time_zone": "Asia/Kolkata",
        "values": {code: {"path": "v", "where": {"tag": f"TR.{code}"}} for code in CODES},
    },
    {
        "kind": "waveforms",
        "topics": "historian",
        "format": "json",
        "where": {"type": "fast"},
        "vehicle": "train",
        "time": "at",
        "sample_rate_hz": 4096,
        "channels": {name: f"frames.*.{n}" for n, name in enumerate(PHASES)},
    },
]
