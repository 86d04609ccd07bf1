"""Job ads in the submit host's history and epoch history. They have about a third of a real ad's attributes."""

from pipeline.simulate.run import INPUT_BYTES, OUTPUT_BYTES, Run

SECRET = "7c0ffee1" * 3  # stands for a token in a job's arguments and environment
VACATE = ("VacateReason", "VacateReasonCode", "VacateReasonSubCode")
OF_A_RUNNING_JOB = ("RemoteHost", "ShadowBday", "StartdIpAddr", "ShadowVersion", *VACATE)

Ad = dict[str, object]


def _value(value: object) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '\\"') + '"'  # histories use the old syntax, in which a backslash is itself
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        return "[ " + "; ".join(f"{name} = {_value(inner)}" for name, inner in value.items()) + " ]"
    if isinstance(value, list):
        return "{ " + ",".join(map(_value, value)) + " }"
    return str(value)


def _text(ad: Ad) -> str:
    return "".join(f"{name} = {_value(ad[name])}\n" for name in sorted(ad))


def _to_epoch_history(run: Run, kind: str, ad: Ad) -> None:
    if not run.submit.epoch_history.kept:
        return
    job, now = run.job, int(run.now)
    if run.release >= (25, 0):
        ids = {"ClusterId": job.number, "ProcId": job.process, "Owner": job.cluster.owner}
        ad = ad | ids | {"EpochAdType": kind, "RunInstanceID": job.starts - 1}
    banner = (
        f"*** {kind} ClusterId={job.number} ProcId={job.process} RunInstanceId={job.starts - 1} "
        f'Owner="{job.cluster.owner}" CurrentTime={now}'
    )
    run.journal.text(run.submit.epoch_history, run.now, f"{_text(ad)}EpochWriteDate = {now}\n{banner}\n")


def _as_submitted(run: Run) -> Ad:
    job, cluster, host = run.job, run.job.cluster, run.submit
    ad: Ad = {
        "AcctGroup": f"group{int(cluster.owner[-1]) % 4}",
        "Args": f"--token {SECRET}",
        "ClusterId": job.number,
        "Cmd": cluster.directory + ("run.exe" if run.windows else "run.sh"),
        "CondorPlatform": f"$CondorPlatform: {host.release.platform} $",
        "CondorVersion": f"$CondorVersion: {host.daemon(run.now).version} $",
        "Environment": f"API_KEY={SECRET}",
        "ExitBySignal": False,
        "GlobalJobId": f"{host.name}#{job.id}#{job.queued}",
        "Iwd": cluster.directory[:-1],
        "JobStartDate": int(run.now),
        "JobUniverse": 5,
        "NumJobStarts": 0,
        "Owner": cluster.owner,
        "ProcId": job.process,
        "QDate": job.queued,
        "RequestCpus": 1,
        "RequestDisk": 4096,
        "RequestMemory": 2048,
        "TransferInput": ",".join(run.inputs),
        "User": f"{cluster.owner}@{host.name}",
    }
    if job.file_is_output:
        name = job.file.replace("\\", "/").rpartition("/")[2]
        ad["TransferOutput"] = name
        if name != job.file:
            ad["TransferOutputRemaps"] = f"{name}={job.file}"
    if job.node:
        ad |= {"DAGManJobId": cluster.number, "DAGNodeName": job.node, "JobBatchName": f"flow.dag+{cluster.number}"}
    return ad


def note(run: Run, **attributes: object) -> None:
    if run.submit.history.kept:
        run.job.ad |= attributes


def count(run: Run, name: str) -> None:
    before = run.job.ad.get(name)
    note(run, **{name: before + 1 if isinstance(before, int) else 1})


def shadow_started(run: Run) -> None:
    job, now = run.job, int(run.now)
    job.starts += 1
    if not run.submit.history.kept:
        return
    ad = job.ad = job.ad or _as_submitted(run)
    for name in VACATE:
        ad.pop(name, None)
    if "RemoteHost" in ad:
        ad |= {"LastRemoteHost": ad["RemoteHost"], "JobLastStartDate": ad["JobCurrentStartDate"]}
    ad |= {
        "CpusProvisioned": 1,
        "JobCurrentStartDate": now,
        "JobStatus": 2,
        "MemoryProvisioned": 2048,
        "RemoteHost": run.place,
        "ShadowVersion": f"$CondorVersion: {run.submit.daemon(run.now).version} $",
        "StartdIpAddr": run.startd_address,
    }
    if site := run.execute.site:
        ad |= {"JOB_GLIDEIN_Site": site, "MachineAttrGLIDEIN_Site0": site}
    _spawned(run)


