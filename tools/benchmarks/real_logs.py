"""One large input from whole logs of real pools, each copy with hosts, addresses and data paths of its own.

`real_logs.tar.xz` holds the daemons' logs of 40 small pools of HTCondor 10.1 to 25.14 and the EventLogs of 22 others,
each pool with injected faults. No line is left out; secrets and jobs' arguments are overwritten with zeros.
"""

import re
import tarfile
from collections import defaultdict
from pathlib import Path

_DATA_PATH = re.compile(rb"(?<![\w/])/(data|nfs|home|mnt|vol|projects|archive)/")


def unpack(kind, copies, target):
    """`kind` is `daemons` or `events`. Returns `target`, which then holds HOST/LOG files."""
    pools = defaultdict(list)
    with tarfile.open(Path(__file__).with_suffix(".tar.xz")) as archive:
        for member in archive:
            its_kind, pool, host, name = member.name.split("/")
            if its_kind == kind:
                pools[pool].append((host, name, archive.extractfile(member).read()))
    for number, pool in enumerate(sorted(pools) * copies):
        domain, network = f".p{number}.example.", b"198.%d.%d." % (18 + number // 256, number % 256)
        for host, name, text in pools[pool]:
            folder = target / host.replace(".example.", domain)
            folder.mkdir(parents=True, exist_ok=True)
            text = text.replace(b"192.0.2.", network).replace(b".example.", domain.encode())
            (folder / name).write_bytes(_DATA_PATH.sub(rb"/\g<1>%d/" % number, text))
    return target
