"""Recognises a bundle, and reads its logs as they were read when the incident was found."""

import os
import tarfile
import zlib
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pipeline.drivers.bundle.manifest import BUNDLE_VERSION, MANIFEST, Manifest
from pipeline.drivers.bundle.verdict import DisputeVerdict, judge
from pipeline.errors import UserError
from pipeline.read.logs import LogSet
from pipeline.settings.root import Settings
from schemas.raw import Chunk, Gap
from schemas.records import Incident

_MAX_MANIFEST_BYTES = 32 << 20
# The settings that decide a blame. None names a file or a server, so those of a stranger's bundle are harmless.
_KEPT_LOG_SETTINGS = ("date_order", "site_attribute", "attributes")
_KEPT_SECTIONS = ("pair", "detect")


def changed_settings(settings: Settings) -> dict[str, dict[str, Any]]:
    """The settings that a bundle keeps, as far as they differ from their defaults."""
    ours, defaults = msgspec.to_builtins(settings), msgspec.to_builtins(Settings())
    return _kept(
        {
            section: {name: value for name, value in ours[section].items() if value != defaults[section][name]}
            for section in ("logs", *_KEPT_SECTIONS)
        }
    )


def _kept(sections: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    logs = {name: value for name, value in sections.get("logs", {}).items() if name in _KEPT_LOG_SETTINGS}
    return {"logs": logs} | {name: sections.get(name, {}) for name in _KEPT_SECTIONS}


def read_manifest(path: str | os.PathLike[str]) -> Manifest | None:
    """None for anything but a bundle."""
    if (data := _manifest_bytes(Path(path))) is None:
        return None
    try:
        version = msgspec.json.decode(data, type=dict[str, msgspec.Raw]).get("version", b"0")
        if msgspec.json.decode(version, type=int) > BUNDLE_VERSION:
            raise UserError(f"{path} is a bundle of a later condorscope: upgrade this one")
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise UserError(f"{MANIFEST} in {path} is damaged: {error}") from None


def _manifest_bytes(path: Path) -> bytes | None:
    try:
        if (path / MANIFEST).is_file():
            with (path / MANIFEST).open("rb") as unpacked:
                return unpacked.read(_MAX_MANIFEST_BYTES)
        if path.is_file():  # under any name, as mail programs and trackers rename attachments
            with tarfile.open(path, "r|gz") as archive:
                first = archive.next()
                if first and first.name == MANIFEST and (packed := archive.extractfile(first)):
                    return packed.read(_MAX_MANIFEST_BYTES)
    except (OSError, EOFError, zlib.error, tarfile.TarError):  # whoever reads it as logs will say what is wrong
        pass
    return None


def bundle_settings(manifest: Manifest, settings: Settings) -> Settings:
    """The bundle's settings, but for those that `settings` has changed: so a cure can be tried on it."""
    own, sections = changed_settings(settings), {}
    for name, values in _kept(manifest.settings).items():
        section = getattr(settings, name)
        known = {key: value for key, value in values.items() if key in section.__struct_fields__}
        try:
            sections[name] = msgspec.convert(msgspec.to_builtins(section) | known | own[name], type(section))
        except msgspec.ValidationError as error:
            raise UserError(f"the bundle's settings in [{name}] are wrong: {error}") from None
    sections["logs"] = replace(sections["logs"], timezone="UTC", year=manifest.year)
    return replace(settings, pool=manifest.answer.pool, **sections)


class BundleLogs(LogSet):
    """Gives each host its own name and zone again. Takes the settings that `bundle_settings` returns."""

    def __init__(self, path: str | os.PathLike[str], manifest: Manifest, settings: Settings) -> None:
        super().__init__([path], settings)
        self.problems[:] = [problem for problem in self.problems if MANIFEST not in problem]
        self._manifest = manifest

    def judge(self, incidents: Iterable[Incident]) -> DisputeVerdict:
        return judge(self._manifest, incidents)

    def chunks(self, hosts: Container[str] | None = None) -> Iterator[Chunk | Gap]:
        for chunk in super().chunks(hosts):
            if not (host := self._manifest.hosts.get(chunk.host)):
                yield chunk
            elif isinstance(chunk, Gap):
                yield chunk._replace(host=host.name)
            else:
                clock = chunk.clock - host.utc_offset
                yield chunk._replace(host=host.name, clock=clock, utc_offset=host.utc_offset, timezone=None)
