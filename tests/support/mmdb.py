"""A made-up MMDB file."""

from mmdb_writer import MMDBWriter
from netaddr import IPSet


def mmdb(folder, block, owner):
    (writer := MMDBWriter()).insert_network(IPSet([block]), {"autonomous_system_organization": owner})
    writer.to_db_file(str(path := folder / "owners.mmdb"))
    return path
