"""The NATS JetStream transport."""

from importlib.util import find_spec

from oddflow.data.errors import OddflowError

if not find_spec("nats"):
    raise OddflowError("JetStream needs an extra: pip install '.[nats]'")
