"""Four faults on a real HTCondor pool: pastes each ticket's commands unchanged, and checks what they touched.

    python -m tools.paste_commands SCRIPTS WORK

SCRIPTS and WORK are as for tools.live. It needs root, and exits 1 if a command fails, if a bystander or a sound host
is touched, or if a job of the incident does not then complete.
"""

import argparse
import importlib
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

POLICY = """
use POLICY : Hold_If_Memory_Exceeded
POLLING_INTERVAL = 2
STARTER_UPDATE_INTERVAL = 3
STARTER_INITIAL_UPDATE_INTERVAL = 3
PID_SNAPSHOT_INTERVAL = 2
DAGMAN_USER_LOG_SCAN_INTERVAL = 2
"""
EXECUTE = "/var/lib/condor/execute"
WATCHED = "JobStatus EnteredCurrentStatus NumHolds NumShadowStarts HoldReasonCode RequestMemory"
COMMAND = re.compile(r"On ([^\n]+):\n\n(`{3,})\w*\n(.*)\n\2")


class Trial:
    def __init__(self, pool, folder):
        self.pool, self.folder, self.faults = pool, folder, []
        self.submit, self.other, self.sound, self.broken, _ = pool.start(
            config=POLICY,
            execute=dict.fromkeys(("exec1", "exec2", "exec3"), "partitionable"),
            before=lambda pool: pool.execs[1].sh(
                f"mount -t tmpfs -o size=1g,mode=755,uid=$(id -u condor) tmpfs {EXECUTE}"
            ),
        )
        self.bystanders = set()

    def queue(self, where="true"):
        rows = ((host, host.sh(f"condor_q -all -const '{where}' -af:j {WATCHED}")) for host in self.pool.submits)
        return {f"{host.fqdn}#{line.split()[0]}": line for host, text in rows for line in text.splitlines()}

    def add_bystanders(self):
        """On each submit host: a job that runs, one that its owner holds, and one that lacks an input of its own."""
        pool = self.pool
        for host in pool.submits:
            pool.submit(host, "carol", 1, secs=(9000, 9000), requirements=f'Machine == "{self.sound.fqdn}"')
            idle = pool.submit(host, "carol", 1, requirements="false")
            host.sh(f"condor_hold {idle.partition('#')[2]}", "carol")
            host.write(f"/home/carol/{host.name}.dat", 10)
            lacking = pool.submit(host, "carol", 1, hold="true", transfer_input_files=f"{host.name}.dat")
            host.sh(f"rm {host.name}.dat; condor_release {lacking.partition('#')[2]}", "carol")
        pool.until(lambda: len(self.queue("JobStatus == 2 || HoldReasonCode =?= 1 || HoldReasonCode =?= 13")) == 6)
        pool.until(lambda: len(self.queue("JobStatus == 5")) == 4)
        self.bystanders = set(self.queue())

    def ticket(self, name, culprit):
        """From the submit hosts' files alone."""
        logs, tickets = self.folder / name / "logs", self.folder / name / "tickets"
        for host in self.pool.submits:
            shutil.copytree(host.path("/var/log/condor"), logs / host.fqdn, ignore=shutil.ignore_patterns("epochs"))
        command = [sys.executable, "-m", "pipeline", "analyze", logs, "--timezone=UTC", "--tickets", tickets]
        subprocess.run(command, check=True, capture_output=True)
        texts = (path.read_text() for path in tickets.glob("*.md"))
        (text,) = (text for text in texts if culprit in text.partition("\n")[0].replace("\\", ""))
        return text

    def paste(self, text):
        hosts = {host.fqdn: host for host in self.pool.hosts}
        found = COMMAND.findall(text)
        for place, _, line in found:
            # A check may well fail: that is what it shows.
            said = hosts.get(re.sub(r"[`\\]", "", place), self.pool.cm).sh(f"{{ {line}\n}} 2>&1 || echo FAILED")
            print(f"  $ {line}", *(f"    {each}"[:160] for each in said.splitlines()[-3:]), sep="\n", flush=True)
            if said.endswith("FAILED\n") and not re.search("No such file|Couldn't find/(hold|release) all", said):
                self.faults.append(f"{line} failed")
        return len(found)

    def draining(self):
        return set(self.pool.cm.sh("condor_status -const 'Draining =?= true' -af Machine").split())

    def run(self, name, culprit, repair, expected, drained=()):
        """`expected` is a constraint for the jobs that must complete, and their number."""
        print(name, flush=True)
        before = self.queue()
        held = {job for job in self.queue("JobStatus == 5") if job not in self.bystanders}
        text = self.ticket(name, culprit)
        first, _, recovery = text.partition("## To recover")
        pasted = self.paste(first)
        self.pool.until(lambda: self.draining() == set(drained))
        repair()
        pasted += self.paste(recovery)
        self.pool.until(lambda: set(self.queue()) <= self.bystanders and not self.draining(), limit=600, pause=3)
        where, count = expected
        query = f"condor_history -const 'JobStatus == 4 && ExitCode == 0 && {where}' -af:j"
        done = sum(len(host.sh(f"{query} Owner").splitlines()) for host in self.pool.submits)
        after = self.queue()
        touched = sorted(job for job in self.bystanders if after.get(job) != before[job])
        counted = re.search(r"(\d+) jobs? (?:is|are) held now", text)
        said = int(counted[1]) if counted else 0
        print(
            f"{name}: {pasted} commands; {len(held)} held, and the ticket says {said}; {done} of {count} jobs "
            f"completed; {len(touched)} of {len(self.bystanders)} bystanders touched; drained: {sorted(drained)}",
            flush=True,
        )
        if touched or done != count or said != len(held):
            self.faults.append(f"{name} went wrong")


