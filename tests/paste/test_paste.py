import random
import re
from collections import defaultdict

import pytest

from pipeline.demo import DEMO_LOGS
from pipeline.drivers.paste import analyze_paste
from pipeline.errors import UserError
from pipeline.paste.paste import read_paste
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from shippers.mask import mask
from tests.paste.bits import BITS, SHADOW, STARTER
from tests.paste.mangle import MANGLES, quote, terminal, wrap

SETTINGS = Settings(logs=LogSettings(timezone="UTC"))


def paste(text, host=None):
    return read_paste([("-", text if isinstance(text, bytes) else text.encode())], SETTINGS, host)


def logs_in(text):
    logs = defaultdict(list)
    for chunk in paste(text).chunks:
        logs[re.split("[.:]", chunk.stream)[0]] += [" ".join(line.split()) for line in chunk.data.decode().splitlines()]
    return dict(logs)


def excerpt(path, start=25):
    lines = mask((DEMO_LOGS / "linux" / path).read_bytes()).decode().splitlines()
    return [line for line in lines if line.count(lines[0][:8]) == 1][start : start + 45]


EXCERPTS = {
    "StarterLog": excerpt("exec3.example.org/StarterLog.slot1_1"),
    "ShadowLog": excerpt("submit1.example.org/ShadowLog", 60),
    "StartLog": excerpt("exec3.example.org/StartLog", 90),
    "SchedLog": excerpt("submit1.example.org/SchedLog"),
}


def mail(captions=True):
    logs = (f"Here is the {name}:\n" * captions + "\n".join(lines) for name, lines in EXCERPTS.items())
    return "\n\n".join(["Hello,\n\nour jobs fail on one machine.", *logs]) + "\nDoes anyone know why?\n-- \nPat\n"


@pytest.mark.parametrize("captions", [True, False])
@pytest.mark.parametrize("mangle", MANGLES)
def test_real_lines_come_back_whole_and_in_their_logs(mangle, captions):
    wanted = {name: [" ".join(line.split()) for line in lines] for name, lines in EXCERPTS.items()}
    assert logs_in(MANGLES[mangle](mail(captions))) == wanted


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_any_usual_encoding(encoding):
    assert logs_in(f"{SHADOW}no caf\xe9 \u201cx\u201d".encode(encoding)) == {"ShadowLog": [f'{SHADOW}no caf\xe9 "x"']}


def test_a_reply_that_quotes_the_lines_again_adds_nothing():
    assert logs_in(f"{mail()}\nOn Friday Pat wrote:\n{quote(wrap(mail()))}") == logs_in(mail())


@pytest.mark.parametrize(
    "lines",
    [
        [f"{SHADOW}waiting for reconnect", f"{SHADOW}IO: Failed"],
        ["9/23 16:47:02 (1.0) (5): errno = 104", "9/23 16:47:03 (1.0) (5): exit 4", "9/23 16:47:04 (1.0) (5): x"],
        [
            "9/23 16:47:02 ** Log last touched 9/22 10:00:00",
            "9/23 16:47:03 (1.0) (5): Renewal: Thu Sep 22 01:22:15 2005",
        ],
        ["1741942800 (1.0) (5): lease 1741942801 ended", "1741942802 (1.0) (5): next"],
    ],
)
@pytest.mark.parametrize("glue", ["", " "])
def test_run_together_lines_are_parted_and_quoted_times_are_not(lines, glue):
    assert logs_in(glue.join(lines)) == {"ShadowLog": lines}


@pytest.mark.parametrize(
    "form",
    ["[10:32] pat: {}", "```{}```", "`{}`", "/var/log/condor/ShadowLog:{}", "ShadowLog-812-{}", "   12\t{}", "| {}"],
)
def test_what_stands_before_a_line_is_dropped(form):
    lines = [f"{SHADOW}one", f"{SHADOW}two"]
    assert logs_in("\n".join(map(form.format, lines))) == {"ShadowLog": lines}


def test_prose_with_a_time_in_it_is_no_log_line():
    prose = "Sent: 3/14/2025 9:10:00 AM\nOn 03/14/25 09:05:00 Pat wrote:\nIt began at 03/14/25 08:00:00 or so.\n"
    assert logs_in(f"{prose}\n{SHADOW}one") == {"ShadowLog": [f"{SHADOW}one"]}


