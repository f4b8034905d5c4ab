"""TCP's flags, and what they tell of how a connection went."""

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.flows import STATES

FIN, SYN, RST, PSH, ACK = 0x01, 0x02, 0x04, 0x08, 0x10


OTH, SF, S0, REJ = map(STATES.index, ("OTH", "SF", "S0", "REJ"))


def state_of(client: Column, server: Column) -> Column:
    """Zeek's state, as far as the OR-ed flags of each direction tell it."""
    return np.asarray(_STATE_OF[client & 7, server & 7])


def _state(client: int, server: int) -> str:
    if not client & SYN:
        return "OTH"
    if not server & SYN:
        return "REJ" if server & RST else "RSTOS0" if client & RST else "SH" if client & FIN else "S0"
    if client & server & FIN:
        return "SF"
    if (client | server) & RST:
        return "RSTO" if client & RST else "RSTR"
    return "S2" if client & FIN else "S3" if server & FIN else "S1"


_STATE_OF = np.array([[STATES.index(_state(a, b)) for b in range(8)] for a in range(8)], np.uint8)
