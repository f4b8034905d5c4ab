import bz2
import datetime
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from functools import partial

import pandas as pd
import pytest
from xopen import xopen

from oddflow.data.errors import OddflowError
from oddflow.data.kdd import NAMES
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED
from oddflow.events.events import Events
from oddflow.events.flows import HOME, OUTSIDE, UNMARKED, Flows
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.tls import Tls
from oddflow.sources.inputs import Inputs
from oddflow.sources.sensors.frames import read_frames
from tests.support.logs import read_events, read_flows, rows, saved, zeek_event
from tests.support.traffic import ZEEK_FIELDS, ZEEK_HEADER, as_csv, traffic, zeek_log, zeek_row

DNS_LOG = (
    "#separator \\x09\n#path\tdns\n#fields\tts\tuid\tid.orig_h\tid.resp_h\tquery\trcode_name\tanswers\n"
    "9\tC2\t10.0.0.1\t10.0.0.53\tnone.example\tNXDOMAIN\t-\n"
    "5\tC1\t10.0.0.1\t10.0.0.53\tWWW.Example.org\tNOERROR\tedge.example,192.0.2.7,2001:DB8:0::7\n"
    "7\tC3\t10.0.0.1\t10.0.0.53\t-\t-\t-\n"
)
SSL_EVENT = {
    "ts": 6,
    "uid": "C4",
    "id_orig_h": "10.0.0.1",
    "id_resp_h": "192.0.2.7",
    "server_name": "a.example",
}
HTTP_LOG = "#separator \\x09\n#path\thttp\n#fields\tts\tuid\tid.orig_h\thost\n1\tC1\t10.0.0.1\tx\n"


def plain(numbers, separator=","):
    lines = [ZEEK_FIELDS, *map(zeek_row, numbers)]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def lines_of(change):
    return lambda numbers: "".join(json.dumps(change(zeek_event(number))) + "\n" for number in numbers)


def timed(spell):
    return lines_of(lambda event: {**event, "ts": spell(event["ts"])})


def nested(event):
    ends = {name[3:]: value for name, value in event.items() if name.startswith("id.")}
    return {name: value for name, value in event.items() if not name.startswith("id.")} | {"id": ends}


def search_response(numbers, indent=None):
    hits = [{"_id": "x", "_source": zeek_event(number), "fields": zeek_event(number)} for number in numbers]
    return json.dumps({"took": 3, "hits": {"total": {"value": 1}, "hits": hits}}, indent=indent)


def frame(numbers):
    table = pd.DataFrame(map(zeek_event, numbers))
    table["ts"] = pd.to_datetime((table["ts"] * 1000).astype(int), unit="ms")
    return table.astype({"proto": "category"}).set_index("ts")


