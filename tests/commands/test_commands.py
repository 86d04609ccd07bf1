"""What an incident's commands touch, by HTCondor's own reading of their constraints."""

import shlex
from random import Random

import pytest

from pipeline.detect.commands.write import MAX_LINE
from pipeline.detect.step import Detector
from pipeline.drivers.local import analyze_records
from pipeline.errors import UserError
from pipeline.knowledge.commands import NAMES, OWN_VALUES, CommandRule, problem_with_command
from pipeline.knowledge.tables import load_knowledge
from pipeline.reports.incident import describe_incident
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from pipeline.state import State
from schemas.records import Incident
from tests.commands.queues import event, held, job_ad, picked, storm, texts
from tests.commands.test_shells import ATTACKS
from tests.core.delivery import SETTINGS, read_chunks
from tests.detect.support import DISK, LOST, MISSING, detect, failures, status, successes
from tools.manual import DOCS

MEMORY = {"cause": "out_of_memory", "side": "user", "suspects": ("job", "cluster"), "ran": True}
JOBS = [f"12.{proc}" for proc in range(6)]


def releases(incident):
    return [text for text in texts(incident, "condor_release") if "SubCode" not in text]


def test_each_submit_host_releases_its_own_held_jobs_and_no_others():
    mine = ["12.0", "12.1", "12.2", "12.3", "12.4", "12.9", "14.0", "15.0"]
    others = [*held(3, "12.5", file="/home/bob/typo"), event("held", 3, "13.0", hold_code=1)]
    (incident,) = detect(
        storm(mine, file="//files1/a/b"), storm(["12.5"], file="//files1/a/b", submit="submit2"), others
    ).incidents
    first, second = (one for one in incident.commands if one.text in releases(incident))
    assert (first.host, first.purpose, second.host) == (
        "submit1",
        "Once the cause is gone, release 8 held jobs",
        "submit2",
    )
    queue = [job_ad(f"{cluster}.{proc}") for cluster in range(11, 17) for proc in range(11)]
    assert (picked([first.text], queue), picked([second.text], queue)) == (set(mine), {"12.5"})
    since = [job_ad("12.0", code=1), job_ad("12.1", code=26), job_ad("12.2", status=2)]
    assert picked([first.text], since) == set()


@pytest.mark.parametrize("shape", ["one cluster", "a cluster each", "scattered", "among other holds"])
def test_up_to_twenty_thousand_jobs_are_released_exactly(shape):
    random = Random(1)
    jobs = {
        "one cluster": [f"7.{proc}" for proc in range(20_000)],
        "a cluster each": [f"{cluster}.0" for cluster in sorted(random.sample(range(1, 60_000), 20_000))],
    }.get(shape) or [f"{7 + n // 5000}.{n % 5000}" for n in sorted(random.sample(range(200_000), 20_000))]
    innocent = set(random.sample(jobs, {"one cluster": 0, "among other holds": 5000}.get(shape, 20)))
    mine = [job for job in jobs if job not in innocent][: None if shape == "a cluster each" else 4000]
    run = detect(storm(mine, every=0), [event("held", 0, job, hold_code=13) for job in sorted(innocent)])
    (incident,) = run.incidents
    lines = releases(incident)
    assert incident.held_jobs == len(mine)
    assert max(len(command.text) for command in incident.commands) <= MAX_LINE
    sample = random.sample(mine, 1000)
    found = picked(lines, [job_ad(job) for job in [*sample, *sorted(innocent)[:1000]]])
    assert not found & innocent
    if shape == "among other holds":
        last = next(one for one in incident.commands if one.text == lines[-1])
        assert "more get their commands once these are released" in last.purpose
        run.feed([event("released", 60, job) for job in mine[:500]])
        assert picked(releases(run.incidents[0]), map(job_ad, [mine[0], mine[500]])) == {mine[500]}
        return
    assert (found, len(lines)) == (set(sample), 1)
    if innocent:  # a job within its ranges that is held later: first untold, then told of
        stranger = next(job for job in (f"{c}.0" for c in range(8, 40)) if job not in jobs)
        assert picked(lines, [job_ad(stranger, at=100)]) == set()
        run.feed([event("held", 1, stranger, hold_code=13)])
        assert picked(releases(run.incidents[0]), [job_ad(stranger, at=1)]) == set()


def test_the_hold_of_waiting_jobs_is_undone_and_nothing_else():
    (incident,) = detect(storm(JOBS)).incidents
    (hold,), undo = texts(incident, "condor_hold"), texts(incident, "condor_release")[-1]
    factory = {"ClusterId": 12, "JobStatus": 1}
    assert picked([hold], [job_ad("12.7", 1), job_ad("12.8", 2), job_ad("13.0", 1), factory]) == {"12.7"}
    tag = int((words := shlex.split(hold))[words.index("-subcode") + 1])
    queue = [job_ad("12.7", code=1, HoldReasonSubCode=tag), job_ad("12.8", code=1, HoldReasonSubCode=0)]
    assert picked([undo], queue) == {"12.7"}


