"""Finds slots that sit idle although no job need fail: stalled transfers, a full transfer queue, starters that stay.

`waits` reads from each attempt how long its slot waited. `groups` sorts the long waits by time and by what they share,
`wording` makes a finding of each group, and `step` reports the findings that changed.
"""
