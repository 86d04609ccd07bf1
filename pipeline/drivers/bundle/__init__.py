"""A disputed incident as one file: its log lines and the admin's answer, which `analyze` replays.

A bundle is a tar.gz of `dispute.json`, which comes first, and a folder of logs for each host. Unpacked, it works too.
"""
