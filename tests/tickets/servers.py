"""A real Request Tracker and a real Alertmanager, from Debian's packages, on loopback."""

import base64
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import httpx

from deploy.stack.process import LOOPBACK, Process, free_port
from tests.tickets.fakes.server import SECRET_VARIABLE, FakeTicket

RT_HOME = Path("/usr/share/request-tracker5")
ALERTMANAGER = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")

_client = httpx.Client(trust_env=False, timeout=120)

_RT_SETTINGS = """
Set($rtname, 'example.org'); Set($Organization, 'example.org'); Set($Timezone, 'UTC');
Set($WebDomain, '127.0.0.1'); Set($WebPort, {port});
Set($DatabaseType, 'SQLite'); Set($DatabaseName, '{home}/rt.sqlite'); Set($MasonDataDir, '{home}/mason');
Set($LogToSyslog, undef); Set($LogToFile, undef); Set($LogToSTDERR, 'warning');
Set($MailCommand, sub {{ 1 }}); Set(@LexiconLanguages, 'en');
Set(%GnuPG, Enable => 0); Set(%SMIME, Enable => 0);
1;
"""

# An account with the rights that the manual lists, and one that may not change a ticket.
_RT_ACCOUNTS = """
use RT -init;
my $queue = RT::Queue->new(RT->SystemUser);
$queue->Load('General');
my @rights = qw(SeeQueue CreateTicket ShowTicket ShowTicketComments CommentOnTicket);
for my $account (['condorscope', @rights, 'ModifyTicket'], ['limited', @rights], ['root']) {
    my ($name, @granted) = @$account;
    my $user = RT::User->new(RT->SystemUser);
    $user->Load($name);
    $user->Create(Name => $name, Privileged => 1) unless $user->id;
    $user->PrincipalObj->GrantRight(Right => $_, Object => $queue) for @granted;
    my @made = RT::AuthToken->new(RT->SystemUser)->Create(Owner => $user->id, Description => 'tests');
    print "$name $made[2]\\n";
}
"""


class _WebServer(Process):
    def ready(self):
        try:
            return _client.get(self.url + self.probe).status_code < 500
        except httpx.TransportError:
            return False


class RequestTrackerServer(_WebServer):
    probe = "/REST/2.0/rt"

    def __init__(self, home):
        port = free_port()
        self.url = f"http://{LOOPBACK}:{port}"
        (home / "none").mkdir()
        (home / "RT_SiteConfig.pm").write_text(_RT_SETTINGS.format(port=port, home=home))
        site = {"RT_SITE_CONFIG": str(home / "RT_SiteConfig.pm"), "RT_SITE_CONFIG_DIR": str(home / "none")}
        command = [str(RT_HOME / "libexec/rt-server"), "--server", "Standalone", "--listen", f"{LOOPBACK}:{port}"]
        super().__init__("Request Tracker", command, home / "rt.log", {**os.environ, **site})
        self._run("/usr/sbin/rt-setup-database-5", "--action", "init", "--dba-password", "")
        accounts = self._run("perl", f"-I{RT_HOME}/lib", "-e", _RT_ACCOUNTS)
        self.tokens = dict(line.split() for line in accounts.splitlines())

    def _run(self, *command):
        done = subprocess.run(command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def as_admin(self, method, path, **options):
        headers = {"Authorization": f"token {self.tokens['root']}"}
        response = _client.request(method, f"{self.url}/REST/2.0{path}", headers=headers, **options)
        return response.raise_for_status().json()


class RtView:
    """Shows the real Request Tracker's tickets as a fake shows its own."""

    mentions = ()

    def __init__(self, server):
        self.server = server
        self._text = cache(self._text)

    def settings(self):
        return {"type": "rt", "url": self.server.url, "queue": "General", "secret_env": SECRET_VARIABLE}

    def close_by_hand(self, number):
        self.server.as_admin("PUT", f"/ticket/{number}", json={"Status": "rejected"})

    @property
    def tickets(self):
        return [self._read(item) for item in self.items()]

    def items(self):
        query = {"query": "Subject != 'done'", "fields": "Subject,Status", "orderby": "id"}
        return self.server.as_admin("GET", "/tickets", params=query)["items"]

    def _read(self, item):
        query = {"fields": "Type", "per_page": 100}
        history = self.server.as_admin("GET", f"/ticket/{item['id']}/history", params=query)["items"]
        body, *comments = [self._text(one["id"]) for one in history if one["Type"] in ("Create", "Comment")]
        closed = item["Status"] in ("resolved", "rejected")
        return FakeTicket(int(item["id"]), item["Subject"], body, 0, comments=comments, closed=closed)

    def _text(self, transaction):
        [part] = self.server.as_admin("GET", f"/transaction/{transaction}/attachments")["items"]
        return base64.b64decode(self.server.as_admin("GET", f"/attachment/{part['id']}")["Content"]).decode()


class AlertmanagerServer(_WebServer):
    """Passes every alert on to `receiver` at once."""

    probe = "/-/ready"

    def __init__(self, home, receiver):
        address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{address}"
        (home / "alertmanager.yml").write_text(
            "route: {receiver: hook, group_by: [ticket], group_wait: 0s, group_interval: 200ms}\n"
            f"receivers: [{{name: hook, webhook_configs: [{{url: '{receiver}'}}]}}]\n"
        )
        flags = [f"--config.file={home}/alertmanager.yml", f"--storage.path={home}", f"--web.listen-address={address}"]
        super().__init__("Alertmanager", [ALERTMANAGER, *flags, "--cluster.listen-address="], home / "log")

    def alerts(self):
        return _client.get(f"{self.url}/api/v2/alerts").raise_for_status().json()