FORMS = {
    "out of order": lambda n: zeek_log(random.Random(0).sample(n, len(n))),
    "repeated header": lambda n: zeek_log(n[:30]) + "#close\n" + zeek_log(n[30:]),
    "other separator": lambda n: zeek_log(n).replace("\\x09", "|").replace("\t", "|").replace("id.", "id_"),
    "separator of two characters": lambda n: zeek_log(n).replace("\t", "||"),
    "broken #separator": lambda n: zeek_log(n).replace("\\x09", "\\x0"),
    "tabs turned to spaces": lambda n: zeek_log(n).expandtabs(),
    "trailing spaces": lambda n: zeek_log(n).replace("\n", " \n"),
    "indented header": lambda n: " \t" + zeek_log(n).replace("\n#", "\n  #"),
    "Windows": lambda n: "\ufeff" + zeek_log(n).replace("\n", "\r\n"),
    "a hole": lambda n: "\0" * 5000 + zeek_log(n[:9]) + "\0" * 99 + zeek_log(n[9:], header=False),
    "other logs mixed in": lambda n: HTTP_LOG + zeek_log(n[:9]) + DNS_LOG + HTTP_LOG + zeek_log(n[9:]),
    "interim log mixed in": lambda n: "#path\topen_conn\n" + zeek_log(n[:9]) + zeek_log(n),
    "CSV": plain,
    "bars": lambda n: plain(n, "|"),
    "upper case": lambda n: plain(n, "\t").upper(),
    "title and empty rows": lambda n: (
        "Monday's connections\n\n" + plain(n).replace("\n", "\n" + "," * 11 + "\n", 3)
    ),
    "joined CSV files": lambda n: plain(n[:9]) + plain(n[9:], ";"),
    "quoted": lambda n: "".join('"' + line.replace(",", '","') + '"\n' for line in plain(n).splitlines()),
    "pandas' CSV": lambda n: frame(n).to_csv(),
    "Parquet": lambda n: frame(n).to_parquet(),
    "gzipped Parquet": lambda n: gzip.compress(frame(n).to_parquet()),
    "JSON": lines_of(dict),
    "milliseconds": timed(lambda time: int(1000 * time)),
    "nanoseconds": timed(lambda time: int(1000 * time) * 10**6),
    "ISO 8601": timed(lambda time: datetime.datetime.fromtimestamp(time, datetime.UTC).isoformat()),
    "all as text": lines_of(lambda event: {name: str(value) for name, value in event.items()}),
    "all in lists": lines_of(lambda event: {"fields": {name: [value] for name, value in event.items()}}),
    "nested id": lines_of(nested),
    "mixed spellings": lines_of(lambda event: nested(event) if event["id.orig_p"] % 2 else event),
    "wrapping key": lines_of(lambda event: {"host": "a", "zeek": {"conn": event}}),
    "interim log under its key": lambda n: "".join(
        lines_of(lambda event, key=key: {key: event})(n) for key in ("open_conn", "conn", "zeek.conn_long")
    ),
    "Splunk": lines_of(lambda event: {"preview": False, "result": {"_raw": json.dumps(event)}}),
    "Docker": lines_of(lambda event: {"log": f"zeek: {json.dumps(event)}\n", "stream": "stdout"}),
    "syslog": lambda n: lines_of(dict)(n).replace("{", '<134>1 2024-01-01T00:00:00Z gw zeek - - [a b="c"] {'),
    "other events first": lambda n: '{"ts": 1, "uid": "C1", "fuid": "F1"}\n' * 300 + lines_of(dict)(n),
    "array": lambda n: json.dumps(list(map(zeek_event, n))),
    "indented array": lambda n: json.dumps(list(map(zeek_event, n)), indent=2),
    "jq's output": lambda n: "\n".join(json.dumps(zeek_event(number), indent=2) for number in n),
    "search hits": search_response,
    "indented search hits": lambda n: search_response(n, 2),
    "bzip2": lambda n: bz2.compress(zeek_log(n).encode()),
    "xz": lambda n: lzma.compress(zeek_log(n).encode()),
}


@pytest.mark.parametrize("count", [40, 400])  # few rows are split one by one, many by Arrow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_reads_alike(tmp_path, form, count):
    flows, notes = read_flows(saved(tmp_path / "other.gz", FORMS[form](range(count))))
    assert rows(flows) == rows(read_flows(saved(tmp_path / "conn.log", zeek_log(range(count))))[0])
    assert len(flows) == count and not [note for note in notes if ": line " in note]


@pytest.mark.parametrize("column", ["label", "class", "Class"])
@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, partial(pd.DataFrame.to_json, orient="records")])
def test_labels_are_read_under_either_name(tmp_path, column, write):
    table = pd.DataFrame(map(zeek_event, range(3))).drop(columns="label")
    table[column] = "Benign", "Malicious", "Bengin"
    flows, notes = read_flows(saved(tmp_path / "conn.log", write(table)))
    assert flows.truth.tolist() == [0, 1, -1] and "bengin" in " ".join(notes)


