"""Hold reasons, condor_q's output, job ads and events, as people bring them to `explain`."""

import json
from contextlib import ExitStack
from gzip import compress
from xml.sax.saxutils import escape

import pytest

from pipeline.drivers.explain import explain_files, explain_texts
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.paste.files import MAX_PASTE, MAX_TOOL_OUTPUT
from pipeline.reports.explanation import summary_of
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from tests.paste.mangle import MANGLES

SETTINGS = Settings(logs=LogSettings(timezone="UTC", year=2025))
MISSING = (
    "Transfer input files failure at access point ap1 while sending files to execution point slot2@exec4.example.org. "
    "Details: reading from file /home/pat/ref/genome.fa: (errno 2) No such file or directory"
)
MEMORY = "Error from slot1_3@exec2.example.org: Job has gone over cgroup memory limit of 2048 megabytes."
TABLE = f"""
-- Schedd: ap1.example.org : <192.0.2.10:9618?... @ 01/02/25 09:30:00
 ID      OWNER          HELD_SINCE  HOLD_REASON
  41.0   pat            12/31 23:50 {MISSING}
  41.1   pat             1/2  09:00 {MEMORY}
  42.0   sam             1/2  09:05 via condor_hold (by user sam)

Total for query: 3 jobs; 0 completed, 0 removed, 0 idle, 0 running, 3 held, 0 suspended
"""
EVENTS = f"""\
000 (041.000.000) 2025-03-14 09:00:00 Job submitted from host: <192.0.2.10:9618?alias=ap1.example.org>
...
001 (041.000.000) 2025-03-14 09:01:00 Job executing on host: <192.0.2.22:9618?alias=exec2.example.org>
\tSlotName: slot1_3@exec2.example.org
...
012 (041.000.000) 2025-03-14 09:11:00 Job was held.
\t{MEMORY}
\tCode 34 Subcode 102
...
"""
ADS = [
    {"ClusterId": 41, "ProcId": number, "Owner": "pat", "JobStatus": 5, "HoldReason": reason, "HoldReasonCode": code}
    | {"Environment": "KEY=hunter2", "GlobalJobId": f"ap1.example.org#41.{number}#1741942800"}
    for number, (reason, code) in enumerate([(MISSING, 13), (MEMORY, 34)])
]


def explain(text):
    return explain_texts([("-", text.encode())], SETTINGS)


def summary(text):
    return summary_of(explain(text), load_knowledge())


def causes(text):
    return [(attempt.job, attempt.cause) for attempt in explain(text).attempts]


@pytest.mark.parametrize(
    ("form", "job"),
    [
        ("{}", None),
        ('"{}"', None),
        ("My job stops with `{}` every time.", None),
        ("Hold reason: {}", None),
        ('HoldReason = "{}"', None),
        ('  "HoldReason": "{}",', None),
        ("41.000:  Job is held.\n\nHold reason: {}\n\nLast successful match: Fri Mar 14 09:00:00 2025", "41.0"),
        ("41.0 13 2 {}", "41.0"),
        (" ID  HoldReasonCode HoldReason\n41.0 13             {}", "41.0"),
        ("41.0\tpat\t{}", "41.0"),
        ("Job 41.0 is held: {}", "41.0"),
        ("2025-03-14 09:00:00,123 ERROR [scheduler] job 41.0 held: {}", "41.0"),
        ("Job was held.\n\t{}\n\tCode 13 Subcode 2", None),
        ("{}\0", None),
        ("$ condor_q -af HoldReason\n{}\n$", None),
    ],
)
def test_a_reason_in_any_wrapping_gives_its_cause_file_and_host(form, job):
    (attempt,) = (found := explain(form.format(MISSING))).attempts
    assert not any("Left out" in note for note in found.notes)
    assert (attempt.job, attempt.cause, attempt.file) == (job, "input_missing", "/home/pat/ref/genome.fa")
    assert (attempt.execute_host, attempt.hold_reason) == ("exec4.example.org", MISSING)


@pytest.mark.parametrize("mangle", MANGLES)
def test_a_mangled_reason_table_or_event_gives_the_clean_answer(mangle):
    def mailed(text):
        return MANGLES[mangle](f"Hello,\n\n{text}\n\nAny ideas?\n")

    assert causes(mailed(MISSING)) == [(None, "input_missing")]
    assert causes(mailed(TABLE)) == causes(TABLE)
    assert causes(mailed(EVENTS)) == [("41.0", "out_of_memory")]


def test_the_table_of_condor_q_gives_each_job_its_owner_and_year():
    first, second, by_hand = explain(TABLE).attempts
    assert (first.job, first.owner, first.submit_host, first.started) == ("41.0", "pat", "ap1.example.org", 1735689000)
    assert (second.cause, by_hand.outcome, by_hand.held) == ("out_of_memory", "evicted", True)
    assert summary(TABLE).sections[-1].title.endswith("was held: a person put the job on hold.")


def test_counted_reasons_are_counted():
    answer = summary(f"    120 {MEMORY}\n      3 {MISSING}\n").answer
    assert [line.split()[0] for line in answer] == ["123", "120:", "3:"]


def as_long(ad):
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in ad.items())


