import json
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.io import wavfile

from railwatch.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def railwatch(capsys, monkeypatch, tmp_path):
    """Runs the command line in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAILWATCH_CONFIG", raising=False)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["railwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return Outcome(1, out, err + code) if isinstance(code, str) else Outcome(code, out, err)

    return run


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def mains():
    def phases(seconds=2.0, rate=4096, rms=220.0, hz=50.0):
        """Three healthy phases, as (samples, 3)."""
        turns = hz * np.arange(round(seconds * rate))[:, None] / rate - np.arange(3) / 3
        noise = np.random.default_rng(0).normal(0, 0.002, turns.shape)
        return (rms * (np.sqrt(2) * np.sin(2 * np.pi * turns) + noise)).astype(np.float32)

    return phases


@pytest.fixture
def save_wav(tmp_path):
    def write(samples, name="phases.wav", rate=4096):
        wavfile.write(tmp_path / name, rate, samples)
        return tmp_path / name

    return write


@pytest.fixture
def save_comtrade(tmp_path):
    def write(
        counts,
        names=("VA", "VB", "VC"),
        units=("V", "V", "V"),
        gain=0.02,
        rates=((4096, None),),
        stamps_us=None,
        form="BINARY",
        line_hz=50,
        revision=",1999",
        start="01/03/2026,08:00:00.000000",
        suffixes=(".cfg", ".dat"),
    ):
        length = len(counts)
        if stamps_us is None:
            stamps_us = np.arange(length) * 1e6 // rates[0][0]
        lines = [f"depot,recorder{revision}", f"{len(names) + 1},{len(names)}A,1D"]
        for n, (name, unit) in enumerate(zip(names, units, strict=True), 1):
            lines.append(f"{n},{name},,,{unit},{gain},0,0,-32767,32767,1,1,P")
        lines += ["1,trip,,,0", str(line_hz), str(len(rates) if rates[0][0] else 0)]
        lines += [f"{rate},{stop or length}" for rate, stop in rates]
        cfg = "\r\n".join([*lines, start, start, form, "1", ""]).encode()
        columns = [np.arange(1, length + 1), stamps_us, *np.round(counts).T, np.zeros(length)]
        if form == "ASCII":
            rows = np.column_stack(columns).astype(int)
            data = "".join(",".join(map(str, row)) + "\r\n" for row in rows).encode()
        else:
            sample = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}[form]
            formats = ["<u4", "<u4", *[sample] * len(names), "<u2"]
            data = np.rec.fromarrays(columns, formats=formats).tobytes()
        path = tmp_path / f"event{suffixes[0]}"
        if len(suffixes) == 1:
            mark = f"--- file type: DAT {form}: {len(data)} ---\r\n".encode()
            path.write_bytes(b"--- file type: CFG ---\r\n" + cfg + mark + data)
        else:
            path.write_bytes(cfg)
            path.with_suffix(suffixes[1]).write_bytes(data)
        return path

    return write
