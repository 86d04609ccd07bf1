import random
import re

import pytest
from stringzilla import contains

from shippers.mask import mask, mask_after, open_line

STARTD = "<192.0.2.20:9618?CCBID=192.0.2.1:9618%3fsock%3dcollector#4711&noUDP&sock=startd_1_ab>"
JOB = "submit.example.org#12.3#1756883101"

# What «» encloses is a secret. Everything else must stay.
LINES = [
    "Received match <192.0.2.20:1028>#«1383344982»",
    "Error: can't find resource with capability (<192.0.2.20:1028>#«1383344982»)",
    "slot1: Received ClaimId from schedd (<192.0.2.20:1028>#1156880000#6#«2837461923»)",
    f"ClaimId ({STARTD}#1756880000#6#«{'5e' * 20}») and GlobalJobId ( {JOB} ) not found",
    f'locateStarter(): ClaimId ({STARTD}#1756880000#6#[Encryption="YES";Integrity="YES";]«{"5e" * 32}») and {JOB}',
    f"slot1: Received match {STARTD}#1756880000#359#...",
    f"attempt to open invalid session {STARTD}#1756880000#7, failing",
    f'PublicClaimId = "{STARTD}#1756880000#359#..."',
    *(f'{name} = "«<192.0.2.20:9618>#1#2#abc»"' for name in ("Capability", "ClaimId", "ClaimIds", "ClaimIdList")),
    'ChildClaimIds = «{ "one","two" }»',
    'TransferKey = "«1#5f3c»"',
    '_condor_privSecret = "«anything»"',
    "FileTransfer::HandleCommands read transkey=«1#676b9a1c2f»",
    "FileTransfer::UploadFiles: sent TransKey=«1#676b9a1c2f»",
    "Reconnect: bad key=«a#676b9a1c2f» from <192.0.2.10:9618>",
    "KEYPRINTF: [24] «0a1b2c3d4e5f»",
    'CONDOR_INHERIT: «"11037 <192.0.2.13:9618> 1 8*3*20*<192.0.2.12:40871>*64*3*1*0100*80CBE02039C5BD13*1*0* 0"»',
    "SOCK: receiving more StreamCryptoState: «0100000002*80CBE02039C5BD13*1*1*»",
    "SOCK: len is 32, remaining sock info: «80CBE02039C5BD13*1*1*»",
    "SOCK: CRYPTO: read so far: p: 3, m: 1.",
    "(D_ALWAYS:2) Env = «HOME=/home/alice TOKEN=hunter2»",
    'Environment = "«TOKEN=hunter2»"',
    'Arguments = "«--password hunter2»"',
    'Args = ""',
    "About to exec /var/lib/condor/execute/dir_1/run.sh «--token hunter2»",
    "About to exec /bin/true",
    r"About to exec C:\Program Files (x86)\Sim\sim.exe «/key hunter2 out.exe»",
    r'About to exec "C:\my tools\sim.exe" «/key hunter2»',
    r'Executable is a batch file, running: "C:\WINDOWS\system32\cmd.exe" «/Q /C run.bat hunter2»',
    "Using wrapper /usr/local/bin/wrap.sh to exec run.sh «--token hunter2»",
    "Failed to exec /usr/bin/sim: No such file or directory",
    "Attempting to run: /usr/bin/docker «create -e TOKEN=hunter2 image»",
    "Runnning: /usr/bin/docker «create -e TOKEN=two words -e B=c image»",
    "Running: /usr/bin/docker «create --env TOKEN=hunter2 image»",
    "ran docker create --env=TOKEN=«two words image»",
    "Failed to run '/usr/bin/docker «exec -ti c sh hunter2»' errno=2 No such file or directory.",
    "JavaProc: Args=«-classpath . Main hunter2»",
    "JavaProc: failed to parse JVM args: «Unbalanced quote starting here: 'hunter2»",
    "Arguments updated for executing with singularity: /usr/bin/singularity «exec img.sif run.sh hunter2»",
    "Error running singularity test job: /usr/bin/singularity «test img.sif hunter2»",
    "Runnning singularity test for job /srv/run.sh «cmd is singularity test hunter2»",
    "Create_Process(): BinaryType is 6 : arguments «'sim.exe hunter2'»",
    "New env: «A=1 TOKEN=hunter2»",
    "FILETRANSFER: and environment: «TOKEN=hunter2»",
    "copying Env from job TOKEN=«hunter2»",
    "IOProxyHandler: request: «cookie 0a1b2c3d»",
    "Cannot access initial working directory /home/alice/env: No such file or directory",
    "plugin said: Authorization: Bearer «hunter2»|Error: 403",
    "plugin said: authorization: «hunter2» was sent",
    "Bearer token not found",
    "Create_Process(/dir_1/sim,«--key a,b, ...) c», ...) failed: (errno=8: 'Exec format error')",
    r'ERROR "Create_Process(C:\Program Files (x86)\s.exe,«s.exe hunter2», ...) failed" at line 403 in file os_proc.C',
    "Create_Process(/home/alice/sim): child failed with errno 13 (Permission denied), before exec()",
    "Failed to execute '/home/alice/sim' with arguments «--key: a»: (errno=2: 'No such file or directory')",
    "\tFailed to execute '/a.py' with arguments «1 2»: invalid interpreter (/bin/py) specified (errno=2: 'No')",
    "ERROR \"Failed to execute '/sim' with arguments «sim 7»: Permission denied\" at line 6 in file pseudo_ops.C",
    "Failed to execute '/sim' with arguments «--header Token: abc123»",
    "Failed to execute '/sim' with arguments «--key: a»:  glexec call exited with status 203 and with error output",
    "Error: 403 (https://data.example.org/in.tgz?«X-Amz-Signature=abc&X-Amz-Credential=def»)",
    "( URL file = https://data.example.org:8443/in.tgz?... )|",
    "could not get ftp://«alice:p@ss»@data.example.org/in.tgz, retrying",
    "https://«bob:ab/hunter2+x»@data.example.org/a.tgz",
    "s3://«AKIA:wJalr/hunter2/bPx»@bucket.example.org/a.tgz?«a=b»",
    "https://«bob:12/hunter2»@data.example.org/a.tgz",
    "https://«bob:a@b/hunter2»@data.example.org/a.tgz",
    "https://«bob:a#b|c;d»@data.example.org/a.tgz",
    "https://«bob:two words»@data.example.org/a.tgz",
    "( URL file = https://«bob:hunter2?x@data.example.org/a.tgz» )|",
    "cut short: https://«bob:hunt»",
    "( URL file = https://s3.example.org/my data.tgz?«AWSAccessKeyId=AKIA&Signature=hunter2» )|",
    "( URL file = https://blob.example.org/a.tgz?«rscd=attachment;filename='a.tgz'&sig=hunter2» )|",
    '( URL file = https://blob.example.org/a.tgz?«rscd=attachment; filename="a b.tgz"&sig=hunter2» )|',
    "https://data.example.org/a.tgz#«access_token=hunter2», retrying",
    "https://data.example.org/a.tgz;«jsessionid=hunter2?x=1»; STARTER failed",
    "'https://data.example.org/fetch/https://other.example.org/a?«sig=hunter2»': refused",
    "https://data.example.org:8443/pkg@1.2/a.tgz; to <192.0.2.1:9618?addrs=192.0.2.1-9618&noUDP&sock=x>",
    "https://data.example.org/a to <192.0.2.1:9618?addrs=192.0.2.1-9618&noUDP&sock=x>",
    r"docker://ubuntu:22.04 and https://[2001:db8::1]:8443/a and file://C:\data\a and https://host:443: refused",
    "osdf:///ospool/in.tgz?«authz=abc»|Error: not found",
    "https://a.example.org/x,https://«bob:pw»@b.example.org/y",
    "image docker://ubuntu@sha256:0123abcd from slot1@exec.example.org",
    "rejected X-Amz-Security-Token=«FwoGZXIvYXdz»&next",
    "token eyJhbGciOiJIUzI1NiJ9.«eyJzdWIiOiJhIn0.c2ln-_bmF0dXJl» was refused",
    "** PID = 4532",
    "DoUpload: error reading from /home/zoë/in.dat: (errno 2) No such file or directory",
]


