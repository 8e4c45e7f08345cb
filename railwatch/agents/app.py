"""The app for `faust -A railwatch.agents.app worker`, with settings from $RAILWATCH_CONFIG."""

from railwatch.agents.faust_app import RailwatchApp
from railwatch.agents.threads import fatal_on_error
from railwatch.connectors.settings_file import load_settings

with fatal_on_error():
    app = RailwatchApp(load_settings())
