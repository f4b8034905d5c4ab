import pytest

from oddflow.sources.following import lines, reading


@pytest.fixture(autouse=True, scope="package")
def patience():
    """Here a file is either fresh or years old, however slowly a test runs."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (lines, reading):
            patch.setattr(module, "SETTLE_SECONDS", 3600)
        yield
