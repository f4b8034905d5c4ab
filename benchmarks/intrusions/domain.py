"""Made-up days of a Windows domain, as Zeek would log them.

It has a proxy, laptops on DHCP, SaaS, video calls, backups, a vulnerability scanner, a help desk and newly
installed niche software.
"""

import bisect
import datetime
import itertools
import math
import random
from pathlib import Path

HOUR, DAY, DAYS = 3600, 86400, 10
ENDS = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p "
FIELDS = {
    "conn": ENDS + "proto service duration orig_bytes resp_bytes conn_state local_orig local_resp "
    "missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes",
    "dns": ENDS + "proto query qtype_name rcode rcode_name answers",
    "ssl": ENDS + "version server_name established",
    "http": ENDS + "method host uri status_code resp_mime_types",
    "kerberos": ENDS + "request_type client service success cipher",
    "dce_rpc": ENDS + "named_pipe endpoint operation",
    "smb_files": ENDS + "action path name size prev_name",
    "dhcp": "ts uids client_addr server_addr mac host_name assigned_addr lease_time msg_types",
}  # fmt: skip
POPULAR = [
    "google.com", "youtube.com", "wikipedia.org", "linkedin.com", "amazon.com", "bing.com", "github.com",
    "stackoverflow.com", "reddit.com", "nytimes.com", "bbc.co.uk", "cnn.com", "apple.com", "ebay.com",
    "paypal.com", "booking.com", "imdb.com", "weather.com", "espn.com", "zoom.us", "adobe.com", "canva.com",
    "indeed.com", "etsy.com", "pinterest.com", "instagram.com", "facebook.com", "x.com", "doubleclick.net",
    "gstatic.com", "googletagmanager.com", "cloudflare.com", "jsdelivr.net", "wordpress.com", "medium.com",
    "forbes.com", "reuters.com", "bloomberg.com", "theguardian.com", "tripadvisor.com", "airbnb.com",
    "uber.com", "fedex.com", "ups.com", "dhl.com", "ikea.com", "walmart.com", "zendesk.com", "hubspot.com",
    "mailchimp.com", "docusign.com", "trello.com", "figma.com", "vimeo.com", "twitch.tv", "yahoo.com",
    "msn.com", "quora.com", "yelp.com", "shopify.com",
]  # fmt: skip
UPDATERS = {
    "spclient.wg.spotify.com": 600, "gnar.grammarly.com": 900, "updates.logitech.com": 1800,
    "api.notion.com": 600, "ardownload.adobe.com": 3600,
    "update.code.visualstudio.com": 3600, "desktop.docker.com": 1800, "web.whatsapp.com": 600,
    "downloads.dell.com": 3600, "plugins.jetbrains.com": 1800,
}  # fmt: skip
WORDS = [
    "news", "shop", "blue", "data", "tech", "city", "travel", "food", "cloud", "work", "smart", "open",
    "daily", "north", "photo", "legal", "auto", "home",
]  # fmt: skip


def _address(net, first_block, number):
    return f"{net}.{first_block + number // 240}.{number % 240 + 10}"


class Host:
    def __init__(self, name, address, user=None):
        self.name, self.address, self.user, self.proxied, self.apps = name, address, user, False, {}
        self.on = self.off = 0.0


