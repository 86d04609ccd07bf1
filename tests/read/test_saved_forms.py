import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import zipfile

import pytest

from pipeline.errors import UserError
from pipeline.read.archives import zstd
from tests.read.samples import banner, dated, log_set, shadow_log, starter_log, stored_lines, texts, write

SHADOW = shadow_log(6000)  # larger than one read
TREE = {"sub1/ShadowLog": SHADOW, "exec1/StarterLog.slot1_2": starter_log()}
CLEAN = {("sub1", "ShadowLog"): SHADOW, ("exec1", "StarterLog.slot1_2"): starter_log()}


def tar(files, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


FORMS = {
    "gzip": gzip.compress,
    "joined gzip": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]) + b"\0" * 20,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: zstd.compress(data[:999]) + zstd.compress(data[999:]),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16 crlf": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda data: data.decode().encode("utf-16-be"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "title": lambda data: b"Logs of the outage\n\n=====\n" + data,
    "title in gzipped utf-16": lambda data: gzip.compress(("Störung\n" + data.decode()).encode("utf-16")),
    "from a web page": lambda data: data.replace(b" ", b"\xc2\xa0"),
    "coloured by grep": lambda data: data.replace(b"status", b"\x1b[01;31m\x1b[Kstatus\x1b[m\x1b[K"),
    "no last newline": lambda data: data[:-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_lines_under_the_same_ids(tmp_path, form):
    clean = log_set(write(tmp_path / "clean", TREE))
    saved = log_set(write(tmp_path / "saved", {name: FORMS[form](data) for name, data in TREE.items()}))
    assert texts(saved) == CLEAN
    assert stored_lines(saved) == stored_lines(clean)
    assert (saved.problems, saved.files, saved.bytes_read) == ([], 2, saved.total_bytes)


ARCHIVES = {
    "tar": tar,
    "tar.gz": lambda files: tar(files, "w:gz"),
    "tar.bz2": lambda files: tar(files, "w:bz2"),
    "tar.xz": lambda files: tar(files, "w:xz"),
    "tar.zst": lambda files: zstd.compress(tar(files)),
    "zip": zipped,
    "tar.gz of gz": lambda files: tar({f"{name}.gz": gzip.compress(data) for name, data in files.items()}, "w:gz"),
    "zip of tars": lambda files: zipped(
        {name.split("/")[0] + ".tgz": tar({name.split("/")[1]: data}, "w:gz") for name, data in files.items()}
    ),
    "zip from Windows": lambda files: zipped({"logs\\" + name.replace("/", "\\"): files[name] for name in files}),
    "zip from a Mac": lambda files: zipped({**files, "__MACOSX/sub1/._ShadowLog": b"\0\5\26\7"}),
    "tar.gz of a zip": lambda files: tar({"logs.zip": zipped(files)}, "w:gz"),
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_reads_like_its_tree(tmp_path, kind):
    logs = log_set(write(tmp_path, {"attachment": ARCHIVES[kind](TREE)}) / "attachment")
    assert texts(logs) == CLEAN
    assert logs.problems == []
    assert os.listdir(tmp_path) == ["attachment"]


def test_legacy_bytes_are_kept_and_secrets_masked(tmp_path):
    text = dated(["(1.0) (5): ClaimId (<192.0.2.1:9618>#17#6#5ec4e75ec4e7) caf\xe9"]).decode().encode("cp1252")
    (read,) = texts(log_set(write(tmp_path, {"h/ShadowLog": text}))).values()
    assert read == text.replace(b"5ec4e75ec4e7", b"*" * 12)


@pytest.mark.parametrize(
    ("name", "text", "stream"),
    [
        ("SHADOWLOG.TXT", shadow_log(), "ShadowLog"),
        ("export (1).txt", shadow_log(), "ShadowLog"),
        ("StartLog", shadow_log(), "ShadowLog"),
        ("MondayLog", shadow_log(), "ShadowLog"),
        ("STARTERLOG.SLOT1_2.OLD", starter_log(), "StarterLog.slot1_2"),
        ("node7-slot3.log", starter_log(), "StarterLog.slot3"),
        ("StarterLog.12.3", starter_log(), "StarterLog.12.3"),
        ("a", dated(banner("starter", sock="slot1_4_2210_9c1d_77")), "StarterLog.slot1_4"),
        ("b", dated(["slot1: Changing activity: Idle -> Busy"]), "StartLog"),
        ("c", dated(["(pid:5) Shadow pid 7 for job 1.0 exited with status 100"]), "SchedLog"),
        ("my_starter_excerpt", dated(["IO: Failed to read packet header"]), "StarterLog"),
    ],
)
def test_the_daemon_is_told_under_any_name(tmp_path, name, text, stream):
    assert texts(log_set(write(tmp_path, {f"h1/{name}": text}))) == {("h1", stream): text}


def test_a_pipe_is_read(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(shadow_log()))
    os.close(writing)
    assert texts(log_set(f"/dev/fd/{reading}", host="h1")) == {("h1", "ShadowLog"): shadow_log()}
    os.close(reading)


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({}, "nowhere", "nowhere does not exist"),
        ({}, "", "is an empty folder"),
        ({"h/CollectorLog": dated(banner("collector"))}, "", "no event log, history or daemon log"),
        ({"ShadowLog": b""}, "ShadowLog", "ShadowLog is empty"),
        ({"notes": b"Dear list,\n"}, "notes", "no line begins with a time"),
        ({"photo": b"\x89PNG\0\0\0"}, "photo", "it is not text"),
        ({"app": b"2025-03-14 09:00:00 started\n"}, "app", "is no HTCondor log"),
        ({"a.rar": b"Rar!..."}, "a.rar", "packed with RAR"),
        ({"a.zip": zipped(TREE)[:900]}, "a.zip", "damaged or incomplete zip"),
        ({"a.gz": b"\x1f\x8b" + b"junk" * 9}, "a.gz", "is damaged"),
    ],
)
def test_nothing_readable_is_one_clear_error(tmp_path, files, path, message):
    with pytest.raises(UserError, match=message):
        log_set(write(tmp_path, files) / path)


