"""One Markdown file per ticket, rewritten as its incident changes."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pipeline.settings.tickets import TargetSettings
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import markdown, markdown_line
from pipeline.tickets.targets.base import Guard, Message, Target, TargetError
from schemas.records import derive_id


class FilesSettings(TargetSettings, kw_only=True):
    is_archive = True

    directory: Annotated[str, Meta(min_length=1, description="Where the Markdown files go.")]


class Files(Target):
    def __init__(self, options: FilesSettings, timeout: float) -> None:
        self._directory = Path(options.directory)

    @staticmethod
    def preview(options: object, message: Message) -> str:
        document = message.comment if message.event == "merged" else message.body
        return f"# {markdown_line(message.title)}\n\n{markdown(document)}\n"

    def check(self) -> str:
        nearest = next(path for path in (self._directory, *self._directory.absolute().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise TargetError(f"{nearest} is no directory that this user can write to", permanent=True)
        return f"{self._directory} can be written"

    def create(self, message: Message, guard: Guard) -> Ref:
        path = self.write(message)
        return Ref(path.name, path.absolute().as_uri())

    def update(self, ref: Ref, message: Message) -> None:
        self.write(message)

    def path(self, incident_id: str) -> Path:
        harmless = re.fullmatch(r"[a-z0-9][a-z0-9-]{0,63}", incident_id)
        return self._directory / f"{incident_id if harmless else derive_id(incident_id)}.md"

    def make_directory(self) -> None:
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TargetError(f"cannot make the directory {self._directory}: {error.strerror}") from None

    def write(self, message: Message) -> Path:
        self.make_directory()
        path = self.path(message.incident_id)
        aside = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with aside.open("w", encoding="utf-8") as file:
                file.write(self.preview(None, message))
                file.flush()
                os.fsync(file.fileno())  # the journal is about to say that it is written
            aside.replace(path)
        except OSError as error:
            with suppress(OSError):
                aside.unlink()
            raise TargetError(f"cannot write {path}: {error.strerror}") from None
        return path

    def remove(self, incident_id: str) -> None:
        try:
            self.path(incident_id).unlink(missing_ok=True)
        except OSError as error:
            raise TargetError(f"cannot remove {self.path(incident_id)}: {error.strerror}") from None


SETTINGS, TARGET = FilesSettings, Files
