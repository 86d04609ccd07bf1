"""Sites, silent black holes, workflows and owners, and paths whose readers are known."""

import pytest
from msgspec.structs import replace

from tests.detect.support import (
    BROKEN,
    DISK,
    FROZEN,
    LOST,
    MISSING,
    START,
    STORAGE,
    Run,
    attempt,
    detect,
    failure,
    failures,
    status,
    successes,
)

FETCH = STORAGE | {"cause": "plugin_failed", "suspects": ("file_server", "execute_host", "job", "cluster")}
NOT_FOUND = MISSING | {"cause": "plugin_failed"}
MEMORY = {"cause": "out_of_memory", "side": "user", "suspects": ("job", "cluster"), "ran": True}
URL = "https://data.example.org/set/{}.tar"


def at_site(site, n):
    return {"site": site, "on": f"wn{n % 6}.{site}", "pilot": f"glidein_{n % 6}", "cluster": n % 3}


def fetches(site, count=18):
    return [each for n in range(count) for each in successes(1, at=n, input_files=(URL.format(n),), **at_site(site, n))]


def failed_fetches(site, how=FETCH):
    return [failure(n, how, file=URL.format(n), **at_site(site, n)) for n in range(18)]


def bad_exits(count, *, every=2, clusters=(1,), **fields):
    return [
        attempt(n * every, outcome="completed", ran=True, exit_code=1, cluster=clusters[n % len(clusters)], **fields)
        for n in range(count)
    ]


@pytest.mark.parametrize("how", [FETCH, NOT_FOUND], ids=["no answer", "the proxy answers 404"])
def test_a_site_that_cannot_fetch_what_others_can_is_to_blame(how):
    (incident,) = detect(failed_fetches("north", how), fetches("south")).incidents
    assert (incident.kind, incident.key, incident.side) == ("site", "north", "execute")


def test_a_server_that_fails_every_site_is_to_blame():
    assert detect(failed_fetches("north"), failed_fetches("south")).culprits == [("file_server", "data.example.org")]


def test_where_one_site_alone_uses_a_server_both_are_named():
    (incident,) = detect(failed_fetches("north")).incidents
    assert "data.example.org (or site north may be at fault)" in incident.title


@pytest.mark.parametrize(("named", "kind"), [(True, "site"), (False, "execute_host")])
def test_killed_pilots_of_one_slot_are_one_incident(named, kind):
    def pilot(site, n):
        return {"site": site if named else None, "on": f"wn{n}.{site}", "pilot": "glidein_1", "submit": f"s{n % 2}"}

    killed = [failure(900 + n, LOST, started=START, **pilot("north", n)) for n in range(40)]
    others = [attempt(0, ran=True, ended=None, **pilot("south", n)) for n in range(400)]
    (incident,) = detect(killed, others).incidents
    assert (incident.kind, incident.attempts) == (kind, 40)
    assert incident.evidence[1] == "Elsewhere in that time, none failed in this way and 400 ran on."


@pytest.mark.parametrize(("lost", "culprit"), [(6, ("site", "north")), (3, ("execute_host", "wn0.north"))])
def test_a_site_is_named_while_its_jobs_still_wait_and_their_ads_are_not_written(lost, culprit):
    earlier = [each for n in range(6) for each in successes(2, **at_site("north", n))]
    running = {"ran": True, "ended": None, "site": None}
    jobs = [
        attempt(100, disconnected_since=START + 900 + n if n % 6 < lost else None, **at_site("north", n) | running)
        for n in range(48)
    ]
    elsewhere = [attempt(100, **at_site("south", n) | running) for n in range(100)]
    assert detect(earlier, jobs, elsewhere, [status("submit1", 1300)]).culprits == [culprit]


@pytest.mark.parametrize(("strays", "key"), [(1, "/nfs/lab"), (2, "/nfs/lab"), (4, "/nfs")])
def test_an_accident_or_two_do_not_widen_a_lost_mount(strays, key):
    storm = [failure(300 + 12 * n, STORAGE, file=f"/nfs/lab/{n % 3}/{n}.dat", cluster=n % 3) for n in range(60)]
    beside = failures(strays, STORAGE, at=500, file="/nfs/other/{}.dat", cluster=7)
    assert detect(storm, beside).culprits == [("directory", key)]


def test_a_late_straggler_does_not_hand_the_storm_to_the_directory_above():
    path = "/nfs/lab/{}.dat".format
    storm = [failure(time, STORAGE, file=path(time), cluster=time % 3) for time in (*range(0, 76, 4), 106)]
    readers = successes(2, at=103, every=1, input_files=(path(0),))
    assert detect(storm, readers).culprits == [("directory", "/nfs/lab")]


