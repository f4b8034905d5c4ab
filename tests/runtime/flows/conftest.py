import pytest

from benchmarks.site import START
from oddflow.hunting.demo import demo_site


@pytest.fixture(scope="package")
def day():
    """A made-up site's day, with its attacks."""
    return demo_site(START).flows