EXEC = "Failed to execute '/sim' with arguments"
# Whole texts: messages of several lines, and hold reasons as events and ads spell them.
TEXTS = [
    "01/02/25 03:04:05 About to exec run.sh «-c 'import x»\n«login(\"hunter2\")»\n\n«\tb'»\n01/02/25 03:04:05 Done\n",
    "01/02/25 03:04:05 About to exec run.sh «a'»\r\n«'01/02/25' '03:04:05' 'hunter2»\r\n1756883101 Done\r\n",
    "01/02/25 03:04:05 Env = «KEY=-----BEGIN»\n«hunter2»\nStack dump for process 7 at timestamp 1 (3 frames)\nlibc\n",
    "01/02/25 03:04:05 Create_Process(/sim,«a'»\n«'hunter2», ...) failed: (errno=8: 'Exec format error')\nother\n",
    "01/02/25 03:04:05 About to exec /bin/true\nnot an argument\n",
    "01/02/25 03:04:05 could not get https://example.org/a?«b=c»\n( the plugin's second line )\n",
    f"\t{EXEC} «a'»\n\t«'hunter2'»\n\t«'b»: (errno=8: 'Exec format error')\n\tCode 6 Subcode 8\n...\n",
    f"\t{EXEC} «hunter2»\n\tCode 6 Subcode 8\n...\n",
    'Arguments = "«hunter2»"\nClusterId = 12\nEnv = «A=hunter2»\nOwner = "alice"\n',
    f'HoldReason = "{EXEC} «\\"hunter2\\" b»"\nHoldReasonCode = 6\n',
    f'    "HoldReason": "{EXEC} «\\"hunter2\\"»",\n    "Args": "«a \\"b\\"»",\n',
    f'{{"Reason":"{EXEC} «hunter2»","Env":"«A=b»","Last":"get \\"https://«a:b»@example.org/c?«d=e»\\"","Code":6}}\n',
    f'    <a n="HoldReason"><s>{EXEC} «hunter2 &lt;b»</s></a>\n    <a n="Environment"><s>«A=b»</s></a>\n',
    '<c><a n="Reason"><s>https://example.org/a&amp;b?«c=d&amp;sig=hunter2»</s></a><a n="Code"><i>6</i></a></c>\n',
    '    <a n="Reason"><s>claim &lt;192.0.2.20:9618&gt;#1756880000#6#«5e5e5e» is gone</s></a>\n',
]
SPREAD = [text for text in TEXTS if text.startswith(("0", "\t"))]