@pytest.mark.parametrize("name", ["wn{n}.{site}.example", "{site}{n}.example", "{site}{n}"])
@pytest.mark.parametrize(("running", "culprits"), [(400, []), (0, [("site", "north")])])
def test_jobs_that_still_run_speak_for_their_site_before_any_ad_names_it(name, running, culprits):
    def pilot(site, n):
        return {"on": name.format(n=n % 40, site=site), "pilot": "glidein_1", "cluster": n % 7, "submit": f"s{n % 5}"}

    sites = ("north", "south")
    done = [each for site in sites for n in range(40) for each in successes(1, at=-900, site=site, **pilot(site, n))]
    refused = [failure(30 * n, BROKEN, site="north", **pilot("north", n)) for n in range(12)]
    north = [attempt(n, ran=True, ended=None, **pilot("north", n)) for n in range(running)]
    south = [attempt(n, ran=True, ended=None, **pilot("south", n)) for n in range(400)]
    assert detect(done, refused, north, south).culprits == culprits


def test_one_bad_node_is_not_its_site():
    full = failures(12, DISK, on="wn9.north", site="north", every=1)
    assert detect(full, fetches("north")).culprits == [("execute_host", "wn9.north")]


@pytest.mark.parametrize("ending", [{"exit_code": 127}, {"exit_code": None, "exit_signal": 4}])
def test_a_host_where_jobs_end_badly_that_do_well_elsewhere_is_a_black_hole(ending):
    eaten = [attempt(n, outcome="completed", ran=True, on="hole", cluster=n % 2, **ending) for n in range(20)]
    (incident,) = detect(eaten, successes(5, cluster=0), successes(5, cluster=1)).incidents
    assert (incident.key, incident.cause, incident.side) == ("hole", "job_fails_on_host", "execute")


def test_a_site_can_be_a_black_hole():
    eaten = [attempt(n, outcome="completed", ran=True, exit_code=1, **at_site("north", n)) for n in range(30)]
    assert detect(eaten, fetches("south")).culprits == [("site", "north")]


def test_jobs_that_still_run_elsewhere_show_a_black_hole():
    running = [attempt(n, ran=True, ended=None) for n in range(20)]
    assert detect(bad_exits(40, every=5, on="hole"), running).culprits == [("execute_host", "hole")]


def test_a_host_that_is_broken_for_one_kind_of_job_is_still_blamed():
    how = DISK | {"suspects": ("execute_host", "cluster", "job")}
    plain = successes(200, every=0.2, on="h", cluster=2)
    assert detect(failures(10, how, on="h"), plain, successes(40, every=1)).culprits == [("execute_host", "h")]


def one_job_clusters(**fields):
    return [failure(n * 9, MEMORY, cluster=100 + n, owner="ann", **fields) for n in range(12)]


def test_a_dag_whose_every_node_fails_is_one_incident():
    (incident,) = detect(one_job_clusters(dag_job="7.0"), successes(9, owner="ann")).incidents
    assert incident.title == "12 attempts of workflow submit1#7 failed: why"


def test_a_user_whose_every_cluster_fails_is_one_incident():
    assert [each.title for each in detect(one_job_clusters()).incidents] == ["12 attempts of user ann failed: why"]


def test_a_busy_users_few_mistakes_are_no_storm():
    assert detect(one_job_clusters()[:6], successes(300, every=0.2, owner="ann")).culprits == []


def test_a_bare_file_name_is_not_one_file_in_many_clusters():
    how = MISSING | {"cause": "exec_failed", "file": "run.sh"}
    assert detect([failure(n, how, cluster=n, owner="ann") for n in range(12)]).culprits == [("owner", "ann")]


def test_a_missing_image_is_one_file():
    how = {"cause": "container_failed", "suspects": ("job", "cluster", "file", "execute_host"), "file": "/cvmfs/i.sif"}
    storm = [failure(n, how, cluster=n % 3, on=f"e{n % 4}", file_host=f"e{n % 4}") for n in range(24)]
    assert detect(storm).culprits == [("file", "/cvmfs/i.sif")]


@pytest.mark.parametrize("root", ["/data/survey/dr3", "https://files.example.org/pub/v7", "//files1/survey/dr3"])
def test_a_directory_that_is_gone_is_one_incident_for_all_its_users(root):
    storms = [
        failures(6, MISSING, file=f"{root}/part{n}/{{}}", cluster=n, owner=f"user{n}", submit=f"s{n % 2}")
        for n in range(5)
    ]
    assert [(each.kind, each.attempts) for each in detect(*storms).incidents] == [("directory", 30)]