@pytest.mark.parametrize("cell", ["-", "", "-1", "nan", "1e+30", "70000", "1700000000000", "x" * 70, "TCP"])
def test_a_long_log_reads_as_its_rows_would_one_by_one(tmp_path, monkeypatch, cell):
    for column in range(len(ZEEK_FIELDS)):
        lines = [list(map(str, zeek_row(number))) for number in range(200)]
        lines[150][column] = cell
        log = saved(
            tmp_path / "conn.log", ZEEK_HEADER + "\n" + "".join("\t".join(row) + "\n" for row in lines)
        )
        whole, notes = read_flows(log)
        with monkeypatch.context() as patch:
            patch.setattr("oddflow.sources.sensors.delimited.FEW_LINES", 1000)
            by_row, same_notes = read_flows(log)
        assert (rows(whole), notes) == (rows(by_row), same_notes)
        assert len(whole) + sum(f"line 155: {ZEEK_FIELDS[column]}: " in note for note in notes) == 200


def test_odd_rows_are_ordinary_and_bad_ones_are_reported(tmp_path):
    lines = [
        "1 C1 2001:db8::1 128 2001:db8::2 129 icmp - - - OTH Unknown",
        "2 - 192.0.2.1 0 192.0.2.2 0 unknown_transport - - - - nromal",
        "3 C3 192.0.2.1 http 192.0.2.2 80 tcp - - - SF -",
        "4 C4 192.0.2.1 1 192.0.2.256 80 tcp - - - SF -",
        "5 C5 192.0.2.1 1",
        "6 C6 192.0.2.1 1 192.0.2.2 80 tcp - - - SHR 1",
        "#REF! C6 192.0.2.1 1 192.0.2.2 80 tcp - - - SF -",
        "7 C7 192.0.2.1 1 192.0.2.2 80 tcp - - - - Normal",
    ]
    flows, notes = read_flows(saved(tmp_path / "conn.log", ZEEK_HEADER + "\n".join(lines).replace(" ", "\t")))
    assert rows(flows, "id state truth") == [
        *((b"C1", "SF", UNLABELLED), (b"", "SF", UNLABELLED), (b"C6", "OTH", ATTACK), (b"C7", "OTH", NORMAL))
    ]
    causes = (
        "line 8: the row has 4 fields",
        "line 6: id.orig_p",
        "line 7: id.resp_h",
        "line 10: ts",
        "'nromal' (1)",
    )
    assert all(cause in note for cause, note in zip(causes, notes, strict=True))


def test_bad_json_costs_only_its_own_line(tmp_path):
    lines = lines_of(dict)(range(6)).splitlines()
    lines[0], lines[2], lines[4] = lines[0][30:], "[" * 100_000, json.dumps({**zeek_event(4), "ts": {}})
    flows, notes = read_flows(saved(tmp_path / "conn.json", "\n".join(lines)))
    assert len(flows) == 3 and sorted(note.split(": ")[1] for note in notes) == ["line 1", "line 3", "line 5"]


def test_a_damaged_array_loses_only_its_damaged_objects(tmp_path):
    text = json.dumps(list(map(zeek_event, range(5))), indent=2).replace('"C000000000001"', "C1")[:-40]
    flows, notes = read_flows(saved(tmp_path / "conn.json", text))
    assert len(flows) == 3 and "line 16: not valid JSON" in notes[0] and len(notes) == 2


def test_payload_and_marks_follow_zeeks_counts(tmp_path):
    ends = {
        "id.orig_h": "10.0.0.1",
        "id.orig_p": 1,
        "id.resp_h": "192.0.2.1",
        "id.resp_p": 2,
        "conn_state": "S0",
    }
    events = [
        {
            "ts": 1,
            "proto": "udp",
            "orig_pkts": 1,
            "orig_ip_bytes": 78,
            "local_orig": True,
            "local_resp": False,
        },
        {"ts": 2, "proto": "tcp", "orig_bytes": 4e9, "orig_ip_bytes": 500, "missed_bytes": 20},
    ]
    flows, _ = read_flows(saved(tmp_path / "log", "\n".join(json.dumps(ends | each) for each in events)))
    assert rows(flows, "state src_bytes dst_bytes src_packets src_mark dst_mark") == [
        ("SF", 50, None, 1, HOME, OUTSIDE),
        ("S0", 520, 0, None, UNMARKED, UNMARKED),
    ]


