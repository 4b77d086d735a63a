"""`python -m deploy.settings ENV_FILE DOCKER_SOCKET` writes what docker-compose.yaml needs. It changes no setting."""

import os
import sys
from pathlib import Path

from deploy import credentials

UNPRIVILEGED_ID = 50000  # for when root runs `make up`
VIRTUAL_MACHINE_SOCKET = "/var/run/docker.sock"


def write(env_file: Path, docker_socket: Path) -> dict[str, str]:
    """Add this host's settings and new secrets to the env file, and return all that it holds."""
    contracts = Path(os.environ.get("PRIVGEO_CONTRACTS") or Path(__file__).parents[1] / "examples")
    if not (contracts.is_absolute() and contracts.is_dir()):
        sys.exit(f"PRIVGEO_CONTRACTS is {contracts}. Give the absolute path of a folder.")
    is_linux = sys.platform == "linux"
    if is_linux and not docker_socket.exists():
        sys.exit(f"There is no Docker engine at {docker_socket}. Set PRIVGEO_DOCKER_SOCKET, or run `make airflow`.")
    host = {
        "PRIVGEO_CONTRACTS": f"'{contracts}'",
        "PRIVGEO_UID": str(os.getuid() or UNPRIVILEGED_ID),
        "PRIVGEO_GID": str(os.getgid() or UNPRIVILEGED_ID),
        # Elsewhere the engine runs in a virtual machine, whose own socket is the one to mount, and belongs to root.
        "PRIVGEO_DOCKER_SOCKET": f"'{docker_socket if is_linux else VIRTUAL_MACHINE_SOCKET}'",
        "PRIVGEO_DOCKER_GID": str(docker_socket.stat().st_gid if is_linux else 0),
    }
    secrets = credentials.for_airflow() | credentials.passwords("postgres", *credentials.ROLES)
    return credentials.keep(env_file, host | secrets)


if __name__ == "__main__":
    write(*map(Path, sys.argv[1:]))