@pytest.mark.parametrize("home", ["/home", "/nfs/site/users"])
def test_unrelated_directories_of_users_stay_apart(home):
    users = ["ann", "bob", "cy", "dee"]
    storms = [failures(6, MISSING, file=f"{home}/{u}/in/{{}}", cluster=n, owner=u) for n, u in enumerate(users)]
    assert detect(*storms).culprits == [("directory", f"{home}/{user}/in") for user in users]


def test_a_path_is_weighed_against_the_jobs_that_read_it():
    def culprits(read):
        storms = [failures(6, MISSING, file=f"/data/set/all/{part}/{{}}", cluster=n) for n, part in enumerate("abc")]
        return [key for _, key in detect(*storms, successes(60, every=0.4, cluster=9, input_files=(read,))).culprits]

    assert culprits("/data/other/x") == ["/data/set/all"]
    assert culprits("/data/set/all/d/x") == [f"/data/set/all/{part}" for part in "abc"]


def test_a_clusters_other_files_do_not_speak_for_a_path():
    fine = successes(600, every=0.1, input_files=("/data/fine/x",))
    (incident,) = detect(failures(12, MISSING, file="/data/gone/{}"), fine).incidents
    assert incident.evidence[0] == "12 attempts failed on this path, while none whose job ads name it started well."


def test_the_figures_count_only_the_storms_own_time():
    before, during = successes(4, at=-4, every=1, on="h"), successes(2, at=3, every=1, on="h")
    (incident,) = detect(failures(20, DISK, on="h", every=1), before, during).incidents
    assert incident.evidence[0] == "20 attempts on this host failed, while 2 started well."


def unwritable_for_four_users(root):
    how = MISSING | {"cause": "output_unwritable", "phase": "output", "ran": True}
    return [
        failure(20 + 3 * job + n, how, file=f"{root}/{user}/{job}.nc", cluster=n, owner=user, submit=f"submit{n % 2}")
        for n, (user, jobs) in enumerate({"ann": 4, "bob": 3, "cy": 3, "dee": 2}.items())
        for job in range(jobs)
    ]


def others_at_work(count, reading):
    return [
        each
        for n in range(count)
        for each in successes(
            8, cluster=50 + n, owner=f"u{n}", submit=f"submit{n % 2}", input_files=(reading.format(n),) * bool(reading)
        )
    ]


@pytest.mark.parametrize(("others", "reading"), [(3, ""), (3, "/proj/ocean/u{}/in"), (40, "/home/u{}/run.sh")])
def test_a_projects_directory_is_one_culprit_though_each_user_has_a_folder_in_it(others, reading):
    (incident,) = detect(unwritable_for_four_users("/proj/climate"), others_at_work(others, reading)).incidents
    assert (incident.kind, incident.key, incident.attempts) == ("directory", "/proj/climate", 12)


@pytest.mark.parametrize(
    ("root", "others", "reading"),
    [("/gpfs/fs1", 3, "/gpfs/fs1/u{}/run.sh"), ("/gpfs/fs1", 40, ""), ("/gpfs/scratch", 3, "/home/u{}/run.sh")],
    ids=["others are seen to work there", "many others may", "its name says so"],
)
def test_a_few_users_mistakes_are_no_storm_of_the_directory_where_everyone_works(root, others, reading):
    assert detect(unwritable_for_four_users(root), others_at_work(others, reading)).culprits == []


def still_running(count, site, **fields):
    return [attempt(100, ran=True, ended=None, **at_site(site, n) | {"site": None} | fields) for n in range(count)]


@pytest.mark.parametrize("ads_first", [True, False])
def test_two_hosts_ads_place_their_whole_domain_whenever_they_arrive(ads_first):
    ads = [each for n in range(2) for each in successes(1, **at_site("north", n))]
    lost = still_running(24, "north", disconnected_since=START + 900) + still_running(100, "south")
    run = Run(saved={}).feed(ads if ads_first else lost, [status("submit1", 1500)])
    run.restart()
    assert run.feed(lost if ads_first else ads).finish().culprits == [("site", "north")]


def test_a_domain_that_two_sites_share_places_no_host():
    ads = [each for n in range(4) for each in successes(1, **at_site("north", n) | {"site": f"site{n % 2}"})]
    lost = [replace(each, execute_host=f"new{n % 6}.north") for n, each in enumerate(still_running(24, "north"))]
    lost = [replace(each, disconnected_since=START + 900) for each in lost]
    assert detect(ads, lost, still_running(100, "south"), [status("submit1", 1500)]).culprits == [
        ("execute_host", "new0.north")
    ]


