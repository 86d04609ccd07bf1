"""The kinds of file that condorscope reads, one entry each. Standard library and Python 3.9 only."""

from __future__ import annotations

from typing import Literal, NamedTuple

SourceName = Literal[
    "shadow", "schedd", "starter", "startd", "master", "events", "job_log", "epochs", "history", "transfers"
]


class Source(NamedTuple):
    name: SourceName
    # Its files' names without a rotation suffix, in any letter case. A stream's name is one of these, and may go on
    # after a dot (StarterLog.slot1) or a colon (UserLog:home/ann/jobs.log).
    files: tuple[str, ...]
    setting: str | None  # the HTCondor setting that holds its path; None for files that users name
    side: Literal["submit", "execute", "either"]
    # `lines` have a time stamp each, `events` are a job event log in any format, and `ads` each end in a banner.
    form: Literal["lines", "events", "ads"]
    signature: str  # a pattern for a line that tells its files from all others, whatever their names
    reader: str  # its class in pipeline.assemble
    # The fields of an attempt for which its word outranks the others'. For the rest, the earlier entry's does.
    best_witness_of: tuple[str, ...] = ()
    makes_attempts: bool = True  # False: it only adds to what others tell


_BANNER = r"\*\* condor_{0}(?:\.exe)? \(CONDOR_\w+\) STARTING UP"
_EVENT = r'^\d{3} \(-?\d+\.-?\d+\.-?\d+\) \d|"EventTypeNumber"'
# The schedd words a hold, and an ad's times are whole seconds and may be left over from an earlier attempt.
_BEST_IN_EVENTS = (
    *("hold_reason", "queue_seconds", "input_seconds", "input_queue_seconds"),
    *("output_seconds", "output_queue_seconds", "job_started", "checkpointed", "checkpoint_seconds"),
)

SOURCES: dict[SourceName, Source] = {
    source.name: source
    for source in (
        Source("shadow", ("ShadowLog",), "SHADOW_LOG", "submit", "lines", _BANNER.format("shadow"), "shadow.ShadowLog"),
        Source(
            "starter",
            ("StarterLog",),
            "STARTER_LOG",
            "execute",
            "lines",
            _BANNER.format("starter"),
            "starter.StarterLog",
            ("job_started", "job_ended", "checkpointed", "checkpoint_seconds"),
        ),
        Source(
            "startd",
            ("StartLog", "StartdLog"),  # the second is a pilot's
            "STARTD_LOG",
            "execute",
            "lines",
            _BANNER.format("startd"),
            "startd.StartdLog",
            ("slot_freed",),
        ),
        Source(
            "schedd",
            ("SchedLog",),
            "SCHEDD_LOG",
            "submit",
            "lines",
            _BANNER.format("schedd"),
            "schedd.ScheddLog",
        ),
        Source(
            "epochs",
            ("epoch_history",),
            "JOB_EPOCH_HISTORY",
            "submit",
            "ads",
            r"^\*\*\* (?:[A-Z]+ )?ClusterId=",
            "histories.EpochHistory",
            ("input_bytes", "output_bytes", "job_started"),
        ),
        Source(
            "events",
            ("EventLog",),
            "EVENT_LOG",
            "submit",
            "events",
            r"Global JobLog:",
            "events.EventLog",
            _BEST_IN_EVENTS,
        ),
        Source("job_log", ("UserLog",), None, "submit", "events", _EVENT, "events.EventLog", _BEST_IN_EVENTS),
        Source("history", ("history",), "HISTORY", "submit", "ads", r"^\*\*\* Offset = ", "histories.History"),
        Source(
            "transfers",
            ("XferStatsLog",),
            "SHADOW_STATS_LOG",
            "submit",
            "lines",
            r"File Transfer (?:Up|Down)load: JobId: ",
            "transfers.TransferLog",
            makes_attempts=False,
        ),
        Source(
            "master",
            ("MasterLog",),
            "MASTER_LOG",
            "either",
            "lines",
            _BANNER.format("master"),
            "master.MasterLog",
            makes_attempts=False,
        ),
    )
}
PRECEDENCE = {name: turn for turn, name in enumerate(SOURCES)}
SUBMIT_SOURCES = frozenset(name for name, source in SOURCES.items() if source.side == "submit")
EXECUTE_SOURCES = frozenset(name for name, source in SOURCES.items() if source.side == "execute")
EVENT_LOGS = frozenset(name for name, source in SOURCES.items() if source.form == "events")
# Each side's process for the attempt, with the daemon that starts it. Only their logs name processes.
PARENTS: dict[SourceName, SourceName] = {"shadow": "schedd", "starter": "startd"}
PROCESS_LOGS = frozenset((*PARENTS, *PARENTS.values()))
_BY_FILE = {file.lower(): source for source in SOURCES.values() for file in source.files}

