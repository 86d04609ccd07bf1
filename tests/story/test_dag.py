import gzip
import re
import shutil
from pathlib import Path

import pytest

from pipeline.cli.main import main
from pipeline.errors import UserError
from pipeline.story.description import read_description
from tests.story.logs import executing, explain, finished, lacks, submitted
from tools.manual import DOCS

POOL = Path(__file__).with_name("pool")
STATES = {
    "done": {"prepare", "tolerant"},
    "held": {"align"},
    "failed": {"check", "lint", "stage", "typo"},
    "blocked": {"merge", "plot", "report"},
}


def real_dag(folder, version="25", ended=False):
    """Unless `ended`, as it stood before the held node was removed."""
    for path in POOL.glob("*.*"):
        shutil.copy(path, folder)
    for path in (POOL / version).iterdir():
        text = gzip.decompress(path.read_bytes()).decode()
        (folder / path.stem).write_text(text if ended else re.split(r"(?m)^009 |^.*ULOG_JOB_ABORTED", text)[0])
    return folder / "run.dag"


def states(story):
    return {state: {node.name for node in story.nodes if node.state == state} for state in story.counts}


@pytest.mark.parametrize("version", ["23", "25"])
@pytest.mark.parametrize("given", ["run.dag", "run.dag.nodes.log", "run.dag.dagman.out", "."])
def test_any_of_a_real_dags_files_gives_every_nodes_state(tmp_path, version, given):
    real_dag(tmp_path, version)
    (story,) = explain(tmp_path / given).dags
    assert (story.job, story.state, states(story)) == ("1.0", "stuck", STATES)
    waiting = {trouble.nodes[0].name: trouble.waiting for trouble in story.troubles}
    assert (waiting["align"], waiting["check"], waiting["lint"]) == (["merge", "plot"], ["report"], [])
    nodes = {node.name: node for node in story.nodes}
    assert (nodes["align"].writer, nodes["check"].tries) == ("prepare", 2)
    assert nodes["stage"].why == "its PRE script failed with status 1"


def test_the_manual_shows_real_output(tmp_path, capsys):
    assert main(["explain", str(real_dag(tmp_path)), "--job", "1", "--timezone", "UTC"]) == 0
    printed = capsys.readouterr().out
    shown = re.findall(r"(?s)```text\n(.*?)```", (DOCS / "stories.md").read_text())[1]
    assert [block for block in shown.split("\n\n") if block.strip() not in printed] == []


@pytest.mark.parametrize("version", ["23", "25"])
def test_a_dag_that_has_ended_names_its_rescue_file(tmp_path, version):
    (story,) = explain(real_dag(tmp_path, version, ended=True)).dags
    assert (story.state, states(story)["removed"]) == ("failed", {"align"})
    assert "run.dag.rescue001" in story.next_step


def test_either_log_alone_tells_what_it_can(tmp_path):
    real_dag(tmp_path)
    (tmp_path / "run.dag.nodes.log").rename(tmp_path / "aside")
    assert states(explain(tmp_path / "run.dag").dags[0]) == STATES
    (tmp_path / "aside").rename(tmp_path / "run.dag.nodes.log")
    (tmp_path / "run.dag.dagman.out").unlink()
    (story,) = explain(tmp_path / "run.dag").dags
    assert states(story) == STATES | {"failed": {"check", "lint"}, "waiting": {"stage", "typo"}}
    assert "Without its dagman.out" in story.notes[0]


def test_a_nodes_own_job_can_be_asked_for_by_the_dags_file(tmp_path):
    (story,) = explain(real_dag(tmp_path), job="36").jobs
    assert (story.dag_node, story.state) == ("align", "held")


@pytest.fixture
def child(tmp_path):
    """The node B, which lacks /home/pat/run/out.dat after A has run."""

    def run(description, **files):
        for name, text in ({"b": "transfer_input_files = in.dat, out.dat"} | files).items():
            (tmp_path / f"{name}.sub").write_text(text + "\nqueue\n")
        (tmp_path / "x.dag").write_text("JOB B b.sub\n" + description)
        log = [submitted(0, "2.0", "A"), executing(1, "2.0"), finished(2, 0, "2.0"), submitted(3, "3.0", "B")]
        (tmp_path / "x.dag.nodes.log").write_text("".join([*log, lacks(4, "/home/pat/run/out.dat", "3.0")]))
        return explain(tmp_path / "x.dag").dags[0].troubles[0].nodes[0]

    return run


