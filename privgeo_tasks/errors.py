"""The refusals that privgeo explains, each with its exit code."""


class PrivgeoError(Exception):
    """`message` is safe for any log. `detail` may quote records, so only the custodian is shown it."""

    exit_code = 1

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.detail = detail


class InputError(PrivgeoError):
    """The contract, the source or an argument cannot be used."""

    exit_code = 2


class BudgetRefused(PrivgeoError):
    """The ledger will not admit the spending."""

    exit_code = 3


class GateBlocked(PrivgeoError):
    """A check failed, so nothing was promoted."""

    exit_code = 4
