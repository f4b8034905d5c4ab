"""Nearest-centre search, the inner loop of the detectors, the incidents and the feedback.

It expands |x - c|^2 to |x|^2 - 2 x.c + |c|^2 and visits only the columns where x is not zero, about
15 of 120. Each row is summed on its own, so a result never depends on the batch it came in.
"""

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel

_UNROLL = 4
_FAR = np.float32(1e30)


def table_of(centres: Floats) -> Floats:
    """The layout that the kernels read: a column for each centre, holding -2c and then |c|^2."""
    centres = centres.astype(np.float32)
    return np.ascontiguousarray(np.vstack([-2 * centres.T, np.square(centres).sum(axis=1)]))


@kernel
def place(row: Floats, table: Floats, centre: int) -> None:
    """Make the row a centre of the table."""
    length = np.float32(0)
    for column in range(len(row)):
        table[column, centre] = -2 * row[column]
        length += row[column] ** 2
    table[len(row), centre] = length


@kernel
def distances(row: Floats, table: Floats, columns: Ints, out: Floats) -> None:
    """Squared distance to the first `len(out)` centres. `columns` is scratch space from `scratch`."""
    used = 0
    length = np.float32(0)
    for column in range(len(row)):
        columns[used] = column
        used += row[column] != 0
    for at in range(used):
        length += row[columns[at]] ** 2
    lengths = table[len(row)]
    for centre in range(len(out)):
        out[centre] = lengths[centre] + length
    zero = np.float32(0)
    columns[used] = columns[used + 1] = columns[used + 2] = 0
    for at in range(0, used, _UNROLL):
        a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        table_a, table_b, table_c, table_d = table[a], table[b], table[c], table[d]
        x_a = row[a]
        x_b = row[b] if at + 1 < used else zero
        x_c = row[c] if at + 2 < used else zero
        x_d = row[d] if at + 3 < used else zero
        for centre in range(len(out)):
            out[centre] += (x_a * table_a[centre] + x_b * table_b[centre]) + (
                x_c * table_c[centre] + x_d * table_d[centre]
            )


@kernel
def scratch(table: Floats) -> Ints:
    return np.empty(len(table) + _UNROLL, np.uint32)


@kernel
def first_smallest(values: Floats) -> int:
    """Argmin of float32 distances, on their bits: as integers the two passes vectorise.

    Rounding can leave a distance just below zero; those all count as zero.
    """
    bits = values.view(np.int32)
    smallest = np.int32(2**31 - 1)
    for index in range(len(bits)):
        smallest = min(smallest, bits[index])
    smallest = max(smallest, np.int32(0))
    first = last = np.int32(len(bits))
    for index in range(len(bits)):
        first = min(first, np.int32(index) if bits[index] <= smallest else last)
    return int(first)


@kernel
def covering(row: Floats, table: Floats, reach: Floats, columns: Ints, out: Floats) -> int:
    """The nearest of the first `len(out)` centres whose squared `reach` includes the row, or -1."""
    if len(out) == 0:
        return -1
    distances(row, table, columns, out)
    for centre in range(len(out)):
        out[centre] = out[centre] if out[centre] <= reach[centre] else _FAR
    best = first_smallest(out)
    return best if out[best] < _FAR else -1


@kernel
def find_nearest(rows: Floats, table: Floats, squared: Floats, found: Ints) -> None:
    columns, out = scratch(table), np.empty(table.shape[1], np.float32)
    for index in range(len(rows)):
        distances(rows[index], table, columns, out)
        found[index] = first_smallest(out)
        squared[index] = max(out[found[index]], np.float32(0))


def nearest(rows: Floats, table: Floats) -> tuple[Floats, Ints]:
    """Each row's squared distance to its nearest centre, and that centre's index."""
    squared, found = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
    find_nearest(rows, table, squared, found)
    return squared, found
