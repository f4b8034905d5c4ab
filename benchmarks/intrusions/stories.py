"""Two intrusions into the made-up domain, each in the last three of ten days."""

import datetime

from benchmarks.intrusions.domain import HOUR, Domain

START = datetime.datetime(2026, 12, 2, tzinfo=datetime.UTC)


def nothing(folder, seed, size, days):
    return Domain(seed, "10.0", "acme", START, size).write(folder, lambda *_: None, days)


def ransomware(folder, seed):
    """A laptop is taken, then a server; 23 GB are stolen, and a share is encrypted. It has 14 steps."""
    site = Domain(seed, "10.0", "acme", START)
    laptop, proxied, encrypter = site.always_on = [site.laptops[42], site.desks[7], site.desks[60]]
    pivot, files, controller = (site.servers[name] for name in ("APP5", "FILES", "DC1"))
    c2, second = (
        site.name("d1x9kq7e0vw3zt.cloudfront.net", site.amazon),
        site.name("cdn-metrics-eu.azureedge.net", site.akamai),
    )
    stranger = site.name("contoso77-my.sharepoint.com", site.microsoft)

    def intrusion(site, day, midnight, present):
        def hour(hours):
            return midnight + hours * HOUR

        if day >= 7:
            site.calls(laptop, c2, hour(9.75) if day == 7 else laptop.on, laptop.off, 2700, 0.4, "c2-laptop")
            site.calls(proxied, second, proxied.on, proxied.off, 600, 0.3, "c2-through-proxy")
        if day == 7:
            site.flow(
                hour(14),
                laptop,
                controller,
                389,
                90_000,
                45_000_000,
                200,
                service="ldap_tcp",
                step="directory-dump",
            )
            for other in site.dice.sample([host for host in present if host is not laptop], 110):
                site.flow(
                    hour(14) + site.between(200, 700),
                    laptop,
                    other,
                    445,
                    site.about(4200, 0.1),
                    site.about(3800, 0.1),
                    2,
                    service="smb",
                    step="share-discovery",
                )
            for n in range(25):
                site.ticket(
                    hour(14.25) + n * 0.2, laptop, "TGS", f"MSSQLSvc/APP{n}", "rc4-hmac", "kerberoasting"
                )
        if day == 8:
            for n in range(3):
                site.flow(
                    hour(11) + n * 200,
                    laptop,
                    pivot,
                    5985,
                    site.about(4e5),
                    site.about(9e4),
                    60,
                    service="http",
                    step="winrm",
                )
            site.rpc(hour(13), pivot, controller, "drsuapi", "DRSBind DRSGetNCChanges", 60_000, 9e6, "dcsync")
            site.flow(hour(14), pivot, files, 3389, 900_000, 14_000_000, 1500, service="ssl", step="rdp")
            for n in range(4):
                site.files(
                    hour(19 + n / 2), pivot, files, 30_000_000, 6_000_000_000, 1700, 2000, step="staging"
                )
        if day >= 8:
            site.calls(pivot, c2, hour(11.2) if day == 8 else midnight, hour(24), 7200, 0.3, "c2-server")
        if day == 9:
            for n in range(40):
                site.tls(
                    hour(1) + n * 250,
                    pivot,
                    "content.dropboxapi.com",
                    site.about(5e8, 0.1),
                    400_000,
                    240,
                    "upload-dropbox",
                )
            for n in range(12):
                site.tls(
                    hour(12) + n * 400,
                    laptop,
                    stranger,
                    site.about(2.5e8, 0.1),
                    300_000,
                    380,
                    "upload-onedrive",
                )
            site.files(
                hour(15),
                encrypter,
                files,
                42_000_000_000,
                41_000_000_000,
                5400,
                9000,
                "RENAME",
                ".l0ck",
                "share-encrypted",
            )
            for target in site.dice.sample(site.desks, 120):
                site.install(
                    hour(22) + site.between(0, 600), pivot, target, "svchost32.exe", "ransomware-pushed"
                )

    return site.write(folder, intrusion)


def espionage(folder, seed):
    """Smaller and slower, with other tools, and no damage done. It has 10 steps."""
    site = Domain(seed, "172.20", "initech", START + datetime.timedelta(35))
    desk, admin = site.always_on = [site.desks[95], site.help_desk[1]]
    pivot, files, controller = (site.servers[name] for name in ("APP11", "FILES2", "DC2"))
    servers = [
        f"{prefix}.{site.dice.randrange(250)}.{site.dice.randrange(1, 250)}"
        for prefix in ("45.9", "91.92", "185.3") * 3
    ]
    lure, fallback = (
        site.name("files.invoice-portal24.com", servers[:1]),
        site.name("wx-sync.duckdns.org", servers[1:2]),
    )
    store = site.name("g.api.mega.co.nz", site.pool("66.203", 4))

    def intrusion(site, day, midnight, present):
        def hour(hours):
            return midnight + hours * HOUR

        if day == 7:
            site.ask(hour(10), desk, lure)
            ends = site.flow(hour(10), desk, servers[0], 80, 350, 610_000, service="http", step="lure")
            site.note("http", ends, "GET", lure, "/img/header.jpg", 200, "application/x-dosexec")
            site.flow(
                hour(15), desk, controller, 3268, 20_000, 9e6, 70, service="ldap_tcp", step="directory-dump"
            )
            for n in range(9):
                site.ticket(hour(15.5) + 4 * n, desk, "TGS", f"HTTP/reports{n}", "rc4-hmac", "kerberoasting")
        if day >= 7:
            for n, at in enumerate(site.every(hour(10.1) if day == 7 else desk.on, desk.off, 1500, 0.25)):
                ends = site.flow(
                    at,
                    desk,
                    servers[2 + n % 7],
                    443,
                    site.about(1900, 0.05),
                    site.about(2600),
                    service="ssl",
                    step="c2-rotating",
                )
                site.note("ssl", ends, "TLSv13", "-", "T")
        if day == 8:
            site.rpc(hour(10), desk, admin, "IWbemServices", "GetObject ExecMethod", step="wmi")
            site.rpc(
                hour(13), admin, pivot, "ITaskSchedulerService", "SchRpcRegisterTask SchRpcRun", step="task"
            )
            for n in range(5):
                site.files(hour(20 + n / 3), pivot, files, 4e6, 5e8, 900, 300, step="staging")
        if day >= 8:
            site.calls(
                pivot, fallback, hour(13.1) if day == 8 else midnight, hour(24), 3000, 0.5, "c2-server"
            )
        if day == 9:
            for n in range(20):
                site.tls(hour(2) + n * 600, pivot, store, site.about(6e7, 0.1), 200_000, 300, "upload")
            for n in range(30):
                site.flow(
                    hour(11) + 20 * n,
                    pivot,
                    f"{site.net}.30.{n + 1}",
                    22,
                    0,
                    0,
                    0.001,
                    state="S0",
                    step="sweep",
                )

    return site.write(folder, intrusion)
