from typing import Annotated

from msgspec import Meta, field

from pipeline.settings.section import Section

MISSED_HEARTBEATS = 3

Threshold = Annotated[int, Meta(ge=2)]
Window = Annotated[float, Meta(ge=60, le=7200)]
Share = Annotated[float, Meta(gt=0, lt=1)]


class CauseSettings(Section):
    enabled: Annotated[bool, Meta(description="Whether failures with this cause can form an incident.")] = True
    threshold: Annotated[Threshold | None, Meta(description="Replaces `detect.threshold` for this cause.")] = None
    window: Annotated[Window | None, Meta(description="Replaces `detect.window` for this cause.")] = None
    min_share: Annotated[Share | None, Meta(description="Replaces `detect.min_share` for this cause.")] = None


class DetectSettings(Section):
    threshold: Annotated[Threshold, Meta(description="Failed attempts within `window` that can make a storm.")] = 5
    window: Annotated[Window, Meta(description="Seconds within which `threshold` attempts must fail.")] = 600
    min_share: Annotated[Share, Meta(description="Least share of a culprit's attempts that must fail.")] = 0.1
    usual_ratio: Annotated[
        float, Meta(ge=1, description="How many times its usual rate a culprit must fail, if under half fails.")
    ] = 3
    causes: Annotated[dict[str, CauseSettings], Meta(description="Other thresholds, by cause id.")] = field(
        default_factory=dict
    )
    disconnected_after: Annotated[
        float,
        Meta(
            gt=0,
            description="Seconds without a reconnect after which an attempt counts as half a failure; "
            "after twice as long, as a whole one.",
        ),
    ] = 180
    loop_attempts: Annotated[
        Threshold, Meta(description="Failed attempts of one job, none of which ran, that make a retry loop.")
    ] = 8
    loop_duration: Annotated[float, Meta(ge=0, description="Seconds that a retry loop must have lasted.")] = 3600
    loop_gap: Annotated[
        float, Meta(gt=0, description="Longest pause within a retry loop, in seconds; a longer one resolves it.")
    ] = 7200
    resolve_after: Annotated[
        float, Meta(ge=600, le=21600, description="Seconds of logs without a failure that resolve a storm.")
    ] = 900
    reopen_within: Annotated[
        float, Meta(ge=0, description="A relapse within this many seconds of its resolution reopens an incident.")
    ] = 3600
    major_attempts: Annotated[int, Meta(ge=1, description="Failed attempts that make an incident major.")] = 50
    major_slot_hours: Annotated[float, Meta(gt=0, description="Lost slot-hours that make an incident major.")] = 20
    critical_attempts: Annotated[int, Meta(ge=1, description="Failed attempts that make an incident critical.")] = 500
    critical_slot_hours: Annotated[float, Meta(gt=0, description="Lost slot-hours that make an incident critical.")] = (
        200
    )
    stall_after: Annotated[
        float, Meta(gt=0, description="Seconds after which a transfer, or a slot without its job, counts as stalled.")
    ] = 120
    silent_after: Annotated[
        float, Meta(gt=0, description="Seconds without a heartbeat (at least three intervals) that make a host silent.")
    ] = 300
    lag_bytes: Annotated[int, Meta(ge=1, description="Unsent bytes of log that make a host lagging.")] = 1_000_000
    forget_host_after: Annotated[
        float, Meta(gt=0, description="Seconds of silence after which a host is taken to have left the pool.")
    ] = 7 * 86400
    max_attempts: Annotated[
        int, Meta(ge=100, description="Attempts per pool kept for late logs to revise; those longest unchanged go.")
    ] = 100_000

    def patience(self, heartbeat_interval: float) -> float:
        """Seconds without a heartbeat after which such a host is silent."""
        return max(self.silent_after, MISSED_HEARTBEATS * heartbeat_interval)