def test_jobs_of_a_submit_host_that_is_still_unread_do_not_clear_a_site():
    ads = [each for site in ("north", "south") for n in range(6) for each in successes(1, **at_site(site, n))]
    lost = still_running(60, "north", disconnected_since=START + 900) + still_running(120, "south")
    unread = [each for n in range(2, 9) for each in still_running(60, "north", submit=f"submit{n}")]
    live = {"heartbeat_interval": 30, "last_heard": START}
    statuses = [status("submit1", 1500, **live), *(status(f"submit{n}", 200, **live) for n in range(2, 9))]
    assert detect(ads, lost, unread, statuses).culprits == [("site", "north")]


def test_a_frozen_submit_host_is_not_blamed_on_the_one_site_whose_starters_tell_of_it():
    ads = [each for site in ("north", "south") for n in range(6) for each in successes(1, **at_site(site, n))]
    told = [failure(900 + 10 * n, FROZEN, started=START + 100, **at_site("north", n)) for n in range(10)]
    others = still_running(30, "north", submit="submit2") + still_running(300, "south", logs=("shadow",))
    stray = failure(700, LOST, started=START, logs=("shadow",), **at_site("south", 0))
    assert detect(ads, told, others, [stray]).culprits == [("submit_host", "submit1")]


def test_what_a_frozen_submit_host_finds_gone_when_it_wakes_is_not_blamed_on_a_site():
    woke = {"started": START + 100, "lost_contact": START + 2160, "ended": START + 2160}
    told = [failure(900 + n, FROZEN, **woke, **at_site("north", n)) for n in range(16)]
    found = [failure(2160, LOST, logs=("shadow",), **woke, **at_site("south", n)) for n in range(15)]
    afterwards = [attempt(2162 + n / 2, ran=True, ended=None, **at_site("north", n)) for n in range(16)]
    (incident,) = detect(told, found, afterwards, still_running(120, "west", submit="submit2")).incidents
    assert (incident.kind, incident.key, incident.attempts, incident.reopened) == ("submit_host", "submit1", 31, 0)
    assert incident.evidence[0] == "31 attempts of this submit host failed, while none ran on."


def test_an_owners_new_clusters_are_not_cleared_by_the_old_ones_and_blamed_on_their_hosts():
    how = MEMORY | {"cause": "exec_failed", "suspects": ("job", "cluster", "execute_host")}
    new = [failure(30 * n, how, cluster=100 + n, owner="ann", on=f"exec{n % 4}") for n in range(11)]
    old = successes(90, at=-600, every=10, cluster=1, owner="ann", on="exec9")
    assert detect(new, old, successes(900, at=-600, every=1, cluster=2, owner="bob", on="exec8")).culprits == [
        ("owner", "ann")
    ]


def test_a_server_that_fails_many_clusters_at_one_of_many_sites_is_that_sites_proxy():
    def ran(site):
        return [attempt(n, ran=True, ended=None, **at_site(site, n) | {"cluster": 50 + n}) for n in range(20)]

    refused = [failure(n, FETCH, file=URL.format(n), **at_site("north", n) | {"cluster": n}) for n in range(7)]
    elsewhere = [each for n in range(20) for each in ran(f"site{n}")]
    assert detect(refused, ran("north")[:3], elsewhere).culprits == [("site", "north")]


def test_jobs_from_before_a_sites_fault_that_end_well_do_not_split_it_into_hosts():
    def there(n):
        return at_site("north", n) | {"on": f"wn{n % 2}.north"}

    ended = {"outcome": "completed", "ran": True}
    eaten = [attempt(4 * n + 100 * (n % 2), exit_code=1, **ended, **there(n)) for n in range(100)]
    older = [attempt(-900, ended=START + 15 * n, **ended, **there(1)) for n in range(6)]
    assert detect(eaten, older, fetches("south")).culprits == [("site", "north")]


def test_a_large_black_hole_that_ends_on_one_host_a_moment_sooner_is_still_its_sites():
    def there(n):
        return at_site("north", n) | {"on": f"wn{n % 2}.north", "cluster": n % 7, "outcome": "completed", "ran": True}

    eaten = [attempt(n, exit_code=1, **there(n)) for n in range(560) if n % 2 or 15 < n < 540]
    spared = [attempt(at, **there(0)) for at in (6, 8, 10, 548, 550, 552)]
    elsewhere = [attempt(n, **there(n) | at_site("south", n) | {"cluster": n % 7}) for n in range(560)]
    assert detect(eaten, spared, elsewhere).culprits == [("site", "north")]


