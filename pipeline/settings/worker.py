from typing import Annotated

from msgspec import Meta

from pipeline.settings.section import Section


class WorkerSettings(Section):
    listen: Annotated[
        str | None,
        Meta(
            description="ADDRESS:PORT for /metrics and /health, or `off`. "
            "Default: the first free port from 6066 on 127.0.0.1."
        ),
    ] = None
    directory: Annotated[str, Meta(description="Markdown tickets go to `tickets` in this folder by default.")] = "."
    commit_interval: Annotated[
        float,
        Meta(ge=0.05, le=30, description="Seconds between commits. A failure is committed sooner, a backlog later."),
    ] = 1
    session_timeout: Annotated[
        float, Meta(ge=1, le=300, description="Seconds of silence after which the others take a worker's partitions.")
    ] = 10