PARENT = "JOB A a.sub\nPARENT A CHILD B\n"
TWO_PARENTS = "JOB A a.sub\nJOB C c.sub\nparent A C child B\n"
LISTED = "transfer_output_files = out.dat"


@pytest.mark.parametrize(
    ("description", "files", "writer", "words"),
    [
        (PARENT, {"a": LISTED}, "A", "its submit file lists it"),
        (PARENT, {"a": "transfer_output_files = out.$(Process)"}, "A", "A should have written it"),
        (PARENT, {"a": 'transfer_output_files = x\ntransfer_output_remaps = "x = out.dat"'}, "A", "lists it"),
        (PARENT + 'VARS A f="out"', {"a": "output = $(f).dat\ntransfer_output_files = x"}, "A", "lists it"),
        (PARENT.replace("a.sub", "../a.sub DIR one"), {}, None, "their submit files would show"),
        (PARENT, {"a": LISTED + "\ninitialdir = $(JOB)"}, "A", "returns it as A/out.dat, but B looks for out.dat"),
        (f"JOB A {{\n{LISTED}\n}}\nPARENT A \\\n CHILD B", {}, "A", "lists it"),
        (PARENT + "JOB Z z.sub\nPARENT Z CHILD A", {"a": "", "z": LISTED}, "Z", "Z should have written it"),
        ("JOB A a.sub", {"a": LISTED}, "A", "is no parent of B"),
        ("JOB A a.sub", {"a": ""}, None, "B has no parent"),
        (PARENT, {"a": ""}, "A", "the only one that could have returned it"),
        (PARENT, {"a": "transfer_output_files = x"}, None, "No node lists it"),
        (PARENT, {"a": "arguments = -o out.dat --key hunter2\ntransfer_output_files = x"}, "A", "so it stays behind"),
        (TWO_PARENTS, {"a": "", "c": "arguments = -o out.dat"}, "C", "names it in its arguments"),
        (TWO_PARENTS, {"a": "output = $(Cluster)", "c": ""}, None, "Its parents are A, C"),
    ],
)
def test_a_writer_is_named_only_where_the_files_show_one(child, description, files, writer, words):
    node = child(description, **files)
    assert (node.name, node.writer) == ("B", writer)
    assert words in node.origin
    assert "hunter2" not in repr(node)


def test_a_splice_joins_by_its_first_and_last_nodes(tmp_path):
    (tmp_path / "inner.dag").write_text("JOB one s\nJOB two s\nPARENT one CHILD two\n")
    (tmp_path / "more.dag").write_text("NODE Z s\nPARENT S CHILD Z\n")
    (tmp_path / "x.dag").write_text("# top\nJOB A s\nSPLICE S inner.dag\nPARENT A CHILD S\nINCLUDE more.dag\n")
    plan = read_description(tmp_path / "x.dag")
    assert (plan.descendants(["A"]), plan.parents("Z")) == (["S+one", "S+two", "Z"], ["S+two"])


def test_a_description_that_includes_itself_is_left_out_and_the_rest_is_told(tmp_path):
    real_dag(tmp_path).write_text("JOB A a.sub\nINCLUDE run.dag\n")
    explanation = explain(tmp_path / "run.dag")
    assert "nested 16 deep" in explanation.notes[0]
    assert explanation.dags[0].counts["held"] == 1


def test_a_dag_that_could_not_begin_quotes_dagmans_error(tmp_path):
    lines = [
        "** condor_scheduniv_exec.7.0 (CONDOR_DAGMAN) STARTING UP",
        "ERROR: x.dag (line 2): Unknown Job Q",
        "**** condor_scheduniv_exec.7.0 (condor_DAGMAN) pid 5 EXITING WITH STATUS 1",
    ]
    (tmp_path / "x.dag.dagman.out").write_text("".join(f"03/14/25 09:00:00 {line}\n" for line in lines))
    (story,) = explain(tmp_path / "x.dag.dagman.out").dags
    assert (story.state, story.next_step.endswith("x.dag (line 2): Unknown Job Q")) == ("failed", True)


def test_a_description_that_was_never_run_says_so(tmp_path):
    with pytest.raises(UserError, match="has it been run"):
        explain(shutil.copy(POOL / "run.dag", tmp_path))