# All that is read of a job ad, besides `site_attributes`. ClassAds' names are equal in any letter case.
AD_ATTRIBUTES = """
    ClusterId ProcId GlobalJobId Owner User AcctGroup AccountingGroup DAGManJobId DAGNodeName JobUniverse JobStatus
    LastJobStatus UserLog Name CondorVersion
    Iwd SUBMIT_Iwd Cmd TransferExecutable In TransferIn TransferInput ShouldTransferFiles ContainerImage DockerImage
    ContainerImageSource RequestCpus RequestGPUs RequestMemory CpusProvisioned GPUsProvisioned MemoryProvisioned
    RemoteHost LastRemoteHost RemoteHosts AllRemoteHosts Node StartdIpAddr ShadowIpAddr ShadowVersion
    QDate EnteredCurrentStatus ShadowBday JobCurrentStartDate JobCurrentStartExecutingDate CompletionDate
    LastVacateTime JobDisconnectedDate EpochWriteDate EpochAdType RunInstanceID NumShadowStarts LastRemoteWallClockTime
    JobLastCheckpointTime
    ActivationDuration ActivationSetupDuration ActivationExecutionDuration ActivationTeardownDuration
    ExitCode ExitSignal ExitBySignal ExitReason ToE RemoveReason RequeueReason
    HoldReason HoldReasonCode HoldReasonSubCode LastHoldReason LastHoldReasonCode LastHoldReasonSubCode
    VacateReason VacateReasonCode VacateReasonSubCode
    JobCurrentStartTransferInputDate JobCurrentFinishTransferInputDate TransferInQueued TransferInStarted
    TransferInFinished JobCurrentStartTransferOutputDate JobCurrentFinishTransferOutputDate TransferOutQueued
    TransferOutStarted TransferOutFinished TransferInputStats TransferOutputStats TransferClass
    InputPluginResultList OutputPluginResultList CheckpointPluginResultList CommonPluginResultList
    TransferUrl TransferSuccess TransferError TransferErrorData TransferFileName
""".split()  # noqa: SIM905
# What is read of an event in JSON or XML, besides those.
EVENT_ATTRIBUTES = """
    MyType EventTypeNumber EventTime Cluster Proc Subproc TriggerEventTypeNumber TriggerEventTypeName
    SubmitHost LogNotes StructuredNotes JobBatchName ExecuteHost SlotName ExecuteProps CondorScratchDir Cpus GPUs
    Memory Disk CpusUsage GPUsUsage MemoryUsage DiskUsage RequestDisk Type QueueingDelay Host SentBytes ReceivedBytes
    Reason ReasonCode ReasonSubCode TerminatedAndRequeued TerminatedNormally ReturnValue TerminatedBySignal
    Message Daemon ErrorMsg CriticalError ExecuteErrorType StartdName StartdAddr StarterAddr DisconnectReason
""".split()  # noqa: SIM905
DEFAULT_SITE_ATTRIBUTE = "GLIDEIN_Site"


def source_of(stream: str) -> Source | None:
    return _BY_FILE.get(stream.partition(":")[0].partition(".")[0].lower())


def site_attributes(slot_attribute: str) -> tuple[str, ...]:
    """The names under which a job ad may record that attribute of its slot, the most trustworthy first."""
    forms = ("MachineAttr{}0", "MATCH_EXP_JOB_{}", "MATCH_{}", "JOB_{}", "{}")
    return tuple(form.format(slot_attribute) for form in forms)