def missing_input(trial):
    """Two users lack one file. One job in their midst lacks another, and two more still wait."""
    pool, host, shared, own = trial.pool, trial.submit, "/data/it's (ref)/genome.fa", "/home/alice/own.dat"
    for file in (shared, own):
        host.write(file, 1000)
    inputs = ", ".join(own if proc == 4 else shared for proc in range(11))
    fields = {"transfer_input_files": "$CHOICE(Process, files)", "files": inputs, "batch_name": "input"}
    cluster = pool.submit(
        host, "alice", 11, hold="true", requirements="ProcId < 9 || LastHoldReasonCode == 1", **fields
    )
    second = pool.submit(host, "bob", 6, hold="true", transfer_input_files=shared, batch_name="input")
    for file in (shared, own):
        host.path(file).unlink()
    host.sh(f"condor_release {cluster.partition('#')[2]} {second.partition('#')[2]}")
    pool.until(lambda: len(trial.queue('JobBatchName == "input" && HoldReasonCode == 13')) == 15)
    trial.bystanders.add(f"{cluster}.4")
    trial.run("missing input", "genome.fa", lambda: host.write(shared, 1000), ('JobBatchName == "input"', 16))


def black_hole(trial):
    pool, broken = trial.pool, trial.broken
    broken.sh(f"mount -o remount,size=1m {EXECUTE}")
    for host, user in zip(pool.submits, ("alice", "bob"), strict=True):
        host.write("/data/model.bin", 2_000_000)
        policy = {"periodic_hold": "JobStatus == 1 && NumShadowStarts >= 1 && NumHolds is undefined"}
        pool.submit(host, user, 12, transfer_input_files="/data/model.bin", batch_name="hole", **policy)
    pool.until(lambda: not trial.queue('JobBatchName == "hole" && JobStatus != 5'), pause=3)

    def repair():
        broken.sh(f"mount -o remount,size=1g {EXECUTE}")

    trial.run("black hole", broken.fqdn, repair, ('JobBatchName == "hole"', 24), [broken.fqdn])


def memory_limit(trial):
    program = "#!/usr/bin/python3\nimport time\nheld = b'x' * 200_000_000\ntime.sleep(25)\n"
    trial.submit.write("/home/bob/train.py", program, 0o755)
    trial.pool.submit(trial.submit, "bob", 6, executable="train.py", batch_name="memory")
    trial.pool.until(lambda: len(trial.queue('JobBatchName == "memory" && JobStatus == 5')) == 6, pause=3)
    trial.run("memory limit", "memory", lambda: None, ('JobBatchName == "memory"', 6))


def failed_dag(trial):
    """The parent does not write its children's input, and they are removed once held, so DAGMan gives up."""
    host, folder = trial.other, "/home/alice/my wf"
    node = "executable = /home/alice/run.sh\narguments = 1 0\nshould_transfer_files = yes\nrequest_memory = 128\n"
    host.write(f"{folder}/index.sub", f"{node}queue\n")
    host.write(
        f"{folder}/align.sub", f"{node}transfer_input_files = index.db\nperiodic_remove = JobStatus == 5\nqueue\n"
    )
    children = "".join(f"JOB align{n} align.sub\nPARENT index CHILD align{n}\n" for n in range(6))
    host.write(f"{folder}/align.dag", f"JOB index index.sub\n{children}")
    host.sh(f"chown -R alice: '{folder}'")
    host.sh(f"cd '{folder}'; condor_submit_dag align.dag", "alice")
    trial.pool.until(lambda: host.sh("condor_history -const 'JobUniverse == 7' -af ExitCode").strip() == "1", pause=3)
    trial.run("failed DAG", "index.db", lambda: host.write(f"{folder}/index.db", 10), ("DAGNodeName isnt undefined", 7))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    sys.path.insert(0, str(args.scripts))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    pool, folder = importlib.import_module("pool").Pool(args.work, "paste-commands"), args.work / "paste-commands"
    shutil.rmtree(folder, ignore_errors=True)
    try:
        trial = Trial(pool, folder)
        trial.add_bystanders()
        for fault in (missing_input, black_hole, memory_limit, failed_dag):
            fault(trial)
    finally:
        pool.stop()
    sys.exit("\n".join(trial.faults) or None)


if __name__ == "__main__":
    main()
