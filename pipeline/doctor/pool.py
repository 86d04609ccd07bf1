"""What stored results say about shippers and tickets."""

from collections.abc import Iterator, Sequence

from pipeline.doctor.check import Check, some
from pipeline.settings.detect import DetectSettings
from pipeline.text import counted, duration
from schemas.records import Delivery, HostStatus

_WRONG_CLOCK = 60
_AS_INTENDED = ("silenced", "acknowledged", "left_to_owner", "not_routed")


def check_hosts(hosts: Sequence[HostStatus], settings: DetectSettings, now: float) -> Iterator[Check]:
    silences = [(now - host.last_heard, host) for host in hosts if host.last_heard]
    silences = [(silence, host) for silence, host in silences if silence < settings.forget_host_after]
    if not silences:
        yield Check("hosts", "warn", "none has been heard from: start `condorscope ship` on each host, or `watch`")
        return
    pools = {host.pool for _, host in silences}
    silent, lagging, skewed = [], [], []
    for silence, host in sorted(silences, key=lambda pair: -pair[0]):
        name = f"{host.pool}/{host.host}" if len(pools) > 1 else host.host
        beat = host.heartbeat_interval  # without one, an idle host cannot be told from a silent one
        if beat and silence > settings.patience(beat):
            silent.append(f"{name} ({duration(silence)})")
        elif host.lag_bytes >= settings.lag_bytes:
            lagging.append(f"{name} ({host.lag_bytes:,} bytes)")
        if abs(error := host.clock_error or host.clock_offset or host.stamp_error or 0) >= _WRONG_CLOCK:
            skewed.append(f"{name} ({duration(error)} {'fast' if error > 0 else 'slow'})")
    if len(silent) == len(silences):
        yield Check("hosts", "fail", f"all are silent: {some(silent)}. Check the workers and Kafka first, or `watch`")
    elif silent:
        yield Check("hosts", "warn", f"silent: {some(silent)}. Check that each is up and its shipper runs")
    else:
        yield Check("hosts", "ok", f"{counted(len(silences), 'host')} heard from, none silent")
    if lagging:
        yield Check("hosts", "warn", f"behind: {some(lagging)}. Their shippers' logs say what holds them up")
    if skewed:
        yield Check("clocks", "warn", f"{some(skewed)}. Pairing corrects for this; check NTP and the time zone there")


def check_deliveries(deliveries: Sequence[Delivery]) -> Iterator[Check]:
    for target in sorted({delivery.target for delivery in deliveries}):
        stuck = [one for one in deliveries if one.target == target and one.state in ("failed", "retrying")]
        if stuck:
            latest = max(stuck, key=lambda delivery: delivery.updated)
            message = f"{counted(len(stuck), 'ticket')} not delivered to {target}, lately: {latest.error}"
            yield Check("deliveries", "warn", f"{message}. `condorscope tickets` lists them")
        for state in ("history", "folded", "waiting", *_AS_INTENDED):
            if held := [one for one in deliveries if (one.target, one.state) == (target, state) and one.reason]:
                latest = max(held, key=lambda delivery: delivery.updated)
                message = f"{counted(len(held), 'incident')} held back from {target}, as {latest.incident_id}"
                yield Check("deliveries", "ok" if state in _AS_INTENDED else "warn", f"{message}: {latest.reason}")
