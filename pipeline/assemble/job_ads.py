"""What a job ad says of the job, whichever record carries it."""

import posixpath
import re
from collections.abc import Sequence

from pipeline.assemble.effects import fill_in, learn
from pipeline.parse.classads import Ad
from pipeline.parse.faults import MAX_TEXT, as_the_owner_knows_it
from schemas.halves import Half
from schemas.records import MAX_INPUT_FILES

MAX_NAME = 256
_WHOLE = re.compile(r"[/\\]|[A-Za-z]:[/\\]|[A-Za-z][\w+.-]+://")
_ALSO_SENT = (("in", "transferin"), ("cmd", "transferexecutable"))  # each with the flag that turns that off
_NO_INPUT = ("/dev/null", "NUL")


def learn_about_job(half: Half, ad: Ad, site_attributes: Sequence[str]) -> None:
    half.owner = owner_in(ad) or half.owner
    fill_in(half, {"program": ad.text("cmd")})
    dag, image = ad.integer("dagmanjobid"), ad.text("containerimage", "dockerimage")
    site = name_in(ad, *site_attributes)
    learn(
        half,
        site=None if site and (site.startswith("$$") or site == "Unknown") else site,  # the match did not fill it in
        cpus=ad.integer("cpusprovisioned", "requestcpus"),
        gpus=ad.integer("gpusprovisioned", "requestgpus"),
        memory_mb=ad.integer("memoryprovisioned", "requestmemory"),
        accounting_group=name_in(ad, "acctgroup", "accountinggroup"),
        dag_job=None if dag is None else f"{dag}.0",
        dag_node=name_in(ad, "dagnodename"),
        container_image=image and image.partition("?")[0][:MAX_TEXT],
        input_files=_input_files(ad) or None,
    )


def owner_in(ad: Ad) -> str | None:
    return name_in(ad, "owner") or (name_in(ad, "user") or "").partition("@")[0] or None


def name_in(ad: Ad, *names: str) -> str | None:
    text = ad.text(*names)
    return text and text[:MAX_NAME]


def _input_files(ad: Ad) -> tuple[str, ...]:
    if ad.text("shouldtransferfiles") == "NO":
        return ()
    names = (ad.text("transferinput") or "").split(",", MAX_INPUT_FILES)[:MAX_INPUT_FILES]
    names += [ad.text(name) or "" for name, flag in _ALSO_SENT if ad.get(flag) is not False]
    folder = ad.text("iwd")
    paths = (_whole_path(name.strip()[:MAX_TEXT], folder) for name in names if name.strip() not in ("", *_NO_INPUT))
    return tuple(dict.fromkeys(path for path in paths if path))[:MAX_INPUT_FILES]


def _whole_path(name: str, folder: str | None) -> str | None:
    if "://" in name:
        return as_the_owner_knows_it(name)
    if _WHOLE.match(name) or not folder:
        return name
    folder = folder[:MAX_TEXT]
    return posixpath.join(folder, name) if folder.startswith("/") else folder.rstrip("\\") + "\\" + name
