import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.following.histories import Reader, Sensor

ZEEKCTL = ["zeekctl", "zeekctl_with_loggers"]
LOGROTATE = [
    *("logrotate", "logrotate_and_compress"),
    *("copytruncate", "copytruncate_past_a_hole", "copytruncate_and_compress"),
]
STEPS = ["write", "write many", "write half", "read", "read once", "restart", "go on", "go on", "finish"]


@settings(max_examples=200)
@given(
    is_json=st.booleans(),
    is_folder=st.booleans(),
    steps=st.sampled_from([ZEEKCTL, LOGROTATE]).flatmap(
        lambda ways: st.lists(st.sampled_from([*STEPS, *ways]), min_size=10, max_size=50)
    ),
)
def test_every_row_comes_once_and_in_order_whatever_happens_to_the_log(is_json, is_folder, steps):
    with tempfile.TemporaryDirectory() as folder:
        sensor, rotation = Sensor(Path(folder), is_json), iter(())
        reader = Reader(sensor.root / "logs" if is_folder else sensor.log)
        for step in ["write", *steps, "finish", "write", "read"]:
            if step.startswith("write"):
                sensor.write(70 if "many" in step else 2, leave_half="half" in step)
            elif step in ("read", "read once", "restart"):
                {"read": reader.catch_up, "read once": reader.step, "restart": reader.restart}[step]()
            elif step == "go on":
                next(rotation, None)
            else:
                list(rotation)
                rotation = iter(()) if step == "finish" else getattr(sensor, step)()
        sensor.close()
        reader.follower.close()
        assert (reader.rows, reader.notes) == (list(range(sensor.rows)), []), " ".join(steps)