def as_xml(ad):
    values = {name: f"<i>{v}</i>" if type(v) is int else f"<s>{escape(v)}</s>" for name, v in ad.items()}
    return "<c>\n" + "".join(f'    <a n="{name}">{value}</a>\n' for name, value in values.items()) + "</c>\n"


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(as_long, ADS)),
        json.dumps(ADS, indent=2),
        "\n".join(map(json.dumps, ADS)),
        '<?xml version="1.0"?>\n<classads>\n' + "".join(map(as_xml, ADS)) + "</classads>\n",
        "\n,\n".join("[ Rank = a + b; " + "; ".join(as_long(ad).splitlines()) + " ]" for ad in ADS),
    ],
    ids=["long", "json", "jsonl", "xml", "new"],
)
def test_several_ads_in_each_format(text):
    found = explain(text)
    assert [(one.job, one.cause, one.hold_code, one.submit_host) for one in found.attempts] == [
        ("41.0", "input_missing", 13, "ap1.example.org"),
        ("41.1", "out_of_memory", 34, "ap1.example.org"),
    ]
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize(
    ("text", "job"),
    [
        (" ".join(EVENTS.split()), "41.0"),
        (EVENTS.replace("\t", "").replace("...\n", ""), "41.0"),
        (EVENTS.replace("041.000.000", "xxx.xxx.xxx"), None),
        (f"{EVENTS}\ncondor_q says:\n\n{MEMORY}", "41.0"),
    ],
    ids=["one line", "no indents or dots", "ids crossed out", "reason quoted again"],
)
def test_events_as_people_change_them(text, job):
    (attempt,) = explain(text).attempts
    assert (attempt.job, attempt.cause, attempt.hold_code, attempt.seconds_lost) == (job, "out_of_memory", 34, 600)


def test_a_removal_by_a_sites_limit_is_explained_though_it_is_no_failure():
    reason = "Job removed by SYSTEM_PERIODIC_REMOVE due to wall time exceeded allowed max."
    began = EVENTS.split("...\n")[1]
    text = f"{began}...\n009 (041.000.000) 2025-03-14 09:21:00 Job was aborted.\n\t{reason}\n...\n"
    assert [attempt.outcome for attempt in explain(text).attempts] == ["removed"]
    section = summary(text).sections[-1]
    assert section.title.endswith("was removed: the job ran longer than it is allowed to.")
    assert "submit the job again" in dict(section.facts)["Next step"]


def test_a_reason_that_an_editor_cut_with_backslashes_is_whole():
    cut = "\\\n".join(MISSING[at : at + 79] for at in range(0, len(MISSING), 79))
    assert [attempt.hold_reason for attempt in explain(cut).attempts] == [MISSING]


def test_a_holds_code_alone_gives_its_cause():
    assert causes("HoldReasonCode = 34\nHoldReasonSubCode = 102") == [(None, "out_of_memory")]


def test_a_removal_alone_is_told():
    (story,) = explain("009 (041.000.000) 03/14 09:00:00 Job was aborted.\n\tRemoved: too much disk space").jobs
    assert story.headline == "Job 41.0 was removed: the job went over its disk limit."


@pytest.mark.parametrize(
    ("ending", "meaning"),
    [
        ("(0) Abnormal termination (signal 11)", "SIGSEGV"),
        ("(1) Normal termination (return value 137)", "from a shell, that is SIGKILL"),
        ("(1) Normal termination (return value 127)", "was not found"),
        ("(1) Normal termination (return value -1073741819)", "access violation"),
    ],
)
def test_a_jobs_own_bad_end_is_no_failure_but_is_put_in_words(ending, meaning):
    found = summary(f"005 (041.000.000) 03/14 09:00:00 Job terminated.\n\t{ending}")
    assert (found.answer, meaning in found.sections[-1].title) == (["No failure shows in 1 attempt."], True)


def test_a_reason_that_no_rule_knows_blames_nobody():
    (attempt,) = explain("Hold reason: The moon is in the wrong phase").attempts
    assert (attempt.cause, attempt.side, attempt.error) == ("unknown", None, "The moon is in the wrong phase")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.partition("  41.0")[0], "condor_q -hold, with no held job"),
        ("OWNER BATCH_NAME SUBMITTED DONE RUN IDLE\npat ID: 4 3/14 09:00 _ 1 _", "condor_q's table; bring"),
        ("Name OpSys Arch State Activity\nslot1@exec1 LINUX X86_64 Unclaimed Idle", "condor_status"),
        ("executable = run.sh\nlog = job.log\nqueue", "a submit file; bring the file that its `log =`"),
        ("Traceback (most recent call last):\n  File x\nKeyError: 1", "a program's own error output"),
    ],
)
def test_other_text_is_named_with_what_to_bring(text, message):
    with pytest.raises(UserError, match=message):
        explain(text)


def causes_in_file(path, data):
    path.write_bytes(data)
    with ExitStack() as stack:
        return [attempt.cause for attempt in explain_files([str(path)], SETTINGS, None, stack).attempts]


def test_a_packed_paste_is_unpacked(tmp_path):
    assert causes_in_file(tmp_path / "why.gz", compress(MEMORY.encode())) == ["out_of_memory"]


def test_a_large_log_is_analysed_and_so_is_a_large_output_of_a_tool(tmp_path):
    filler = "008 (001.000.000) 2025-03-14 08:00:00 " + "x" * 4000 + "\n...\n"
    assert causes_in_file(tmp_path / "job.log", (filler * (MAX_PASTE // 4000) + EVENTS).encode()) == ["out_of_memory"]
    ads = json.dumps([ad | {"Notes": "x" * MAX_PASTE} for ad in ADS], indent=2)
    assert causes_in_file(tmp_path / "ads.json", ads.encode()) == ["input_missing", "out_of_memory"]


def test_past_the_limit_it_says_so_and_names_no_other_command(tmp_path):
    with pytest.raises(UserError, match="16 MiB in 200 files at most") as refusal:
        causes_in_file(tmp_path / "notes.txt", b"some words\n" * (MAX_TOOL_OUTPUT // 10))
    assert "condorscope" not in str(refusal.value)
