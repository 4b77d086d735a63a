"""A deployment's passwords and signing keys: random, made once, and readable by their owner only."""

import json
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from pathlib import Path

USERS = ("admin", "viewer")  # as in airflow.cfg
# Each role, and the one database that it may enter. The first role of a database owns it.
ROLES = {"airflow": "airflow", "ledger_owner": "ledger", "ledger_tasks": "ledger", "ledger_page": "ledger"}


def for_airflow() -> dict[str, str]:
    """Return new signing keys and login passwords, by their variables' names."""
    return {
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "AIRFLOW__CORE__FERNET_KEY": urlsafe_b64encode(secrets.token_bytes(32)).decode(),
    } | passwords(*USERS)


def passwords(*names: str) -> dict[str, str]:
    return {password_name(name): secrets.token_hex(16) for name in names}


def password_name(user: str) -> str:
    return f"{user.upper()}_PASSWORD"


def read(path: Path) -> dict[str, str]:
    """Return the variables of an env file."""
    return dict(line.split("=", 1) for line in path.read_text(encoding="utf-8").splitlines() if "=" in line)


def keep(path: Path, fresh: Mapping[str, str]) -> dict[str, str]:
    """Add to an env file the names that it lacks, and return all that it then holds."""
    path.touch(mode=0o600)
    kept = read(path)
    added = {name: value for name, value in fresh.items() if name not in kept}
    if added:
        with path.open("a", encoding="utf-8") as file:
            print("", *(f"{name}={value}" for name, value in added.items()), sep="\n", file=file)
    return kept | added


def write_logins(airflow_home: Path, environment: Mapping[str, str]) -> None:
    """Give Airflow its users' passwords. Left to itself, it makes some up and prints them in its log."""
    path = airflow_home / "simple_auth_manager_passwords.json.generated"
    path.touch(mode=0o600)
    path.write_text(json.dumps({user: environment[password_name(user)] for user in USERS}))
