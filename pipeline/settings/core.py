from typing import Annotated, Literal

from msgspec import Meta

from pipeline.settings.section import Section
from schemas.sources import DEFAULT_SITE_ATTRIBUTE


class LogSettings(Section):
    timezone: Annotated[
        str | None, Meta(description="Zone of logs at rest, such as America/Chicago. Default: this machine's.")
    ] = None
    year: Annotated[
        Annotated[int, Meta(ge=1990, le=2200)] | None,
        Meta(description="Year in which logs at rest begin, if they state none. Default: from each file's date."),
    ] = None
    date_order: Annotated[
        Literal["month_first", "day_first"] | None,
        Meta(description="How to read 03/04/25. HTCondor puts the month first unless DEBUG_TIME_FORMAT is set."),
    ] = None
    rules: Annotated[str | None, Meta(description="A TOML file of rules and causes to add or override.")] = None
    site_attribute: Annotated[
        str,
        Meta(
            pattern=r"^[A-Za-z_]\w*$",
            description="The slot attribute that names a site. Job ads may hold it as MachineAttr*0, MATCH_EXP_JOB_*, "
            "MATCH_* or JOB_*.",
        ),
    ] = DEFAULT_SITE_ATTRIBUTE
    attributes: Annotated[
        tuple[Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")], ...],
        Meta(description="Job attributes to ship and store, besides those that the diagnosis reads."),
    ] = ()
    max_open_days: Annotated[
        float, Meta(gt=0, description="A half with no line for this long expires with the outcome unknown.")
    ] = 30


class PairSettings(Section):
    window: Annotated[
        float, Meta(gt=0, description="Seconds that two halves may be apart once the clock offset is corrected.")
    ] = 120
    max_clock_offset: Annotated[
        float, Meta(ge=0, description="Largest clock offset between two hosts that is looked for, in seconds.")
    ] = 3 * 86400
    max_waiting: Annotated[
        int, Meta(ge=1, description="Ended attempts per pool that may wait for another log; the oldest go first.")
    ] = 100_000
