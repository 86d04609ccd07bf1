"""What developers run through `make`: benchmarks, the fault run, the evaluation, the live run and generated docs."""
