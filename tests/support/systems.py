"""PostgreSQL, NATS, SeaweedFS, Prometheus and nfcapd, each as a real process of its own."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import nats
import psutil
import yaml
from pyarrow import fs

from oddflow.transports.broker.connecting import Servers
from oddflow.transports.broker.wire import Message
from tests.support.processes import Process, eventually, free_port, program


class Postgres:
    def __init__(self, host="127.0.0.1"):
        self._host = host
        self._initdb, self._postgres = program("initdb"), program("postgres")
        self._folder, self._port = tempfile.mkdtemp(), free_port()
        self._as_user = (
            {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        )  # it refuses to run as root
        self.url = f"postgresql://oddflow:secret-word@{host}:{self._port}/postgres"

    def __enter__(self):
        if self._as_user:
            shutil.chown(self._folder, "nobody")
        command = [self._initdb, "-D", self._folder, "-U", "oddflow", "-A", "trust", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)
        # For the namespaces of a drill.
        with Path(self._folder, "pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.0.0.0/8 trust\n")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = "-D", self._folder, "-p", self._port, "-h", self._host, "-k", self._folder
        self._server = Process(self._postgres, *options, env={"LC_ALL": "C"}, **self._as_user)
        self._server.wait_for_log("ready to accept connections")

    def stop(self):
        if self._server.process.poll() is None:
            self._server.process.send_signal(signal.SIGINT)
            self._server.process.wait(60)


@contextmanager
def jetstream(folder, size=1, more=(), host="127.0.0.1"):
    """Yields the servers' URLs, joined by commas, and their processes."""
    ports, routes = ([free_port() for _ in range(size)] for _ in range(2))
    with ExitStack() as stack:
        nodes = []
        for at, (port, route) in enumerate(zip(ports, routes, strict=True)):
            options = ["-js", "-a", host, "-p", port, "-sd", folder / f"nats-{at}", "-n", f"node-{at}"]
            if size > 1:
                peers = ",".join(f"nats://127.0.0.1:{each}" for each in routes)
                options += [
                    "--cluster_name",
                    "test",
                    "--cluster",
                    f"nats://127.0.0.1:{route}",
                    "--routes",
                    peers,
                ]
            nodes.append(stack.enter_context(Process(program("nats-server"), *options, *more)))
        for node in nodes:
            node.wait_for_log("Server is ready")
        yield ",".join(f"nats://{host}:{port}" for port in ports), nodes


class S3(Process):
    """SeaweedFS with one bucket. `url` has the credentials; `variables` are another way to give them."""

    KEY, SECRET = "key-word", "secret/word"

    def __init__(self, folder, host="127.0.0.1"):
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # for this process and all that it starts
        (folder := folder / "s3").mkdir()
        keys = [{"accessKey": self.KEY, "secretKey": self.SECRET}]
        identity = {"name": "oddflow", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        parts = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        with ExitStack() as held:  # together, so that they differ
            ports = {
                part: held.enter_context(socket.create_server((host, 0))).getsockname()[1] for part in parts
            }
        settings = ports | {
            "dir": folder, "ip": host, "s3": "true", "s3.config": folder / "keys.json", "s3.port.iceberg": 0,
            "master.telemetry": "false", "master.volumeSizeLimitMB": 256, "volume.max": 64,
            "master.raftHashicorp": "true", "master.electionTimeout": "1s",
            "filer.localSocket": folder / "filer", "s3.localSocket": folder / "socket",
        }  # fmt: skip
        super().__init__(
            program("weed"),
            "server",
            *(f"-{name}={value}" for name, value in settings.items()),
            cwd=folder,
            env={
                "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"
            },  # making a second volume would hold up writes for 15 s
        )
        endpoint = f"{host}:{ports['s3.port']}"
        self.url = (
            f"s3://{self.KEY}:{quote(self.SECRET, safe='')}@events/site"
            f"?endpoint_override={endpoint}&scheme=http&region=us-east-1"
        )
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{endpoint}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": self.KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
        }

    def __enter__(self):
        try:
            self.files = fs.FileSystem.from_uri(f"{self.url}&allow_bucket_creation=true")[0]
            eventually(self._takes_files, 120)
        except BaseException:
            self.kill()
            raise
        return self

    def _takes_files(self):
        assert self.process.poll() is None, self.log
        with suppress(OSError):
            self.files.create_dir("events")
            for _ in range(2):  # a new server holds up a write for some 15 s
                with self.files.open_output_stream("events/ready") as file:
                    file.write(bytes(100_000))
            return True

    @contextmanager
    def hanging(self):
        """It takes connections, and answers nothing."""
        self.process.suspend()
        try:
            yield
        finally:
            self.process.resume()


def publish(urls, bodies_by_id):
    async def send():
        async with Servers(urls).connected(print) as broker:
            await broker.stream_for("oddflow.records")
            messages = [Message("oddflow.records", body, key.encode()) for key, body in bodies_by_id]
            for start in range(0, len(messages), 1000):
                await broker.publish(messages[start : start + 1000])

    asyncio.run(send())


def ask(urls, question):
    """The answer of a coroutine that takes a JetStream context, or None while the cluster has no leader."""

    async def run():
        async def ignore(_):
            pass

        client = await nats.connect(urls.split(","), error_cb=ignore, reconnect_time_wait=0.1)
        try:
            return await question(client.jetstream(timeout=2))
        except (nats.errors.Error, TimeoutError):
            return None
        finally:
            await client.close()

    return asyncio.run(run())


def stored(urls, stream):
    info = ask(urls, lambda context: context.stream_info(stream))
    return info.state.messages if info else 0


def is_drained(urls):
    info = ask(urls, lambda context: context.consumer_info("ODDFLOW_RECORDS", "oddflow"))
    return info and info.delivered.stream_seq and not (info.num_pending or info.num_ack_pending)


def read_stream(urls, subject, count=None):
    async def read(context):
        total = (await context.stream_info(await context.find_stream_name_by_subject(subject))).state.messages
        subscription = await context.subscribe(subject, ordered_consumer=True)
        return [json.loads((await subscription.next_msg(10)).data) for _ in range(count or total)]

    return eventually(lambda: ask(urls, read))


@contextmanager
def prometheus(folder, deployed_config, target_port):
    """The deployed configuration, with a local target and quick scrapes. Yields a function that queries."""
    config, port = yaml.safe_load(deployed_config.read_text()), free_port()
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(deployed_config.parent / name) for name in config["rule_files"]]
    config["scrape_configs"] = [
        {"job_name": "oddflow", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"

    def query(expression):
        answer = httpx.get(
            f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}, trust_env=False
        )
        values = [float(each["value"][1]) for each in answer.raise_for_status().json()["data"]["result"]]
        return [value for value in values if value == value]

    with Process(program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{port}") as process:
        process.wait_for_log("ready to receive web requests")
        yield query


@contextmanager
def nfcapd(folder, *options):
    """Gives its UDP port. At the end, all that was sent there is in the folder."""
    port = free_port()

    def is_waiting():
        sockets = (line.split() for line in Path("/proc/net/udp").read_text().splitlines())
        unread = [int(each[4].partition(":")[2], 16) for each in sockets if each[1].endswith(f":{port:04X}")]
        return unread == [0] and collector.status() == psutil.STATUS_SLEEPING

    command = [program("nfcapd"), "-w", folder, "-b", "127.0.0.1", "-p", str(port), *options]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as collector:
        try:
            eventually(is_waiting)
            yield port
            eventually(is_waiting)  # told to end, it drops the packet that it has in hand
        finally:
            collector.terminate()
