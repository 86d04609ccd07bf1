import pytest

from pipeline.detect.observe.culprits import Culprit, deepest_of
from pipeline.detect.observe.failures import failure_of
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.settings.detect import CauseSettings
from tests.detect.support import (
    BROKEN,
    DISK,
    FROZEN,
    LOST,
    MISSING,
    STORAGE,
    UNKNOWN,
    attempt,
    detect,
    failure,
    failures,
    successes,
)


def test_five_failures_in_ten_minutes_are_a_storm_and_fewer_or_slower_are_not():
    assert detect(failures(5, DISK, on="sick", at=500, every=150)).culprits == [("execute_host", "sick")]
    assert detect(failures(4, DISK, on="sick")).culprits == []
    assert detect(failures(9, DISK, on="sick", every=151)).culprits == []


def test_a_black_hole_shows_its_figures():
    (incident,) = detect(failures(34, DISK, on="sick", every=1), successes(210, every=0.1)).incidents
    assert incident.title == "34 attempts failed on execute host sick: why"
    assert incident.evidence[:2] == (
        "34 attempts on this host failed, while none started well.",
        "Elsewhere in that time, none failed in this way and 210 started well.",
    )
    assert incident.ruled_out == ("Not the jobs: 210 attempts of their clusters started well elsewhere.",)
    assert (incident.attempts, incident.jobs, incident.hosts) == (34, 34, 1)
    assert incident.opened == incident.first_failure + 4


def test_a_missing_file_is_not_the_fault_of_the_host_that_met_it():
    storm = [
        *failures(9, MISSING, file="/data/ref.fa", on="one"),
        *failures(9, MISSING, file="/data/ref.fa", on="one", cluster=2),
    ]
    (incident,) = detect(storm).incidents
    assert (incident.kind, incident.key) == ("file", "/data/ref.fa")
    assert "Not one: every failure was there, but an execute host cannot cause this one." in incident.ruled_out
    assert "stand in" in incident.evidence[0]


def test_the_directory_is_the_deepest_common_one_despite_a_stray():
    stray = failure(20, MISSING, file="/data/runs/other/typo", cluster=9)
    run = detect(failures(12, MISSING, file="/data/runs/7/{}.dat"), [stray])
    assert run.culprits == [("directory", "/data/runs/7")]
    assert stray.id not in run.members


def test_a_server_is_one_incident_and_not_one_for_each_file():
    files = [r"\\files1\apps\a.dll", r"\\FILES1\apps\b.dll", r"\\files1\data\c.bin", "//files1/maps/d.tif"]
    run = detect(*(failures(8, STORAGE, file=file, cluster=n) for n, file in enumerate(files)))
    assert run.culprits == [("file_server", r"\\files1")]
    assert run.incidents[0].title == r"32 attempts failed reading from \\files1: why"


def test_spellings_of_a_windows_path_count_together():
    spellings = [r"\\Files1\Apps\A.dll", r"\\files1\Apps\A.dll", r"\\?\UNC\files1\apps\a.DLL"]
    run = detect(*(failures(2, MISSING, file=file) for file in spellings))
    assert run.culprits == [("file", r"\\files1\Apps\A.dll")]


@pytest.mark.parametrize("how", [MISSING, STORAGE])
def test_a_directory_that_fails_on_two_submit_hosts_is_one_incident_that_names_both(how):
    run = detect(*(failures(3, how, file=f"/nfs/lab/{host}/{{}}", submit=host) for host in ("s1", "s2")))
    assert [each.title for each in run.incidents] == ["6 attempts failed reading from /nfs/lab on s1, s2: why"]


def test_storms_at_one_time_stay_apart():
    run = detect(
        failures(10, MISSING, file="/data/a/x", cluster=1),
        failures(12, MISSING, file="/data/b/y", cluster=2),
        failures(30, LOST, on="sick1", cluster=3),
        failures(30, LOST, on="sick2", cluster=3),
        successes(140, every=1, cluster=3),
    )
    assert run.culprits == [
        ("execute_host", "sick1"),
        ("execute_host", "sick2"),
        ("file", "/data/a/x"),
        ("file", "/data/b/y"),
    ]
    assert sum(incident.attempts for incident in run.incidents) == len(run.members) == 82


def test_a_lost_tree_is_one_incident_however_many_branches_storm():
    run = detect(*(failures(6, MISSING, file=f"/data/tree/{n}/{{}}", cluster=n) for n in range(8)))
    assert run.culprits == [("directory", "/data/tree")]


@pytest.mark.parametrize("healthy", [0, 20])
def test_a_sick_submit_host_is_not_many_execute_hosts(healthy):
    groups = [failures(10, FROZEN, on=f"e{n}") for n in range(30)]
    groups += [successes(healthy, on=f"e{n}", every=2) for n in range(30)]
    assert detect(*groups).culprits == [("submit_host", "submit1")]


def test_one_fault_seen_as_several_causes_is_one_incident():
    (incident,) = detect(failures(4, LOST, on="sick"), failures(3, BROKEN, on="sick")).incidents
    assert (incident.key, incident.cause, incident.attempts) == ("sick", "connection_lost", 7)