def test_names_of_all_files_come_in_order_of_time(tmp_path):
    files = {
        "dns.log": DNS_LOG,
        "ssl.log": json.dumps(SSL_EVENT),
        "conn.log": zeek_log([1]),
        "http.log": HTTP_LOG,
    }
    for name, text in files.items():
        saved(tmp_path / name, text)
    events, _ = read_events(tmp_path)
    assert rows(events[Dns], "start src_ip dst_ip name answers id") == [
        (5, "10.0.0.1", "10.0.0.53", "www.example.org", ("192.0.2.7", "2001:db8::7"), b"C1"),
        (9, "10.0.0.1", "10.0.0.53", "none.example", (), b"C2"),
    ]
    assert (events[Dns].rcode == "nxdomain").tolist() == [False, True]
    assert rows(events[Tls], "start src_ip dst_ip name id") == [
        (6, "10.0.0.1", "192.0.2.7", "a.example", b"C4")
    ]


def test_a_frame_reads_as_its_log(tmp_path):
    table = frame(range(50)).assign(duration=pd.to_timedelta(1500, unit="ms"))
    expected, _ = read_flows(saved(tmp_path / "conn.log", zeek_log(range(50))))
    expected.duration[:] = 1.5
    assert rows(Events.joined(read_frames(table))[Flows]) == rows(expected)
    with pytest.raises(OddflowError, match=r"row 0: id\.orig_h"):
        read_frames(table.assign(**{"id.orig_h": "host"}))


def archive(kind):
    with io.BytesIO() as file:
        with (
            zipfile.ZipFile(file, "w") if kind == "zip" else tarfile.open(fileobj=file, mode="w:gz") as packed
        ):
            packed.writestr("conn.log", "") if kind == "zip" else packed.addfile(tarfile.TarInfo("conn.log"))
        return file.getvalue()


UNUSABLE = {
    "a zip archive": archive("zip"),
    "a tar archive": archive("tar"),
    "lacks id.resp_p, proto": zeek_log([1]).replace("id.resp_p\tproto", "a\tb"),
    "found no connections": HTTP_LOG,
    "Parquet file is damaged": frame(range(9)).to_parquet()[:-9],
    "from Kibana": '@timestamp,source.ip,source.port,destination.ip\n"Jan 1 @ 10:00",::1,"50,101",::2\n',
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_gets_its_cause(tmp_path, cause):
    with pytest.raises(OddflowError, match=cause):
        list(Inputs([saved(tmp_path / "input", UNUSABLE[cause])], print))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: data[:10] + b"\xff" * 9 + data[19:]]
)
def test_damaged_compression_is_named(tmp_path, suffix, damage):
    with xopen(path := tmp_path / f"conn.log.{suffix}", "w", threads=0) as file:
        file.write(zeek_log(range(300)))
    assert len(read_flows(path)[0]) == 300
    with pytest.raises(OddflowError, match="damaged or cut short"):
        read_flows(saved(path, damage(path.read_bytes())))


@pytest.mark.parametrize("form", [zeek_log, lines_of(dict)])
def test_an_overlong_line_is_refused_and_the_rest_read(tmp_path, form):
    text = form([1]) + "x" * (40 << 20) + "\n" + form([2])
    flows, [note] = read_flows(saved(tmp_path / "conn.log", text))
    assert len(flows) == 2 and "may be at most" in note


def test_records_that_kept_their_logs_columns_are_still_records(tmp_path):
    records = [{**record, **zeek_event(1), "duration": 0} for record in traffic(3)]
    batches = Inputs([saved(tmp_path / "log", as_csv(records, fields=(*NAMES, *ZEEK_FIELDS[:7])))], print)
    assert [source for batch in batches for source in batch.sources] == ["kdd"] * 3
