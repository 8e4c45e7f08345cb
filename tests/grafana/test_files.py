"""The generated files, and `railwatch grafana export`."""

import copy
import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator
from typer.testing import CliRunner

from grafana.files import generated_files
from railwatch.cli.main import app
from railwatch.connectors.influx import Influx
from railwatch.schemas.errors import RailwatchError
from tests.grafana.conftest import FOLDER
from tests.grafana.mimic import View, firing
from tests.grafana.results import HOUR, ago, assessment, episode, store
from tests.servers import changed

SCHEMAS = {"state-timeline": "statetimeline", "trend": "timeseries"}  # a trend takes its options


@pytest.fixture
def validate(reference_dir):
    def check(value, schema, definition):
        file = reference_dir / "grafana-schemas" / f"{schema}.jsonschema.json"
        root = json.loads(file.read_text()) | {"$ref": f"#/definitions/{definition}"}
        Draft7Validator(root).validate(value)

    return check


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options):
        command = ["grafana", "export", "out", *map(str, options)]
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
        files = (file for file in (tmp_path / "out").rglob("*") if file.is_file())
        return {
            file.parent.name if file.suffix == ".yaml" else file.stem: yaml.load(
                file.read_text(), yaml.CSafeLoader
            )
            for file in files
        }

    return run


def test_the_committed_files_are_current():
    committed = {
        file.relative_to(FOLDER).as_posix(): file.read_text()
        for pattern in ("dashboards/*", "provisioning/*/*")
        for file in FOLDER.glob(pattern)
    }
    assert committed == generated_files(), "run `python -m grafana`"


def test_dashboards_fit_the_schemas(boards, validate):
    assert set(boards) == {"fleet", "vehicle", "inverter", "pipeline"}
    for board in copy.deepcopy(boards).values():
        for panel in board["panels"]:
            schema = SCHEMAS.get(panel["type"], panel["type"])
            validate(panel["options"], schema, "Options")
            overrides = panel["fieldConfig"]["overrides"]
            for config in (panel["fieldConfig"]["defaults"], *map(taken_out, overrides)):
                validate(config, "dashboard", "FieldConfig")
                if custom := config.get("custom"):
                    required = panel["fieldConfig"]["defaults"]["custom"]
                    validate(required | custom, schema, "FieldConfig")
        validate(board, "dashboard", "Dashboard")


def taken_out(override):
    """Takes an override's values out of it, as the field configuration that they amount to.

    Grafana lets them be of any type, which the schema renders as `object`. So it would refuse
    every unit, link or column name there, and they are checked against their own types instead.
    """
    assert override["matcher"]["id"] in ("byName", "byFrameRefID")
    assert isinstance(override["matcher"].pop("options"), str)
    config = {"custom": {}}
    for item in override["properties"]:
        custom, _, name = item["id"].rpartition(".")
        (config[custom] if custom else config)[name] = item.pop("value")
    return config


def test_rules_fit_the_schemas(rules, validate):
    for rule in rules.values():
        assert len(rule["uid"]) <= 40
        # The schema is of the HTTP API, where a rule names its place.
        validate(rule | {"folderUID": "f", "orgID": 1, "ruleGroup": "g"}, "alerting", "Rule")
        for step in rule["data"]:
            if step["datasourceUid"] == "__expr__":
                validate(step["model"], "expr", f"Type{step['model']['type'].capitalize()}")


def test_panels_do_not_overlap(boards):
    for board in boards.values():
        cells = [
            (x, y)
            for place in (panel["gridPos"] for panel in board["panels"])
            for x in range(place["x"], place["x"] + place["w"])
            for y in range(place["y"], place["y"] + place["h"])
        ]
        assert len(cells) == len(set(cells)) and max(cells)[0] == 23


def test_links_lead_to_dashboards_and_their_variables(boards, rules):
    links = re.findall(r"d/railwatch-(\w+)((?:\\\"|[^\"])*)", json.dumps([boards, rules]))
    assert {name for name, _ in links} == set(boards)
    for name, query in links:
        variables = {variable["name"] for variable in boards[name]["templating"]["list"]}
        assert set(re.findall(r"var-(\w+)=", query)) <= variables


def test_per_second_points_are_read_only_for_chosen_vehicles(boards, rules):
    assert '"diagnosis' not in json.dumps(rules)
    for board in boards.values():
        for variable in board["templating"]["list"]:
            assert variable["name"] != "vehicle" or not variable.get("includeAll")
        for query in (target["query"] for panel in board["panels"] for target in panel["targets"]):
            assert '"run" =~ /^${run:regex}$/' in query
            assert '"diagnosis"' not in query or "${vehicle:regex}" in query


def test_export_writes_everything_and_leaves_routing_alone(export, boards, tmp_path):
    files = export()
    assert {name: files.pop(f"railwatch-{name}") for name in boards} == boards
    assert {kind: set(document) - {"apiVersion"} for kind, document in files.items()} == {
        "alerting": {"groups"},
        "dashboards": {"providers"},
        "datasources": {"datasources"},
    }
    assert files["dashboards"]["providers"][0]["options"]["path"] == f"{tmp_path}/out/dashboards"


def test_export_for_an_existing_data_source(export):
    files = export("--datasource-uid", "ours", "--folder", "US$ trains", "--silent-hours", 10)
    assert "datasources" not in files
    (group,) = files["alerting"]["groups"]
    uids = {step["datasourceUid"] for rule in group["rules"] for step in rule["data"]}
    assert (uids, group["folder"]) == ({"ours", "__expr__"}, "US$$ trains")
    assert "$clock - $heard > 36000" in json.dumps(group)
    assert files["railwatch-fleet"]["templating"]["list"][0]["current"]["value"] == "ours"
    with pytest.raises(RailwatchError, match="a uid is"):
        export("--datasource-uid", "my influx")


def test_export_follows_the_settings_and_writes_no_secret(export, tmp_path):
    (tmp_path / "railwatch.toml").write_text(
        '[influxdb]\napi = "v2"\norg = "o"\ntoken = "hunter2"\ndatabase = "trains"\n'
        "[health]\nwindow_s = 300\n[[diagnosis.rules]]\nwindow_s = 2.5\n"
    )
    files = export("--influx-url", "https://influx.example:8086")
    assert "hunter2" not in json.dumps(files)
    (source,) = files["datasources"]["datasources"]
    assert (source["url"], source["jsonData"]["dbName"]) == (
        "https://influx.example:8086",
        "trains",
    )
    assert source["secureJsonData"] == {"httpHeaderValue1": "Token $INFLUXDB_READ_TOKEN"}
    for name, interval in (("vehicle", "300s"), ("inverter", "3s")):
        panels = files[f"railwatch-{name}"]["panels"]
        assert {panel.get("interval") for panel in panels} == {None, interval}


def test_exported_queries_read_the_retention_policy(export, stack, database, influx, config_file):
    name = database.influxdb.database
    stack.influx.execute(f'CREATE RETENTION POLICY "a year" ON "{name}" DURATION 52w REPLICATION 1')
    settings = changed(database, influxdb={"retention_policy": "a year"})
    with Influx(settings.influxdb) as writer:
        store(writer, [assessment("A", ago(HOUR), "bad"), episode("A", ago(HOUR))])
    files = export("--config", config_file(settings))
    (row,) = View(influx, files["railwatch-fleet"]).table("Vehicles, worst first")
    assert (row["Latest"], row["Open episode"]) == ("bad", "critical")
    rules = files["alerting"]["groups"][0]["rules"]
    assert {("A", "aux1", "sag")} in [firing(influx, rule) for rule in rules]
