"""Made-up rows under the header that CICFlowMeter's files circulate with."""

import random

HEADER = (
    "Flow ID, Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp, Flow Duration, "
    "Total Fwd Packets,Total Length of Fwd Packets,Flow Bytes/s, Flow Packets/s, Flow IAT Min, "
    "Bwd PSH Flags, Fwd Header Length, Down/Up Ratio, Fwd Header Length,"
    "Init_Win_bytes_forward, Init_Win_bytes_backward, Label"
)


def flow_row(number, attack=False):
    draw = random.Random(number)
    port, protocol = (80, 6) if attack else draw.choice([(443, 6), (80, 6), (53, 17)])
    packets = draw.randint(3000, 9000) if attack else draw.randint(1, 30)
    duration, size = (0 if number % 50 == 7 else draw.randint(100, 90_000)), packets * draw.randint(40, 90)
    rates = [round(1e6 * each / duration, 3) for each in (size, packets)] if duration else ["NaN", "Infinity"]
    source, source_port = f"192.0.2.{draw.randint(2, 30)}", draw.randint(40_000, 60_000)
    windows = [-1, -1] if protocol == 17 else [draw.choice([8192, 29_200]), draw.choice([235, 28_960])]
    return [
        *(
            f"{source}-198.51.100.9-{source_port}-{port}-{protocol}",
            source,
            source_port,
            "198.51.100.9",
            port,
        ),
        *(protocol, f"7/7/2017 3:{number % 60:02}", duration, packets, size, *rates),
        *(-draw.randint(900, 5000) if attack else draw.randint(-3, 9), 0, 20 * packets, draw.randint(0, 2)),
        *(20 * packets, *windows, "DDoS" if attack else "BENIGN"),
    ]


def flow_table(normal, attacks=()):
    rows = [*map(flow_row, normal), *(flow_row(number, True) for number in attacks)]
    return "".join(f"{line}\n" for line in [HEADER, *(",".join(map(str, row)) for row in rows)])