def shadow_replaced(run: Run) -> None:
    """A shadow that only reconnects counts as a start too."""
    run.job.starts += 1
    _spawned(run)


def _spawned(run: Run) -> None:
    ad: Ad = {"NumShadowStarts": run.job.starts, "ShadowBday": int(run.now)}
    note(run, **ad)
    if run.release >= (24, 12):
        _to_epoch_history(run, "SPAWN", ad)


def starter_started(run: Run) -> None:
    if run.release < (24, 0):
        ad: Ad = {
            "CondorScratchDir": run.sandbox,
            "CondorVersion": f"$CondorVersion: {run.daemon.version} $",
            "Machine": run.execute.name,
            "MyAddress": run.starter_address,
            "Name": run.place,
        }
        _to_epoch_history(run, "STARTER", ad)


def fetched(run: Run, url: str, error: str = "", *, status: int | None = 200) -> None:
    """The plugin's result for one URL. Without an HTTP `status` it never reached the server."""
    server, there = url.split("/")[2], int(run.now) + run.execute.skew
    curl_code = 0 if not error else 22 if status else 7
    details: Ad = {"TransferTries": 1, "TransferHostName": server, "LibcurlReturnCode": curl_code}
    result: Ad = {
        "TransferUrl": url,
        "TransferType": "download",
        "DeveloperData": details | ({"TransferHTTPStatusCode": status} if status else {}),
        "TransferStartTime": int(run.started) + run.execute.skew,
        "TransferEndTime": there,
        "TransferSuccess": not error,
        "TransferFileName": run.in_sandbox(url.partition("?")[0]),
        "TransferProtocol": "https",
        "TransferFileBytes": 0 if error else 9000,
    }
    if error:
        result["TransferError"] = error
    ad: Ad = {"InputPluginResultList": [result], "NumShadowStarts": run.job.starts}
    if run.release < (25, 0):
        _to_epoch_history(run, "INPUT", ad | {"ClusterID": run.job.number, "ProcID": run.job.process})
        return
    if error:
        kind = {None: "Contact", 403: "Authorization", 404: "Specification"}[status]
        why = {"ErrorCode": status or curl_code, "ErrorType": kind, "FailedServer": server, "ErrorString": error}
        result["TransferErrorData"] = [why]
    ad |= {"GlobalJobId": run.job.ad.get("GlobalJobId"), "RemoteHost": run.place, "TransferClass": "INPUT"}
    _to_epoch_history(run, "INPUT", ad)


def evicted(run: Run, reason: str, code: int, subcode: int) -> None:
    note(run, VacateReason=reason, VacateReasonCode=code, VacateReasonSubCode=subcode, LastVacateTime=int(run.now))
    _to_epoch_history(run, "EPOCH", run.job.ad)


def completed(run: Run) -> None:
    how = {"ExitSignal": run.exit_signal} if run.exit_signal else {"ExitCode": run.exit_code}
    sizes = {"BytesRecvd": float(INPUT_BYTES), "BytesSent": float(OUTPUT_BYTES)}
    note(run, ExitBySignal=bool(run.exit_signal), NumJobCompletions=1, **how, **sizes)
    _to_epoch_history(run, "EPOCH", run.job.ad)
    left_queue(run, JobStatus=4, CompletionDate=int(run.now))


def left_queue(run: Run, **final: object) -> None:
    job, host = run.job, run.submit
    if not host.history.kept:
        return
    ad = {name: value for name, value in job.ad.items() if name not in OF_A_RUNNING_JOB}
    ad |= {"CompletionDate": 0, "EnteredCurrentStatus": int(run.now), "LastRemoteHost": run.place} | final
    banner = (
        f"*** Offset = 0 ClusterId = {job.number} ProcId = {job.process} "
        f'Owner = "{job.cluster.owner}" CompletionDate = {ad["CompletionDate"]}'
    )
    if run.release >= (25, 0):
        banner += f" CurrentTime = {int(run.now)}"
    run.journal.text(host.history, run.now, f"{_text(ad)}{banner}\n")
    job.ad = {}
