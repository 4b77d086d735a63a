"""The refusals that privgeo explains, each with its exit code."""


class PrivgeoError(Exception):
    """A failure with its cause and remedy.

    `message` and `detail` are for the custodian, and may depend on records. A task's log gets only `logged`, which
    is the message unless the error arose from the source.
    """

    exit_code = 1

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.message = self.logged = message
        self.detail = detail

    def __str__(self) -> str:
        return self.message


class InputError(PrivgeoError):
    """The contract, the source or an argument cannot be used."""

    exit_code = 2


class Withdrawn(InputError):
    """The label was withdrawn, so no more work is done on it."""


class BudgetRefused(PrivgeoError):
    """The ledger will not admit the spending."""

    exit_code = 3


class GateBlocked(PrivgeoError):
    """A check failed, so nothing was promoted."""

    exit_code = 4
