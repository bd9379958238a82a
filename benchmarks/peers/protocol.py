"""How a peer is timed. It runs in a process of its own, possibly in another environment, and needs only its library."""

import json
import sys
import time
from pathlib import Path


def serve(start):
    """Read {model, dtype, jobs} from the file named on the command line, and replace it with the results."""
    path = Path(sys.argv[1])
    order = json.loads(path.read_text())
    score = start(order["model"], order["dtype"])
    results = []
    for job in order["jobs"]:
        if job["warm_up"]:
            score(job["warm_up"])
        started = time.perf_counter()
        scores = score(job["rows"])
        results.append({"seconds": time.perf_counter() - started, "scores": scores})
    path.write_text(json.dumps(results))
