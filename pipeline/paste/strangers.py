"""Names a text that holds nothing to explain, and says what to bring instead."""

import re

from pipeline.read.strangers import OtherLog, named_otherwise, refuse_lookalike

_HOLDS_OR_LOG = "bring `condor_q -hold` for held jobs, or the job's event log (`log` in its submit file)"
# A line that shows the kind, the kind, and what to do.
_KINDS = (
    (r" *ID +OWNER +HELD_SINCE", "the output of condor_q -hold, with no held job", "bring the job's event log"),
    (r" *ID +OWNER +SUBMITTED .*COMPLETED", "condor_history's table", "bring `condor_history -long JOB`"),
    (
        r"The Requirements expression for|.{0,40}Run analysis summary",
        "an analysis of why a job is not matched, so the job has not been tried",
        "change the requirements that it lists; " + _HOLDS_OR_LOG,
    ),
    (r"-- (?:Schedd|Submitter): |OWNER +BATCH_NAME| *ID +OWNER +SUBMITTED", "condor_q's table", _HOLDS_OR_LOG),
    (r'Name +OpSys +Arch|MyType = "Machine"', "the output of condor_status, which describes slots", _HOLDS_OR_LOG),
    (r"(?i:executable|universe) *=", "a submit file", "bring the file that its `log =` line names"),
    (r"# Rescue DAG file", "a rescue DAG", "bring the DAG's .dagman.out or .nodes.log"),
    (r"(?:JOB|PARENT) \S+ \S", "a DAG's description", "bring its .dagman.out or .nodes.log"),
    (r".{0,80}\(CONDOR_DAGMAN\) STARTING", "a dagman.out in which no job was submitted", "read its last ERROR line"),
    (
        r"(?:ERROR: )?(?:on Line \d+ of submit file|Failed to (?:submit|commit job))",
        "an error of condor_submit, so no job was tried",
        "correct the submit file",
    ),
    (r"Traceback \(most recent call last\)", "a program's own error output", _HOLDS_OR_LOG),
    (r".{0,200} =3D ", "a mail's source without its headers", "save the whole mail, or copy the text as it is shown"),
)
_SAMPLE = 1 << 16


def what_it_is(name: str, text: str) -> str | None:
    label, sample = "the text" if name == "-" else name, text[:_SAMPLE]
    if "\0" in sample[:1024]:
        return f"{label} is not text; {_HOLDS_OR_LOG}"
    for line, what, instead in _KINDS:
        if re.search(f"(?m)^(?:{line})", sample):
            return f"{label} is {what}; {instead}"
    try:
        refuse_lookalike(sample)
    except OtherLog as refusal:
        return f"{label} {refusal}"
    by_name = named_otherwise(name.rpartition("/")[2])
    return f"{label} {by_name}" if by_name else None