def test_a_request_is_raised_by_each_reasons_figures_and_never_lowered():
    limit = "Job has gone over cgroup memory limit of 2048 megabytes. Last measured usage: 2040 megabytes."
    reasons = [limit] * 3 + ["RSS of 209 MiB is above the 128 MiB requested"] * 2 + ["memory usage exceeded"]
    records = [held(0, job, MEMORY, None, 34, reason) for job, reason in zip(JOBS, reasons, strict=True)]
    (incident,) = detect(*records).incidents
    queue = [job_ad(job, code=34, RequestMemory=128, MemoryUsage=200) for job in JOBS]
    queue[0]["RequestMemory"] = 8000
    edits = {shlex.split(text)[-1]: picked([text], queue) for text in texts(incident, "condor_qedit")}
    assert edits == {"3072": {"12.1", "12.2"}, "384": {"12.3", "12.4"}, "MemoryUsage * 2": {"12.5"}}
    recovery = [one.text.split()[0] for one in incident.commands if one.stage == "recover"]
    assert recovery[:4] == ["condor_qedit"] * 3 + ["condor_release"]


def black_hole(on, count=8, **fields):
    return detect(failures(count, DISK, on=on, every=1, **fields), successes(40, every=1)).incidents[0]


def changes(incident):
    return [command.text for command in incident.commands if command.stage != "check"]


def test_a_host_is_drained_by_its_name_and_a_pilot_by_its_machine():
    assert changes(black_hole("bad.example.org")) == [
        "condor_drain bad.example.org",
        "condor_drain -cancel bad.example.org",
    ]
    pilots = [{"ClusterId": n, "Machine": f"wn{n}"} for n in (7, 70)]
    assert picked(changes(black_hole("wn7", pilot="glidein_1_2")), pilots) == {"7.None"}
    by_address = black_hole("192.0.2.7")
    assert changes(by_address) == []
    slots = [{"ClusterId": n, "MyAddress": f"<192.0.2.{n}:9618?sock=x>"} for n in (7, 70)]
    assert picked(texts(by_address, "condor_status"), slots) == {"7.None"}


def at_site(site):
    pilots = [one for n in range(8) for one in failures(1, DISK, on=f"wn{n}", site=site, pilot="glidein_1_2")]
    (incident,) = detect(pilots, successes(60, every=0.1, site="South")).incidents
    assert incident.kind == "site"
    return incident


@pytest.mark.parametrize("site", ["North T2", "it's; $(up)", 'x" || true || "', "x\\"])
def test_a_sites_name_picks_that_site_or_gives_no_command(site):
    slots = [{"ClusterId": n, "GLIDEIN_Site": name} for n, name in enumerate((site, "South"))]
    assert picked(changes(at_site(site)), slots) == (set() if {'"', "\\"} & set(site) else {"0.None"})


def test_hosts_that_fail_together_are_stopped_together_unless_they_are_cut_off():
    def group(how):
        failed = [one for n in range(6) for one in failures(4, how, on=f"rack{n}", every=1)]
        (incident,) = detect(failed, successes(300, at=-100, every=0.5, ended=None)).incidents
        return incident

    hosts = " ".join(f"rack{n}" for n in range(6))
    assert changes(group(DISK)) == [f"condor_off -peaceful -startd {hosts}", f"condor_on -startd {hosts}"]
    assert (changes(group(LOST)), texts(group(LOST), "condor_status")) == ([], [f"condor_status {hosts}"])


def test_a_dag_that_gave_up_is_run_again_until_it_has_ended_anew():
    def ended(at, job, code):
        fields = {"owner": "ann", "dag_file": "/home/ann/my wf/all.dag", "directory": "/home/ann/my wf"}
        return [event("finished", at, job, "history", exit_code=code, **fields)]

    run = detect(failures(8, DISK, on="bad", every=1, dag_job="7.0"), successes(40, every=1))
    assert texts(run.incidents[0], "setsid") == []
    (again,) = texts(run.feed(ended(100, "7.0", 1)).incidents[0], "setsid")
    assert again.endswith('-u ann -- env -C "/home/ann/my wf" condor_submit_dag "/home/ann/my wf/all.dag"')
    assert texts(run.feed(ended(900, "30.0", 0)).incidents[0], "setsid") == []


@pytest.mark.parametrize("name", [*ATTACKS[::5], "-all", "--help", "a b", "a\nb"])
def test_a_hostile_host_or_owner_is_in_no_command(name):
    by_host = black_hole(name, submit=name, owner=name)
    (by_owner,) = detect(storm(JOBS, submit=name, owner=name, file=None)).incidents
    assert (by_host.commands, by_owner.commands) == ((), ())


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("/data/it's $(here)", [("sh", """namei -l '/data/it'"'"'s $(here)'""")]),
        ("C:\\R&D\\in put", [("cmd", 'icacls "C:\\R&D\\in put"')]),
        ("C:\\$(calc)\\a", [("powershell", "icacls 'C:\\$(calc)\\a'")]),
        ("C:\\%PATH%\\a", []),
        ("/data/a\x1b[2J", []),
        ("-rf", []),
    ],
)
def test_a_path_is_quoted_for_its_hosts_shell(file, expected):
    (incident,) = detect(storm(JOBS, file=file, file_host="submit1", owner="ann")).incidents
    assert [(one.shell, one.text) for one in incident.commands if one.text.startswith(("namei", "icacls"))] == expected