def test_a_cluster_is_blamed_where_its_hosts_do_well():
    assert detect(failures(20, BROKEN), successes(100, every=1, cluster=2)).culprits == [("cluster", "submit1#1")]


def test_jobs_that_loop_in_a_healthy_cluster_are_one_incident():
    loops = [failures(6, BROKEN, job=f"1.{n}", every=60) for n in range(12)]
    assert detect(*loops, successes(3000, every=0.1)).culprits == [("cluster", "submit1#1")]


def test_failures_among_many_successes_are_no_storm():
    assert detect(failures(20, LOST, every=25), successes(1000, every=0.5)).culprits == []


def test_running_attempts_count_as_good_starts():
    running = [attempt(n / 2, ran=True, ended=None) for n in range(1000)]
    assert detect(failures(20, BROKEN, every=25), running).culprits == []


def test_unrelated_typos_under_home_are_no_storm():
    typos = [failure(n * 20, MISSING, file=f"/home/user{n}/typo", cluster=100 + n) for n in range(25)]
    assert detect(typos, successes(1000, every=0.5)).culprits == []


def test_a_flaky_host_must_rise_above_its_usual_rate():
    def last_hour(history):
        return detect(
            history, failures(9, DISK, on="flaky", at=18000, every=60), successes(25, on="flaky", at=18000, every=20)
        )

    usual = [*failures(100, DISK, on="flaky", every=170), *successes(400, on="flaky", every=42)]
    assert last_hour(usual).culprits == []
    assert last_hour(successes(400, on="flaky", every=42)).culprits == [("execute_host", "flaky")]


