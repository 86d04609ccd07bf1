"""The workers' peer: a stock Faust agent that takes one line per event and only counts it.

`python -m tools.benchmarks.line_agent BROKER TOPIC LINES FOLDER` prints its CPU seconds from the first to the last.
"""

import asyncio
import os
import sys
import time

import faust


async def count(broker, topic, lines, folder):
    app = faust.App(topic, broker=f"kafka://{broker}", datadir=folder, web_enabled=False, topic_disable_leader=True)

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))
    async def agent(stream):
        seen = 0
        async for _ in stream:
            if not seen:
                started = time.process_time()
            seen += 1
            if seen == int(lines):
                print(time.process_time() - started, flush=True)
                os._exit(0)

    await app.start()
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(count(*sys.argv[1:]))