def test_a_large_sites_accidents_are_no_fault_for_being_each_in_a_small_cluster():
    def place(n):
        return {"site": "north", "on": f"wn{n}.north", "submit": f"s{n % 9}", "cluster": n}

    accidents = [failure(40 * n, BROKEN, **place(n)) for n in range(12)]
    started = [attempt(n / 3, ran=True, ended=None, **place(100 + n)) for n in range(1500)]
    assert detect(accidents, started).culprits == []


def test_users_mistakes_are_not_blamed_on_a_site_where_no_other_job_has_had_time_to_end():
    how = {"cause": "output_missing", "side": "user", "phase": "output", "ran": True}
    how |= {"suspects": ("job", "cluster", "execute_host")}
    mistakes = [failure(200 + 12 * n, how, **at_site("north", n) | {"cluster": 50 + n % 4}) for n in range(6)]
    assert detect(mistakes, [replace(each, site="north") for each in still_running(4000, "north")]).culprits == []


def test_starters_logs_that_are_ahead_blame_their_submit_host_only_once_that_has_fallen_silent():
    told = [failure(900 + 10 * n, FROZEN, started=START + 100, cluster=n) for n in range(10)]
    others = [attempt(100, ran=True, ended=None, submit="submit2") for _ in range(500)]

    def beats(host, at, until):
        return [status(host, at, heartbeat_interval=30, last_heard=START + heard) for heard in range(0, until, 30)]

    run = Run().feed(beats("submit1", 200, 1), beats("submit2", 1500, 1), told, others).finish()
    assert run.culprits == []
    assert run.one_by_one(beats("submit2", 1500, 400)).finish().culprits == [("submit_host", "submit1")]


def test_jobs_of_a_host_that_is_behind_count_for_the_time_that_has_been_read():
    def place(n, submit):
        return {"site": "north", "on": f"wn{n}.north", "submit": submit, "cluster": n}

    lost = [failure(30 * n, LOST, started=START - 99, **place(n, "behind" if n < 8 else "ahead")) for n in range(16)]
    others = [attempt(-99, ran=True, ended=None, **place(n, "behind" if n % 30 else "ahead")) for n in range(20, 1500)]
    others += [attempt(-99, ran=True, ended=None, submit="ahead") for _ in range(1500)]
    live = {"heartbeat_interval": 30, "last_heard": START}
    assert detect(lost, others, [status("behind", 240, **live), status("ahead", 900, **live)]).culprits == []


def test_a_site_whose_loss_is_only_partly_read_is_no_group_of_its_worst_hit_hosts():
    def place(host, slot):
        return {"site": "north", "on": f"wn{host}.north", "pilot": "glidein_1", "submit": f"s{(host + slot) % 9}"}

    slots = [(host, slot) for host in range(300) for slot in range(8)]
    read = [(host, slot) for host, slot in slots if slot < (7, 6, 7, 5, 2)[host % 5]]
    lost = [failure(900 + sum(each) % 20, LOST, started=START, **place(*each)) for each in read]
    unread = [attempt(0, ran=True, ended=None, **place(*each)) for each in set(slots) - set(read)]
    elsewhere = [attempt(0, ran=True, ended=None, submit=f"s{n % 9}") for n in range(6000)]
    assert detect(lost, unread, elsewhere).culprits == [("site", "north")]


def test_jobs_that_are_lost_at_once_do_not_speak_for_a_host_on_which_others_exit_badly():
    eaten = [attempt(30 * n, outcome="completed", ran=True, exit_code=1, on="h", cluster=n % 3) for n in range(6)]
    lost = failures(4, LOST, on="h", at=10, every=40)
    well = [each for n in range(3) for each in successes(10, cluster=n)]
    assert detect(eaten, lost, well).culprits == [("execute_host", "h")]


@pytest.mark.parametrize(("signals", "culprits"), [((4,), [("execute_host", "h")]), ((4, 11, 6), [])])
def test_one_signal_in_many_clusters_shows_a_host_that_fails_only_some_jobs(signals, culprits):
    ended = {"outcome": "completed", "ran": True, "on": "h"}
    eaten = [attempt(60 * n, exit_signal=signals[n % len(signals)], cluster=n, **ended) for n in range(7)]
    well = [each for n in range(7) for each in successes(10, cluster=n)]
    assert detect(eaten, well, successes(3, at=100, on="h")).culprits == culprits
