"""Matches names as an admin types them: with wildcards, in any letter case, and a host without its domain."""

from fnmatch import fnmatchcase

from pipeline.parse.names import is_ip

_ON_A_HOST = ("execute_host", "submit_host", "file_server", "cluster", "job", "workflow")


def culprit_matches(kind: str, key: str, pattern: str) -> bool:
    """A host may be given without its domain, or with one that the logs lack: exec2, submit1#12, files1."""
    if name_matches(key, pattern):
        return True
    if kind not in _ON_A_HOST:
        return False
    (host, *job), (wanted, *wanted_job) = (text.lstrip("\\/").split("#", 1) for text in (key, pattern))
    if len(job) != len(wanted_job) or not all(map(name_matches, job, wanted_job)):
        return False
    if name_matches(host, wanted):
        return True
    if is_ip(host) or is_ip(wanted):
        return False
    if "." not in wanted:
        return name_matches(host.partition(".")[0], wanted)
    # No wildcards here: *.example.org says nothing of a host whose domain is unknown.
    return host.casefold() == wanted.partition(".")[0].casefold()


def name_matches(name: str, pattern: str) -> bool:
    if not name.startswith("/"):  # only POSIX paths tell case and slashes apart
        name, pattern = (text.casefold().replace("\\", "/") for text in (name, pattern))
    return fnmatchcase(name, pattern.replace("[", "[[]"))
