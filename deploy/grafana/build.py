"""Writes the dashboards' JSON."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.boards import health, hosts, hours, incident, job, overview, owners, sites

FOLDER = Path(__file__).parent / "dashboards"


def generated() -> dict[str, str]:
    """Each file's name and text."""
    boards = [module.build() for module in (overview, incident, job, hosts, sites, owners, hours, health)]
    return {
        f"{board.uid}.json": json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n" for board in boards
    }


if __name__ == "__main__":
    for name, text in generated().items():
        (FOLDER / name).write_text(text)