def plain(line):
    return line.replace("«", "").replace("»", "").encode()


def hidden(line):
    return re.sub("«([^»]*)»", lambda found: "*" * len(found[1].encode()), line).encode()


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b""])
def test_only_the_secret_is_overwritten(line, ending):
    assert mask(b"01/02/25 03:04:05 " + plain(line) + ending) == b"01/02/25 03:04:05 " + hidden(line) + ending
    assert mask(hidden(line) + ending) == hidden(line) + ending
    assert mask(plain(line) + ending, contains) == hidden(line) + ending


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("test", [None, contains])
def test_a_message_is_masked_over_all_its_lines_and_a_record_stays_readable(text, test):
    assert mask(plain(text), test) == mask(hidden(text), test) == hidden(text)


@pytest.mark.parametrize("text", SPREAD)
def test_a_message_is_masked_wherever_a_chunk_ends(text):
    lines = plain(text).splitlines(keepends=True)
    for cut in range(1, len(lines)):
        before, after = b"".join(lines[:cut]), mask(b"".join(lines[cut:]))
        for known in (before, open_line(mask(before))):
            assert mask(before) + mask_after(known, after) == hidden(text)


@pytest.mark.parametrize(
    ("raw", "released"),
    [
        ("https://bob:hunter2?x@data.example.org/a", "https://bob:hunter2?********************"),
        ("https://bob:a@b/hunter2@data.example.org/a", "https://*****@b/hunter2@data.example.org/a"),
        ("https://example.org/a?name='b'&sig=hunter2", "https://example.org/a?*****'b'&sig=hunter2"),
        ("Running: docker create -e A=hunter2 image", "Running: docker create -e A=*************"),
        ("About to exec run.sh 'a\nhunter2'", "About to exec run.sh **\nhunter2'"),
    ],
)
def test_what_the_first_release_masked_ends_up_as_the_raw_line_does(raw, released):
    masked = mask(f"01/02/25 03:04:05 {released}".encode())
    assert masked == mask(f"01/02/25 03:04:05 {raw}".encode())
    assert b"hunter2" not in masked


def test_messages_do_not_affect_each_other_and_keep_their_length():
    choose = random.Random(1)
    for _ in range(300):
        pieces = [plain(line)[choose.randrange(20) : choose.randrange(20, 120)] for line in choose.sample(LINES, 12)]
        lines = [b"01/02/25 03:04:05 " + b"".join(pieces[start : start + 2]) + b"\n" for start in range(0, 12, 2)]
        assert mask(b"".join(lines)) == b"".join(map(mask, lines)) == b"".join(mask(line, contains) for line in lines)
        assert [len(mask(line)) for line in lines] == list(map(len, lines))
