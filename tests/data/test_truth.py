import pytest

from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, is_code, log_truth, truth_of

WORDS = {
    NORMAL: [
        "normal",
        "b'normal.'",
        " BENIGN ",
        "0",
        "0.0",
        "False",
        "BenignTraffic",
        "flow=From-Normal-V42",
    ],
    ATTACK: ["attack", "Malicious", "1", "1,0", "'anomaly'", "b'smurf.'", "DoS", "flow=From-Botnet-V42-TCP"],
    UNLABELLED: [None, "", "-", "?", "Unknown", "N/A", "(empty)", "11", "-1"],
}


@pytest.mark.parametrize("truth", WORDS)
def test_records_and_logs_share_one_vocabulary(truth):
    assert {(truth_of(word), log_truth(word)) for word in WORDS[truth]} == {(truth, truth)}


@pytest.mark.parametrize("word", ["Background", "nromal", "flow=Background-UDP"])
def test_an_unknown_word_names_an_attack_only_in_a_record(word):
    assert (truth_of(word), log_truth(word)) == (ATTACK, UNLABELLED)


def test_only_numbers_beyond_0_and_1_are_codes():
    assert list(filter(is_code, ["0", "1.0", "2", "-1", "b'11'", "0.5", "r2l", "", None])) == [
        "2",
        "-1",
        "b'11'",
        "0.5",
    ]
