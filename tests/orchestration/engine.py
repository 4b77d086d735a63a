"""A double of the Docker API on a private unix socket. A container is a process that sees only its mounts.

A network is its names: a container resolves the services that docker-compose.yaml puts on its network, all to the
loopback address, and no others. The image's folders have the owners and modes that the Dockerfile gives them.
"""

import json
import os
import re
import secrets
import signal
import site
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

import privgeo_tasks
from tests.orchestration import images
from tests.support.programs import program

IMAGE = "privgeo-tasks:local"
FAULTS = Path(__file__).with_name("faults.py")
# What an image would hold: the system, Python and privgeo.
IMAGE_PATHS = ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", sys.base_prefix, sys.prefix]
IMAGE_PATHS += [*site.getsitepackages(), *privgeo_tasks.__path__, str(FAULTS)]
# A container computes as its host does, so it takes the settings that describe the host's processor.
PROCESSOR_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
IMAGE_ENVIRONMENT = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"} | PROCESSOR_SETTINGS


def compose_networks():
    """The services on each named network."""
    compose = yaml.safe_load((images.ROOT / "docker-compose.yaml").read_text())
    return {
        network["name"]: [name for name, service in compose["services"].items() if key in service.get("networks", [])]
        for key, network in compose["networks"].items()
    }


class Container:
    def __init__(self, config, engine):
        self.config, self.command = config, list(config["Cmd"])
        self.stage = self.command[2]
        self.label = next(word for word in self.command if word.startswith("--label=")).removeprefix("--label=")
        self.mounts = {mount["Target"]: mount for mount in config["HostConfig"]["Mounts"]}
        self.environment = dict(pair.split("=", 1) for pair in config["Env"])
        self.network = config["HostConfig"]["NetworkMode"]
        self.engine, self.process, self.removed = engine, None, False
        self.started = threading.Event()

    def inject(self, fault):
        self.command = ["python", str(FAULTS), fault, *self.command[1:]]

    def start(self):
        user, group = self.config["User"].split(":")
        sandbox = [self.engine.bwrap, "--unshare-user", "--uid", user, "--gid", group, "--cap-drop", "ALL"]
        sandbox += ["--unshare-pid", "--die-with-parent", "--chdir", "/"]
        sandbox += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for path in IMAGE_PATHS:
            sandbox += ["--ro-bind-try", path, path]
        for target, mount in self.mounts.items():
            source = mount["Source"]
            if mount["Type"] == "volume":
                source = self.engine.volumes[source] / mount["VolumeOptions"]["Subpath"]
            sandbox += ["--ro-bind" if mount["ReadOnly"] else "--bind", source, target]
        for name in ("hosts", "nsswitch.conf"):
            sandbox += ["--ro-bind", self.engine.networks[self.network] / name, f"/etc/{name}"]
        for folder, (owner, mode) in self.engine.image_folders.items():
            if owner != user and any(Path(target).is_relative_to(folder) for target in self.mounts):
                # The sandbox's one user owns every folder, so it is given the rights that others have.
                sandbox += ["--chmod", f"0{mode & 0o7}00", folder]
        # The attach request's thread is the parent, since it lives as long as the container does.
        self.process = subprocess.Popen(
            [*sandbox, *self.command],
            env=IMAGE_ENVIRONMENT | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def kill(self):
        if self.running:
            self.process.send_signal(signal.SIGKILL)

    def wait(self):
        code = self.process.wait()
        return 128 - code if code < 0 else code


class Engine(socketserver.ThreadingUnixStreamServer):
    """`before[label, stage]` holds a function for each coming try, which is given its container before it starts.

    `image_folders` holds the owner and mode of each folder that the image has on the way to a mount.
    """

    daemon_threads = True

    def __init__(self, volumes=None):
        self.bwrap = program("bwrap", apt="bubblewrap", conda="bubblewrap")
        self.folder = tempfile.TemporaryDirectory(prefix="engine")  # a socket's path must be short
        self.url = f"unix://{self.folder.name}/socket"
        self.volumes, self.containers, self.before, self.requests = volumes or {}, {}, {}, []
        self.image_folders = {}
        self.networks = {
            name: self._network(name, hosts) for name, hosts in (compose_networks() | {"default": []}).items()
        }
        super().__init__(f"{self.folder.name}/socket", Handler)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def _network(self, name, hosts):
        folder = Path(self.folder.name, name)
        folder.mkdir()
        (folder / "hosts").write_text("".join(f"127.0.0.1 {host}\n" for host in ["localhost", *hosts]))
        (folder / "nsswitch.conf").write_text("hosts: files\n")
        return folder

    def server_close(self):
        self.shutdown()
        for container in self.containers.values():
            container.kill()
        super().server_close()
        self.folder.cleanup()

    def tries(self, label, stage):
        return [c for c in list(self.containers.values()) if (c.label, c.stage) == (label, stage)]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        path = re.sub(r"^/v[\d.]+", "", url.path).strip("/").split("/")
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        filters = json.loads(parse_qs(url.query).get("filters", ["{}"])[0])
        engine = self.server
        engine.requests.append(path)
        match path:
            case ["version"]:
                self.reply({"ApiVersion": "1.47"})
            case ["_ping"]:
                self.reply("OK")
            case ["images", "json"]:
                self.reply([{"Id": "image"}] if filters["reference"] == [IMAGE] else [])
            case ["containers", "create"]:
                name, container = secrets.token_hex(8), Container(json.loads(body), engine)
                if hooks := engine.before.get((container.label, container.stage)):
                    hooks.pop(0)(container)
                engine.containers[name] = container
                self.reply({"Id": name})
            case ["containers", "json"]:
                key, value = filters["label"][0].split("=", 1)
                labels = {name: c.config["Labels"] for name, c in list(engine.containers.items()) if not c.removed}
                self.reply([{"Id": name, "Labels": labels[name]} for name in labels if labels[name][key] == value])
            case ["containers", name, *action] if name in engine.containers and not engine.containers[name].removed:
                self.act(engine.containers[name], "".join(action))
            case _:
                self.reply({"message": "no such thing"}, 404)

    do_POST = do_DELETE = do_GET

    def act(self, container, action):
        match action:
            case "attach":
                self.attach(container)
            case "start" if container.network not in self.server.networks:
                self.reply({"message": f"network {container.network} not found"}, 404)
            case "start":
                container.started.set()
                self.reply({})
            case "json":
                self.reply({"Config": {"Tty": False}})
            case "wait":
                self.reply({"StatusCode": container.wait()})
            case "":
                container.removed = True
                container.kill()
                self.reply({})

    def attach(self, container):
        """A client that goes away does not stop its container."""
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
        container.started.wait()
        container.start()
        with container.process.stdout as output:
            for line in output:
                with suppress(OSError):
                    self.wfile.write(struct.pack(">BxxxL", 1, len(line)) + line)
        container.wait()

    def reply(self, value, status=200):
        body = (value if isinstance(value, str) else json.dumps(value)).encode()
        with suppress(OSError):
            self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

    def log_message(self, *arguments):
        pass