def test_bad_files_are_named_and_the_rest_is_read(tmp_path):
    quiet = {
        "sub1/NegotiatorLog": shadow_log(first=9),
        "sub1/InstanceLock": b"",
        "sub1/SchedLog": b"",
        "sub1/m": dated(banner("collector")),
    }
    logs = log_set(write(tmp_path, {**TREE, **quiet, "README": b"hello\n"}), tmp_path / "gone")
    assert texts(logs) == CLEAN
    assert [problem.split()[0] for problem in logs.problems] == [str(tmp_path / "README"), str(tmp_path / "gone")]


def test_a_cut_off_gzip_file_gives_what_it_has(tmp_path):
    packed = gzip.compress(SHADOW)
    logs = log_set(write(tmp_path, {"h1/ShadowLog.gz": packed[: len(packed) // 2]}))
    (text,) = texts(logs).values()
    assert SHADOW.startswith(text[:-1])
    assert len(text) > len(SHADOW) * 0.4
    assert "ends early" in logs.problems[0]


def test_a_cut_off_tar_archive_gives_what_it_has(tmp_path):
    logs = log_set(write(tmp_path, {"a.tar": tar(TREE)[:100_512]}) / "a.tar")
    assert texts(logs) == {("sub1", "ShadowLog"): SHADOW[:100_000] + b"\n"}
    assert "damaged tar archive" in logs.problems[0]


def test_member_names_and_links_reach_no_file(tmp_path, monkeypatch):
    outside = write(tmp_path / "outside", {"ShadowLog": shadow_log(first=7)}) / "ShadowLog"
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        for name, kind in (("h2/ShadowLog", tarfile.SYMTYPE), ("h3/ShadowLog", tarfile.LNKTYPE)):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = kind, str(outside)
            archive.addfile(link)
        entry = tarfile.TarInfo("../../h1/ShadowLog")
        entry.size = len(SHADOW)
        archive.addfile(entry, io.BytesIO(SHADOW))
    logs = log_set(tmp_path / "a.tgz")
    assert texts(logs) == {("h1", "ShadowLog"): SHADOW}
    assert sorted(os.listdir(tmp_path)) == ["a.tgz", "outside"]


@pytest.mark.parametrize("kind", ["tar.gz", "zip", "tar.gz of gz"])
def test_a_bomb_is_refused_at_once(tmp_path, kind):
    with pytest.raises(UserError, match="more than 500 times its size"):
        log_set(write(tmp_path, {"bomb": ARCHIVES[kind]({"ShadowLog": shadow_log(1) + b"\n" * 40_000_000})}))


def test_deep_nesting_is_refused(tmp_path):
    nested = shadow_log()
    for _ in range(5):
        nested = gzip.compress(nested)
    with pytest.raises(UserError, match="more than 4 layers"):
        log_set(write(tmp_path, {"nested": nested}))


def test_damage_anywhere_in_an_archive_raises_nothing_but_user_errors(tmp_path):
    chance = random.Random(3)
    archives = [pack({"h1/ShadowLog": shadow_log(), "h2/x": starter_log()}) for pack in ARCHIVES.values()]
    outcomes = set()
    for _ in range(600):
        data = bytearray(chance.choice(archives))
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(min(len(data), 3000))] = chance.randrange(256)
        try:
            outcomes.add(bool(texts(log_set(write(tmp_path, {"a": data}) / "a"))))
        except UserError:
            outcomes.add(False)
    assert outcomes == {True, False}
