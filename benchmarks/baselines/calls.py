"""Times the library's calls on a file of records, with whichever oddflow is on the path. Prints JSON."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

from oddflow import Model

records = list(map(json.loads, Path(sys.argv[1]).read_text().splitlines()))
frame, model = pd.DataFrame(records), Model.load()
small = [frame[at : at + 100] for at in range(0, len(frame), 100)]
CALLS = {
    "`score_one`, `learn_one`": lambda: [(model.score_one(each), model.learn_one(each)) for each in records],
    "`judge_one`": lambda: list(map(model.judge_one, records)),
    "`score_many`, frames of 100 rows": lambda: list(map(model.score_many, small)),
    "`score_many`, one frame": lambda: model.score_many(frame),
    "`judge_many`, mappings": lambda: model.judge_many(records),
}


def rate(call):
    start = time.process_time()
    call()
    return len(records) / (time.process_time() - start)


print(json.dumps({name: max(rate(call) for _ in range(3)) for name, call in CALLS.items()}))