def test_a_long_partial_storm_does_not_become_usual():
    hours = 9 * 3600
    (incident,) = detect(
        failures(hours // 30, DISK, on="h", every=30), successes(hours // 12, on="h", every=12)
    ).incidents
    assert incident.attempts == hours // 30


def test_overload_is_told_from_outage():
    def load_sentence(calm):
        bursts = [failures(30, STORAGE, file=r"\\fs\a\b", at=minute * 60, every=1) for minute in (0, 3, 6)]
        return detect(*bursts, *(calm(minute * 60) for minute in (1, 2, 4, 5))).incidents[0].evidence[-1]

    assert load_sentence(lambda at: successes(4, at=at)) == (
        "Failures rise with load, which points to overload: "
        "90 of 90 failed in minutes when more than 4 attempts started, 0 of 16 in calmer minutes."
    )
    assert "outage" in load_sentence(lambda at: failures(4, STORAGE, file=r"\\fs\a\b", at=at))


def test_unknown_errors_storm_only_with_their_own_wording():
    users = ["ann", "bob", "cy", "dee", "eve", "flo"]
    alike = [
        failure(n, UNKNOWN, on="h", cluster=n, error=f"Token for {user} refused by broker after {n} tries")
        for n, user in enumerate(users)
    ]
    unlike = [
        failure(n, UNKNOWN, on="g", cluster=n, error=f"Token {' '.join([user] * 8)}") for n, user in enumerate(users)
    ]
    (incident,) = detect(alike, unlike).incidents
    assert (incident.key, incident.cause) == ("h", "unknown")
    assert incident.title.endswith('"Token for <*> refused by broker after <*> tries"')


def test_a_starter_that_fits_several_shadows_is_not_counted_again():
    assert detect(failures(8, BROKEN, on="h", logs=("starter",), pair_confidence="ambiguous")).culprits == []


def test_thresholds_can_be_set_for_a_cause():
    storm = failures(3, DISK, on="h", every=900)
    assert detect(storm, causes={"disk_full": CauseSettings(threshold=3, window=1800)}).incidents[0].attempts == 3
    assert detect(storm, causes={"input_missing": CauseSettings(threshold=3, window=1800)}).culprits == []
    assert detect(failures(9, DISK, on="h"), causes={"disk_full": CauseSettings(enabled=False)}).culprits == []


def test_a_misspelt_cause_is_refused():
    with pytest.raises(UserError, match="disk_ful is no known cause; did you mean disk_full"):
        detect(causes={"disk_ful": CauseSettings()})


def test_pools_do_not_mix():
    assert detect(failures(3, DISK, on="h", pool="a"), failures(3, DISK, on="h", pool="b")).culprits == []
    run = detect(failures(5, DISK, on="h", pool="a"), failures(5, DISK, on="h", pool="b"))
    assert sorted(incident.pool for incident in run.incidents) == ["a", "b"]


def test_one_users_mistake_in_many_small_clusters_is_no_hosts_fault():
    how = {
        "cause": "output_missing",
        "side": "user",
        "suspects": ("job", "cluster", "file", "execute_host"),
        "ran": True,
    }
    mistakes = [failure(n, how, cluster=n, on=f"e{n % 6}", owner="ann", file=f"out{n}") for n in range(60)]
    assert detect(mistakes).culprits == [("owner", "ann")]
    elsewhere = [each for n in range(10) for each in successes(2, at=5 * n, cluster=100 + n, owner="ann", on="fine")]
    assert detect(mistakes[::6], elsewhere).culprits == [("execute_host", "e0")]


def test_a_few_mistakes_under_one_share_are_no_storm():
    mistakes = [failures(3, MISSING, file=rf"\\fs\users\u{n}\run\in.csv", cluster=n) for n in range(4)]
    assert detect(*mistakes).culprits == []


def test_a_retry_loop_that_passes_a_sick_host_stays_apart():
    loop = failures(20, BROKEN, job="9.0", every=500)
    loop[8].execute_host = "sick"
    run = detect(loop, failures(8, LOST, on="sick", at=3300, submit="submit2"))
    assert run.culprits == [("execute_host", "sick"), ("job", "submit1#9.0")]


def test_a_host_is_blamed_for_storage_errors_only_if_others_reach_the_storage():
    how = STORAGE | {"suspects": ("file", "file_server", "execute_host")}
    errors = [failure(n, how, on="h", cluster=n % 3, file=rf"\\fs\share\{n}") for n in range(5)]
    assert detect(errors, successes(20, every=1, cluster=7)).culprits == [("file_server", r"\\fs")]
    assert detect(errors, successes(20, every=1, cluster=1)).culprits == [("execute_host", "h")]


def test_clusters_that_miss_files_in_one_directory_stay_one_incident_when_it_is_mended_at_once():
    gone = [
        failures(15, MISSING, file=f"/data/runs/{n}_{{}}.dat", cluster=n, owner=f"u{n}", every=25 + n) for n in (1, 2)
    ]
    mended = successes(2, at=-3, every=14 * 27 + 5, cluster=7, input_files=("/data/runs/next.dat",))
    assert detect(*gone, mended).culprits == [("directory", "/data/runs")]


def test_one_storage_error_beside_a_small_storm_widens_it_to_the_mount():
    beside = failure(20, STORAGE, file="/nfs/lab/images/1", cluster=9)
    assert detect(failures(5, STORAGE, file="/nfs/lab/models/{}"), [beside]).culprits == [("directory", "/nfs/lab")]


def test_a_file_that_fails_just_before_its_whole_server_is_the_same_incident():
    file = failures(9, STORAGE, file=r"\\fs\apps\core.dll", every=15)
    rest = [failures(40, STORAGE, file=rf"\\fs\{share}\{{}}", at=150, cluster=n) for n, share in enumerate("abc", 2)]
    well = successes(12, every=10, cluster=7, input_files=(r"\\fs\a\x",))
    assert detect(file, *rest, well).culprits == [("file_server", r"\\fs")]


def test_a_bare_name_in_many_one_job_clusters_is_weighed_against_its_owners_other_jobs():
    slips = [failure(50 * n, MISSING, file="in.dat", cluster=n, owner="ann") for n in range(8)]
    assert detect(slips, successes(400, every=1, cluster=99, owner="ann")).culprits == []


def test_a_cluster_that_a_large_storm_strikes_harder_than_others_is_part_of_it():
    killed = BROKEN | {"suspects": ("submit_host", "cluster"), "side": "submit"}
    struck = [each for n in range(30) for each in failures(20, killed, cluster=n, at=n, every=25)]
    spared = [each for n in range(30) for each in successes(12, cluster=n, at=n, every=40)]
    assert detect(struck, spared, failures(200, killed, cluster=77, every=2)).culprits == [("submit_host", "submit1")]


def test_a_server_that_first_fails_most_and_then_all_is_not_shared_out_among_hosts():
    how = STORAGE | {"suspects": (*STORAGE["suspects"], "execute_host")}
    hosts, path = [f"win{n}" for n in range(20)], r"\\fs\{}\x{{}}".format
    early = [failures(45, how, file=path(n % 3), on=host, at=n, every=9) for n, host in enumerate(hosts[:14])]
    late = [failures(90, how, file=path(n % 3), on=host, at=420 + n, every=5) for n, host in enumerate(hosts)]
    read = [successes(20, on=host, every=20, input_files=(r"\\fs\0\y",)) for host in hosts[14:]]
    early += [failures(3, how, file=path(1), on=host, at=7, every=90) for host in hosts[14:]]
    assert detect(*early, *late, *read).culprits == [("file_server", r"\\fs")]


def test_a_directory_in_which_only_one_file_fails_comes_down_to_that_file():
    def narrowed(file):
        own = [
            failure_of(each, "input_missing", load_knowledge(None).causes, None, 0)
            for each in failures(3, MISSING, file=file)
        ]
        return deepest_of(Culprit("directory", "/data", 1), own)[:2]

    assert narrowed("/data/ref/genome.fa") == ("file", "/data/ref/genome.fa")
    assert narrowed("/data/ref/{}.fa") == ("directory", "/data/ref")


@pytest.mark.parametrize("jobs", [1, 2, 4])
def test_one_slip_with_the_same_bare_name_does_not_turn_a_clusters_storm_into_a_files(jobs):
    storm = failures(30, MISSING, file="run.sh", owner="ann")
    slip = failures(jobs, MISSING, at=40, file="run.sh", owner="ann", cluster=2)
    assert detect(storm, slip).culprits == [("cluster", "submit1#1")]
