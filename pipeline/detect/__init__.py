"""Turns attempts into incidents. docs/storms.md works one storm in numbers; this follows one attempt through the code.

Job 12.3 of submit1 fails on exec2, whose disk is full. `step.Detector` hands it to its pool's `pool.PoolDetector`.

1. `observe` keeps it as a `Failure`, filed under its family of causes and its 10-minute period. From the table in
   `observe.culprits` it has possible culprits: the job, cluster 12, its owner and exec2. Attempts that do well are
   kept too, in `Successes`, with running counts. `throttle` says when the period is scored again.
2. `score` takes the period with its neighbours, and searches for the cheapest set of faults that explains their
   failures. `score.cost` has the prices. One fault of exec2 costs less than one of each cluster, which would also
   have to explain why those clusters succeed elsewhere. It passes the settings' thresholds, so it is a storm, and its
   failures in this period are an `Episode`.
3. `follow` links the episodes of successive periods into one incident, which takes its id from its first failure.
   An incident that takes over another's failures continues it, and has that id as an alias. It is resolved when the
   hosts that told of it have been read far enough past its last failure.
4. `describe` writes the title and the evidence. Out go the `Incident`, and a `Membership` for job 12.3's attempt.

Each step is a function of the attempts' last versions, so the order in which they arrive does not matter.
"""