def test_a_caption_places_lines_that_any_daemon_could_write():
    line = f"{STARTER}IO: Failed to read packet header"
    (chunk,) = paste(f"From StarterLog.slot1_3 on exec7.example.org:\n{line}").chunks
    assert (chunk.host, chunk.stream) == ("exec7.example.org", "StarterLog.slot1_3")
    with pytest.raises(UserError, match="1 line that any daemon could have written"):
        paste(line)


def test_other_daemons_are_left_out_with_a_note():
    read = paste(f"MasterLog:\n03/14/25 09:00:00 Started process condor_startd\n\nShadowLog:\n{SHADOW}one")
    assert [chunk.data for chunk in read.chunks] == [f"{SHADOW}one\n".encode()]
    assert "the master's lines" in read.notes[0]


def test_a_crossed_out_host_becomes_its_address():
    text = f"{SHADOW}Request to run on slot2@xxxxxxxx <192.0.2.9:9618> was ACCEPTED\n{SHADOW}from slot2@xxxxxxxx: x"
    assert logs_in(text)["ShadowLog"][1] == f"{SHADOW}from slot2@192.0.2.9: x"


SECRETS = {
    'ClaimId (<192.0.2.9:9618?addrs=192.0.2.9-9618>#1756880000#6#[Encryption="YES";]{}) and more': "ab" * 32,
    "Received match <192.0.2.9:1028>#{} for slot": "4747474747",
    "About to exec /var/lib/condor/execute/dir_88/run.sh --user pat --password {}": "abababab",
    "failed to fetch https://files.example.org/a/b/c.tar?X-Amz-Signature={}&x=1 (403)": "ab" * 20,
    "failed to fetch https://pat:{}@files.example.org/c.tar now": "ab" * 8,
    "token eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJwYXQifQ.{} was refused": "ab" * 30,
}


@pytest.mark.parametrize("message", SECRETS)
def test_a_secret_is_masked_wherever_the_line_breaks(message):
    secret = SECRETS[message]
    line = SHADOW + message.format(secret)
    texts = [f"{line[:at]}\n{line[at:]}" for at in range(len(SHADOW), len(line))]
    texts += [cut(line, width) for cut in (terminal, lambda *a: wrap(*a, cut_words=True)) for width in range(40, 100)]
    for text in [*texts, *map(quote, texts)]:
        (chunk,) = paste(text).chunks
        assert secret[:4].encode() not in chunk.data, text


AD = """\
GlobalJobId = "ap1.example.org#31.2#1700000000"
Requirements = (NumShadowStarts == 3)
AutoClusterAttrs = "Requirements"NumShadowExceptions = 61
Environment = "TOKEN=hunter2 A=1"
HoldReason = "Failed to fetch https://pat:hunter2@files.example.org/a.tar from the
server"
NumJobStarts = 1NumShadowStarts = 64
"""


def test_a_job_ad_gives_its_history_and_no_secret():
    (ad,) = paste(AD).ads
    assert (ad.submit_host, ad.job, ad.shadow_starts, ad.shadow_exceptions) == ("ap1.example.org", "31.2", 64, 61)
    assert ad.retry_loop
    assert ad.hold_reason == "Failed to fetch https://***********@files.example.org/a.tar from the server"


def test_a_job_that_runs_each_time_it_starts_is_no_retry_loop():
    assert not paste("ClusterId = 3\nProcId = 0\nNumShadowStarts = 40\nNumJobStarts = 39").ads[0].retry_loop


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "is empty"),
        (b"\x89PNG\0\1\xff", "is not text"),
        (b"Our jobs use too much memory.\n\nWhy?", "found no hold"),
    ],
    ids=["empty", "binary", "prose"],
)
def test_what_is_no_paste_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        paste(text)


def test_fuzzed_pastes_give_an_answer_or_a_user_error():
    chance = random.Random(8)
    sources = [mangle(mail()) + AD for mangle in MANGLES.values()]
    answered = 0
    for _ in range(300):
        text = chance.choice(sources)
        start = chance.randrange(len(text)) * (chance.random() < 0.8)
        text = text[start : start + chance.choice([30, 300, 3000])]
        for _ in range(chance.randrange(20)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(BITS) + text[at + chance.choice([0, 0, 1, 40]) :]
        try:
            analyze_paste(paste(text), SETTINGS)
            answered += 1
        except UserError:
            pass
    assert answered > 150
