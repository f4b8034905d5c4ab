import pytest

from oddflow.data.kdd import KDD
from oddflow.data.records import convert_record
from oddflow.data.verdicts import Reason
from oddflow.triage.reasons import reasons_in_words
from tests.support.traffic import WEB

TO_SMB = {**WEB, "context": {"src_ip": "10.0.0.1", "dst_ip": "10.0.0.2", "dst_port": 445}}


@pytest.mark.parametrize(
    ("reason", "sentence"),
    [
        (("service", "other", "http_443"), "The service was SMB, on port 445 (usually HTTPS)."),
        (("src_bytes", 2.5e6, 240), "The client sent 2.5 MB (usually 240 bytes)."),
        (("duration", 7200, 0.2), "The connection lasted 2 hours (usually under 1 s)."),
        (("flag", "S0", "SF"), "The connection was never answered (usually completed normally)."),
        (("root_shell", 1, 0.02), "A root shell was obtained: yes (usually no)."),
        (
            ("dst_host_srv_rerror_rate", 0.99, 0),
            "99% of the recent connections to this service were rejected or reset (usually 0%).",
        ),
        (("Flow Bytes/s", 123456.7, 0.25), "Flow Bytes/s was 123,457 (usually 0.25)."),
    ],
)
def test_a_reason_is_a_sentence(reason, sentence):
    assert reasons_in_words([Reason(*reason)], convert_record(TO_SMB)) == [sentence]


def test_no_sentence_shows_the_name_of_a_feature():
    reasons = [Reason(feature.name, feature.example, feature.example) for feature in KDD.features]
    assert [each for each in reasons_in_words(reasons, convert_record(WEB)) if "_" in each] == []
