import pandas as pd

import oddflow
from benchmarks.site import write_zeek
from tests.support.hunts import HOST, PEER, beacon, mixed, quiet_day


def test_a_frame_of_a_log_is_hunted(tmp_path):
    log = write_zeek(mixed(quiet_day(), [beacon()]), tmp_path / "conn.log")
    fields = next(line for line in log.read_text().splitlines() if line.startswith("#fields")).split()[1:]
    frame = pd.read_csv(log, sep="\t", comment="#", names=fields, na_values="-")
    first = oddflow.hunt(frame, home="10.1.0.0/16")[0]
    assert (first.host, first.peers, first.behaviours, first.notify) == (HOST, [PEER], ["beacon"], True)
