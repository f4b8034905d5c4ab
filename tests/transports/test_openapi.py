import subprocess

from tests.support.processes import program
from tests.support.traffic import traffic

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_generated_requests_meet_no_500_and_no_mismatch_with_the_schema(serve, tmp_path):
    server = serve()
    server.score_all(traffic(500))
    options = (
        "--checks",
        CHECKS,
        "--seed",
        "1",
        "--max-examples",
        "25",
        "--phases",
        "examples,coverage,fuzzing",
    )
    command = [
        program("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        *options,
        "--suppress-health-check",
        "all",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert server.metric("rejected_total", reason="invalid") > 100 and "Traceback" not in server.log
