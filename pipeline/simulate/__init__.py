"""A synthetic pool with known faults. It shares no wording with the parser, so that it can test it.

`simulation` gives each slot of a `pool` one job after another, and each attempt is a `run`. `storms`, `maintenance` and
`background` place the `faults` that decide how it goes. `job_endings` and `transfers` then write it, out of the
`steps` that all attempts share: as daemon lines, `events` and `ads`, which wait in the `journal` until their time.
"""
