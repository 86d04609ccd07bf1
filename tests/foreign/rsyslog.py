"""rsyslog on the configuration that the manual gives."""

import os
import re
import shutil
from glob import glob
from pathlib import Path

import deploy
from deploy.stack.process import Process

MISSING = "needs rsyslog with omkafka: apt install rsyslog-kafka"


def rsyslogd():
    program = shutil.which("rsyslogd", path=f"{os.environ['PATH']}:/usr/sbin")
    return program if any(glob(f"/usr/{folder}/rsyslog/omkafka.so") for folder in ("lib*", "lib/*")) else None


def rsyslog(broker, topic, logs, folder, bare=False, login=None):
    """`login` is a CA's file and a password. `bare` sends only the line: the least work that rsyslog can do."""
    text = (Path(deploy.__file__).with_name("shipper") / "rsyslog.conf").read_text()
    for example, ours in (
        ("kafka1.example.org:9092", broker),
        ("condorscope.raw", topic),
        ("/var/log/condor", str(logs)),
    ):
        text = text.replace(example, ours)
    if login:
        text = text.replace("/etc/condorscope/ca.pem", str(login[0])).replace("PASSWORD", login[1])
    else:
        text = re.sub(r',\s*"(security|ssl|sasl)\.[^"]*"', "", text)
    if bare:
        text = 'template(name="bare" type="string" string="%msg%")\n' + re.sub(
            r'addMetadata="on"|confParam=.*|if re_match.*', "", text
        )
        text = re.sub(r'template="condorscope_event".*', 'template="bare"', text)
    folder.mkdir(exist_ok=True)
    preamble = f'global(workDirectory="{folder}" localHostname="submit1.example.org")\n'
    (folder / "rsyslog.conf").write_text(preamble + text)
    command = [rsyslogd(), "-n", "-f", str(folder / "rsyslog.conf"), "-i", str(folder / "pid")]
    return Process("rsyslog", command, folder / "output")