class Domain:
    def __init__(self, seed, net, company, start, size=1):
        """`size` is in 300 seats."""
        self.dice, self.net, self.company, self.start = random.Random(seed), net, company, start
        self.between, self.truth, self.asked, self.addresses = self.dice.uniform, [], {}, {}
        servers = [
            "DC1",
            "DC2",
            "FILES",
            "FILES2",
            "PROXY",
            "PRINT",
            "BACKUP",
            "DEPLOY",
            "MONITOR",
            "SCANNER",
        ] + [f"APP{n}" for n in range(16)]
        self.servers = {name: Host(name, f"{net}.0.{10 + n}") for n, name in enumerate(servers)}
        desks, seats, first_block = (round(each * size) for each in (180, 300, 20))
        self.desks = [Host(f"WS-{n:04d}", _address(net, 10, n), f"user{n}") for n in range(desks)]
        self.laptops = [
            Host(f"LT-{n:04d}", _address(net, first_block, n - desks), f"user{n}")
            for n in range(desks, seats)
        ]
        self.leases = {_address(net, first_block, n) for n in range(2 * len(self.laptops))}
        self.seats, self.help_desk, self.always_on = self.desks + self.laptops, self.desks[170:173], []
        self.amazon, self.cloudflare, self.akamai, self.microsoft, self.google = (
            self.pool(prefix, 100) for prefix in ("13.224", "104.18", "23.45", "52.98", "142.250")
        )
        self.saas = [
            *(self.name(name, self.microsoft, 8) for name in ("outlook.office365.com",
            "teams.microsoft.com", "login.microsoftonline.com")),
            self.name(f"{company}.sharepoint.com", self.microsoft), self.name("slack.com", self.amazon),
            self.name(f"{company}.atlassian.net", self.amazon),
        ]  # fmt: skip
        for name in (
            f"{company}-my.sharepoint.com",
            "client.wns.windows.com",
            "settings-win.data.microsoft.com",
        ):
            self.name(name, self.microsoft)
        for name, prefix in (
            ("ts01-b.cloudsink.net", "54.183"),
            ("content.dropboxapi.com", "162.125"),
            ("s3.eu-central-1.wasabisys.com", "130.117"),
        ):
            self.name(name, self.pool(prefix, 4))
        self.name("update.googleapis.com", self.google), self.name("wetransfer.com", self.amazon)
        self.web = [
            self.hosted(name)
            for name in [*(f"www.{name}" for name in POPULAR), *(self.obscure() for _ in range(4000))]
        ]
        self.weights = list(itertools.accumulate(1 / (rank + 1) ** 1.15 for rank in range(len(self.web))))
        for name in UPDATERS:
            self.hosted(name)
        for n, host in enumerate(self.seats):
            host.proxied = n < 50
            host.apps = {
                name: gap
                for at, (name, gap) in enumerate(UPDATERS.items())
                if self.dice.random() < 0.12 / (1 + at)
            }

    def pool(self, prefix, size):
        return [f"{prefix}.{self.dice.randrange(60)}.{self.dice.randrange(1, 250)}" for _ in range(size)]

    def name(self, name, pool, count=3):
        self.addresses[name] = self.dice.sample(pool, min(count, len(pool)))
        return name

    def hosted(self, name):
        own = [".".join(str(self.dice.randrange(*span)) for span in ((60, 99), (0, 255), (0, 255), (1, 250)))]
        return self.name(
            name, self.dice.choice([self.amazon, self.cloudflare, self.cloudflare, self.akamai, own])
        )

    def obscure(self):
        if self.dice.random() < 0.1:
            return f"d{self.dice.getrandbits(48):x}.cloudfront.net"
        words, number = "".join(self.dice.sample(WORDS, 2)), self.dice.randrange(100, 999)
        return f"www.{words}{number}.{self.dice.choice(['com', 'com', 'net', 'io'])}"

    def about(self, size, spread=0.6):
        return int(self.dice.lognormvariate(math.log(size), spread))

    def every(self, start, end, gap, jitter=0.02):
        at = start + self.between(0, min(gap, 300))
        while at < end:
            yield at
            at += gap * self.between(1 - jitter, 1 + jitter)

    def flow(
        self, at, src, dst, port, sent, got, seconds=None, proto="tcp", service="-", state="SF", step=None
    ):
        """Logs a connection, and returns the columns that its protocol's own log begins with."""
        src, dst = (getattr(end, "address", end) for end in (src, dst))
        seconds, header = self.between(0.05, 3) if seconds is None else seconds, 40 if proto == "tcp" else 28
        out, back = (
            a // 1300 + b // 4000 + (5 if proto == "tcp" else 1) for a, b in ((sent, got), (got, sent))
        )
        out, back = {"S0": (2, 0), "REJ": (1, 1)}.get(state, (out, back))
        ends = (
            f"{at:.6f}",
            f"C{self.dice.getrandbits(64):016x}",
            src,
            8 if proto == "icmp" else self.dice.randrange(49152, 65535),
            dst,
            port,
        )
        history = {"S0": "S", "REJ": "Sr"}.get(state, {"tcp": "ShADadFf", "udp": "Dd"}.get(proto, "-"))
        home = "T", "T" if dst.startswith(self.net + ".") else "F"
        row = (
            *ends,
            proto,
            service,
            f"{seconds:.6f}",
            int(sent),
            int(got),
            state,
            *home,
            0,
            history,
            out,
            sent + out * header,
            back,
            got + back * header,
        )
        self.logs["conn"].append((at + seconds, row))
        if step:
            self.truth.append((step, ends[1]))
        return ends

    def note(self, log, ends, *values, after=0.0):
        at = float(ends[0]) + after
        self.logs[log].append((at, (f"{at:.6f}", *ends[1:], *values)))

    def ask(self, at, host, name, step=None):
        answers, resolver = ",".join(self.addresses.get(name, ["127.0.0.1"])), self.servers["DC1"]
        for src, dst, keep in (host, resolver, 3 * HOUR), (resolver, "9.9.9.9", HOUR):
            if abs(at - self.asked.get((src.name, name), 0)) < keep:
                return
            self.asked[src.name, name] = at
            ends = self.flow(
                at - 0.05, src, dst, 53, len(name) + 18, len(name) + 60, 0.01, "udp", "dns", step=step
            )
            self.note("dns", ends, "udp", name, "A", 0, "NOERROR", answers)

    def tls(self, at, host, name, sent, got, seconds=None, step=None):
        if host.proxied:
            ends = self.flow(
                at,
                host,
                self.servers["PROXY"],
                3128,
                sent + 200,
                got + 40,
                seconds,
                service="http,ssl",
                step=step,
            )
            (
                self.note("http", ends, "CONNECT", name, f"{name}:443", 200, "-"),
                self.note("ssl", ends, "TLSv13", name, "T"),
            )
            host, at = self.servers["PROXY"], at + 0.06
        self.ask(at, host, name)
        address = self.addresses[name][int(at // 1800) % len(self.addresses[name])]
        self.note(
            "ssl",
            self.flow(at, host, address, 443, sent, got, seconds, service="ssl", step=step),
            "TLSv13",
            name,
            "T",
        )

    def rpc(self, at, src, dst, endpoint, operations, sent=3000, got=1500, step=None):
        self.note(
            "dce_rpc",
            self.flow(at, src, dst, 135, 328, 280, 12, service="dce_rpc"),
            "135",
            "epmapper",
            "ept_map",
        )
        ends = self.flow(
            at + 0.2,
            src,
            dst,
            49668,
            self.about(sent, 0.2),
            self.about(got, 0.2),
            20,
            service="dce_rpc",
            step=step,
        )
        for operation in operations.split():
            self.note("dce_rpc", ends, "49668", endpoint, operation)

    def ticket(self, at, host, kind, service, cipher="aes256-cts-hmac-sha1-96", step=None, user=None):
        ends = self.flow(
            at,
            host,
            self.servers["DC1"],
            88,
            self.about(1700, 0.05),
            self.about(1800, 0.05),
            0.01,
            service="krb_tcp",
            step=step,
        )
        self.note(
            "kerberos", ends, kind, f"{user or host.user}/{self.company.upper()}.LOCAL", service, "T", cipher
        )

    def install(self, at, src, dst, program, step=None):
        """A program copied to the administrative share and started as a service."""
        ends = self.flow(
            at,
            src,
            dst,
            445,
            self.about(900_000, 0.02),
            self.about(12_000, 0.1),
            8,
            service="smb,dce_rpc",
            step=step,
        )
        self.note(
            "smb_files", ends, "SMB::FILE_WRITE", f"\\\\\\\\{dst.name}\\\\ADMIN$", program, 880_000, "-"
        )
        for operation in "OpenSCManagerW", "CreateServiceW", "StartServiceW":
            self.note("dce_rpc", ends, "\\\\pipe\\\\ntsvcs", "svcctl", operation, after=2)

    def files(self, at, host, server, sent, got, seconds, count, action="OPEN", suffix="", step=None):
        ends = self.flow(at, host, server, 445, sent, got, seconds, service="smb", step=step)
        for n in range(count):
            name = f"{self.dice.choice(WORDS)}\\\\{self.dice.getrandbits(20)}."
            name += self.dice.choice(["docx", "xlsx", "pdf"])
            details = (
                f"\\\\\\\\{server.name}\\\\shared",
                name + suffix,
                self.about(3e5, 1),
                name if suffix else "-",
            )
            self.note("smb_files", ends, f"SMB::FILE_{action}", *details, after=seconds * n / count)

    def work(self, host, midnight):
        dice, about, servers = self.dice, self.about, self.servers
        host.on = on = midnight + self.between(7.5, 9.3) * HOUR
        host.off = off = on + self.between(8, 9.3) * HOUR
        when, number = lambda: self.between(on, off), int(host.name[3:])
        controller = servers["DC1" if (number % 2 == 0) == (dice.random() < 0.85) else "DC2"]
        lease = (
            f"{on - 5:.6f}",
            "-",
            host.address,
            servers["DC1"].address,
            f"3c:52:82:00:{number // 256:02x}:{number % 256:02x}",
        )
        self.logs["dhcp"].append((on - 5, (*lease, host.name, host.address, "36000.0", "REQUEST,ACK")))
        self.ticket(on, host, "AS", f"krbtgt/{self.company.upper()}.LOCAL")
        for service in "cifs/FILES", "ldap/DC1", f"HTTP/APP{number % 5}":
            self.ticket(
                on + self.between(1, 60), host, "TGS", service, *["rc4-hmac"] * (service == "HTTP/APP3")
            )
        for at in self.every(on, off, 6300, 0.15):
            self.flow(at, host, controller, 389, about(3000), about(9000), service="ldap_tcp")
            self.flow(
                at + 0.3,
                host,
                controller,
                445,
                about(9000),
                about(20_000),
                self.between(10, 30),
                service="smb",
            )
            self.rpc(at, host, controller, "drsuapi", "DRSBind DRSCrackNames DRSUnbind")
        for at in self.every(on, off, 4096):
            self.flow(at, host, controller, 123, 68, 68, 0.001, "udp", "ntp")
        for at in self.every(on, off, HOUR):
            self.flow(at, host, servers["DEPLOY"], 443, about(3000, 0.1), about(1500, 0.1), service="ssl")
            self.tls(at + 40, host, "update.googleapis.com", about(1500, 0.05), about(5000, 0.05))
        for at in self.every(on, off, 1800, 0.1):
            self.tls(
                at,
                host,
                dice.choice(self.saas[:2]),
                about(9000, 1),
                about(40_000, 1.2),
                self.between(30, 200),
            )
        self.tls(on + 9, host, "ts01-b.cloudsink.net", about(6e6, 0.5), about(6e5), off - on)
        self.tls(on + 11, host, "client.wns.windows.com", about(9000), about(12_000), off - on)
        for name, gap in host.apps.items():
            for at in self.every(on, off, gap):
                self.tls(at, host, name, about(1400, 0.1), about(4800, 0.1))
        for at in [when() for _ in range(dice.randrange(6, 16))]:
            for _ in range(dice.randrange(2, 8)):
                site = self.web[bisect.bisect(self.weights, self.between(0, self.weights[-1]))]
                name = dice.choice(self.saas) if dice.random() < 0.35 else site
                self.tls(
                    at + self.between(0, 15),
                    host,
                    name,
                    about(2500, 0.9),
                    about(60_000, 1.6),
                    self.between(1, 120),
                )
        for _ in range(dice.randrange(2, 6)):
            server, action = (
                servers["FILES" if dice.random() < 0.85 else "FILES2"],
                dice.choice(["OPEN", "OPEN", "WRITE"]),
            )
            self.files(
                when(),
                host,
                server,
                about(4e5, 1.8),
                about(3e6, 1.8),
                self.between(30, 2000),
                dice.randrange(1, 6),
                action,
            )
        if dice.random() < 0.3:
            self.flow(when(), host, servers["PRINT"], 445, about(1e6, 1), about(9000), service="smb")
        for _ in range(3):
            self.flow(
                when(), host, servers[f"APP{number % 5}"], 443, about(4000), about(90_000, 1), service="ssl"
            )
        for _ in range(dice.randrange(3)):  # video calls, some of them presenting
            seconds, (prefix, port) = (
                self.between(900, HOUR),
                dice.choice([("170.114", 8801), *(("52.112", 3478 + n) for n in range(3))]),
            )
            up, down = (2e5, 2e4) if dice.random() < 0.15 else (6e4, 1.2e5)
            relay = f"{prefix}.{dice.randrange(30)}.{dice.randrange(1, 250)}"
            self.flow(
                self.between(on, off - seconds),
                host,
                relay,
                port,
                int(seconds * up),
                int(seconds * down),
                seconds,
                "udp",
            )
        for name, size, times in (
            (f"{self.company}-my.sharepoint.com", 1.5e6, 2),
            ("content.dropboxapi.com", 2e7, 3 * (100 <= number < 112)),
        ):
            for _ in range(times):
                self.tls(when(), host, name, about(size, 1.5), about(1e5, 1), self.between(5, 300))
        if dice.random() < 0.004:
            self.tls(when(), host, "wetransfer.com", about(3e8), about(1e6), 400)
        if dice.random() < 0.1:  # Windows looks for updates on its neighbours
            for other in dice.sample(self.seats, dice.randrange(3, 16)):
                sizes, state = ((75, about(2e6)), "SF") if dice.random() < 0.3 else ((0, 0), "S0")
                if other is not host:
                    self.flow(on + self.between(600, 900), host, other, 7680, *sizes, state=state)

    def operate(self, midnight, weekday, present):
        dice, about, servers, full = self.dice, self.about, self.servers, 12 if weekday == 5 else 1
        for admin in self.help_desk * 4 * (weekday < 5):
            target = dice.choice(present if dice.random() < 0.6 else list(servers.values()))
            if target is not admin:
                self.flow(
                    midnight + self.between(9, 17) * HOUR,
                    admin,
                    target,
                    3389,
                    about(8e5),
                    about(1.2e7),
                    self.between(200, 2000),
                    service="ssl",
                )
        for target in dice.sample(present, min(len(present), 3)):
            self.install(self.between(target.on, target.off), servers["DEPLOY"], target, "ccmsetup.exe")
        for at in self.every(midnight, midnight + DAY, 900):
            self.rpc(
                at,
                *dice.sample([servers["DC1"], servers["DC2"]], 2),
                "drsuapi",
                "DRSBind DRSGetNCChanges",
                4000,
                30_000,
            )
        for server in servers.values():
            for at in self.every(midnight, midnight + DAY, 600) if server.name != "MONITOR" else ():
                self.flow(at, servers["MONITOR"], server, 0, 56, 56, 0.001, "icmp")
                self.flow(
                    at + 1, servers["MONITOR"], server, 9182, 300, about(40_000, 0.02), 0.2, service="http"
                )
            for at in self.every(midnight, midnight + DAY, HOUR):
                self.tls(at, server, "settings-win.data.microsoft.com", about(1500, 0.1), about(4500, 0.1))
            for at in (
                self.every(midnight, midnight + DAY, 6300, 0.15) if not server.name.startswith("DC") else ()
            ):
                self.flow(at, server, servers["DC1"], 445, about(9000), about(20_000), 20, service="smb")
                self.rpc(at, server, servers["DC1"], "drsuapi", "DRSBind DRSCrackNames DRSUnbind")
            if server.name != "BACKUP":
                at = midnight + self.between(1, 2) * HOUR
                self.flow(at, servers["BACKUP"], server, 445, about(2e5), about(6e4), 30, service="smb")
                self.flow(
                    at + 40,
                    server,
                    servers["BACKUP"],
                    2500,
                    about(2e9 * full),
                    about(2e6),
                    self.between(600, 3000),
                )
        for n in range(16):
            self.tls(
                midnight + 3 * HOUR + n * 200,
                servers["BACKUP"],
                "s3.eu-central-1.wasabisys.com",
                about(2.5e9 * full, 0.2),
                about(4e6),
                900,
            )
        at, scanner = midnight + 10 * HOUR, servers["SCANNER"]
        for target in [*servers.values(), *self.seats] if weekday in (0, 3) else ():
            at += self.between(5, 20)
            for port in (
                21,
                22,
                23,
                25,
                53,
                80,
                110,
                111,
                139,
                143,
                443,
                993,
                1433,
                1521,
                3306,
                5432,
                5900,
                8080,
                8443,
                9200,
            ) * (target is not scanner):
                self.flow(
                    at + self.between(0, 4),
                    scanner,
                    target,
                    port,
                    0,
                    0,
                    0.001,
                    state="S0" if target.user else "REJ",
                )
            for port, sent, got in ((135, 900, 1500), (445, 2e5, 9e5), (3389, 900, 1500)) * (
                target is not scanner
            ):
                self.flow(
                    at + self.between(5, 9),
                    scanner,
                    target,
                    port,
                    about(sent),
                    about(got),
                    self.between(1, 60),
                )

    def write(self, folder, intrusion, days=DAYS):
        """Returns each step of the intrusion with the uid of each of its connections."""
        for day in range(days):
            date = self.start + datetime.timedelta(day)
            midnight, is_workday, self.logs = (
                date.timestamp(),
                date.weekday() < 5,
                {log: [] for log in FIELDS},
            )
            for laptop in self.laptops * (is_workday and day > 0):
                if self.dice.random() < 0.35 or laptop in self.always_on:
                    laptop.address = self.dice.choice(
                        sorted(self.leases - {each.address for each in self.laptops})
                    )
            if is_workday:  # somebody installs a niche product, which calls home
                self.dice.choice(self.seats).apps[self.hosted("api" + self.obscure().removeprefix("www"))] = (
                    self.dice.choice([300, 900, 1800])
                )
            present = [
                host
                for host in self.seats
                if self.dice.random() < (0.88 if is_workday else 0.03)
                or (is_workday and host in self.always_on)
            ]
            for host in present:
                self.work(host, midnight)
            self.operate(midnight, date.weekday(), present)
            intrusion(self, day, midnight, present)
            (out := Path(folder) / f"{date:%Y-%m-%d}").mkdir(parents=True, exist_ok=True)
            for log, rows in self.logs.items():
                head = (
                    f"#separator "
                    f"\\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\t{log}\n#fields\t"
                    + FIELDS[log].replace(" ", "\t")
                )
                body = ("\t".join(map(str, row)) for _, row in sorted(rows, key=lambda each: each[0]))
                (out / f"{log}.00:00:00-00:00:00.log").write_text("\n".join([head, *body, ""]))
        return self.truth

    def calls(self, host, name, start, end, gap, jitter, step):
        for at in self.every(start, end, gap, jitter):
            self.tls(at, host, name, self.about(1200, 0.1), self.about(4600, 0.1), step=step)
