"""The rows that `make bench` prints, as docs/performance.md has them."""

HEADING = "| Work | Measured | Result | Target | Met |\n| --- | --- | --- | --- | --- |"


def peer(work, measured):
    return f"| {work} | {measured} | | | |"


def at_least(work, measured, value, target, unit):
    return f"| {work} | {measured} | {value:.2f} {unit} | {target} {unit} | {'yes' if value >= target else 'no'} |"


def at_most(work, measured, value, target, unit):
    return f"| {work} | {measured} | {value:.3g} {unit} | {target} {unit} | {'yes' if value <= target else 'no'} |"
