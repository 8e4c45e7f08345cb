from pathlib import Path

from grafana.files import generated_files
from railwatch.connectors.grafana_files import write_files

write_files(Path(__file__).parent, generated_files())