def test_the_shell_follows_the_submit_hosts_system():
    run = detect(storm(JOBS, file=None))
    assert {command.shell for command in run.incidents[0].commands} == {"sh"}
    assert {command.shell for command in run.feed([status("submit1", 9, windows=True)]).incidents[0].commands} == {
        "cmd"
    }


def test_every_cause_has_a_command_of_each_stage_for_each_of_its_culprits():
    knowledge = load_knowledge()
    assert {problem_with_command(rule, knowledge.causes) for rule in knowledge.commands.values()} == {None}
    for name, cause in knowledge.causes.items():
        for kind in cause.suspects:
            how = {"cause": name, "side": cause.side, "suspects": (kind,)}
            files = "https://files1/a/{}" if kind == "file_server" else "/a/b/{}" if kind == "directory" else "/a/b/c"
            own = {"on": "bad"} if kind == "execute_host" else {"job": "1.0"} if kind == "job" else {}
            failed = failures(12, how, file=files, file_host="submit1", every=30, **own)
            if name == "job_fails_on_host":
                failed = successes(12, on="bad", exit_code=1) + successes(12, on="bad", exit_code=1, cluster=2)
            run = detect(failed, successes(60), successes(60, cluster=2)) if own.get("on") else detect(failed)
            assert run.incidents, (name, kind)
            assert {one.stage for one in run.incidents[0].commands} == {"check", "stop", "recover"}, (name, kind)


def test_the_next_step_names_the_culprit_and_not_one_file_of_it():
    advice = "On submit1, check that /data/v7/0.fa exists."
    (incident,) = detect(
        failures(8, MISSING | {"suspects": ("directory",)}, file="/data/v7/{}.fa", next_step=advice)
    ).incidents
    assert incident.next_step == "On submit1, check that each missing file in /data/v7 exists."
    (incident,) = detect(failures(8, MEMORY, next_step="Raise request_memory.")).incidents
    assert incident.next_step == "For cluster submit1#1: Raise request_memory."


def with_rules(tmp_path, text):
    (tmp_path / "rules.toml").write_text(text)
    detector = Detector(Settings(logs=LogSettings(rules=str(tmp_path / "rules.toml"))), State())
    records = [*detector.apply(failures(8, DISK, on="bad", owner="ann") + successes(40)), *detector.finish()]
    return [one for one in records if isinstance(one, Incident)][-1]


OWN = '[[command]]\nid = "own"\nstage = "stop"\npurpose = "Ours"\n'


def test_a_site_adds_changes_and_drops_commands(tmp_path):
    rules = f"""{OWN}run = ["condor_q", "-constraint", "Owner == {{owner:classad}}"]
        [[command]]
        id = "drain"
        run = ["/opt/site/offline", "{{culprit_host}}", "incident {{incident}}"]
        [[command]]
        id = "cancel-drain"
        disabled = true"""
    incident = with_rules(tmp_path, rules)
    assert changes(incident) == [
        """condor_q -constraint 'Owner == "ann"'""",
        f'/opt/site/offline bad "incident {incident.id}"',
    ]


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ('run = ["ls {path}"]', "is a list"),
        ('run = ["ls", "{paht}"]', "there is no {paht}"),
        ('run = ["condor_rm", "-constraint", "{held_jobs}"]', 'needs on = "submit_host"'),
        ('run = ["condor_q", "-constraint", "Cmd == {path}"]', "write {path:classad}"),
        ('run = ["sh", "-c", "ls {path}"]', "must not be part of a script"),
        ('run = ["ssh", "{culprit_host}", "ls", "{path}"]', "must not be part of a script"),
        ('run = ["ls"]\ncauses = ["disk_ful"]', "did you mean disk_full"),
    ],
)
def test_a_sites_command_that_is_wrong_or_unsafe_is_refused(tmp_path, rule, problem):
    with pytest.raises(UserError, match=f"command own: .*{problem}"):
        with_rules(tmp_path, OWN + rule)


def test_the_manual_shows_real_output_and_every_key_and_value():
    page = (DOCS / "commands.md").read_text()
    (incident,) = analyze_records(
        read_chunks(DOCS.parent / "tests/captures/10.1-input-missing/logs"), SETTINGS
    ).incidents
    shown = page.split("```text\n")[1].split("\n```")[0].splitlines()
    assert set(shown) <= set(describe_incident(incident).splitlines())
    names = {*CommandRule.__struct_fields__, *(f"{{{name}}}" for name in NAMES | OWN_VALUES)}
    assert {name for name in names if f"`{name}`" not in page} == set()
