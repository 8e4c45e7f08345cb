from railwatch.cli.options import Config


def command(config: Config = None) -> None:
    """Diagnose and assess the fleet's topics, and write the results to InfluxDB."""
    from railwatch.agents.launch import run_worker
    from railwatch.connectors.settings_file import load_settings

    run_worker(load_settings(config))
