"""The one error that users are meant to see."""


class StethosError(Exception):
    """Bad input or a bad setting. It is shown as one line, without a traceback."""

    def __init__(self, cause: str, repair: str) -> None:
        super().__init__(cause, repair)
        self.cause = cause
        self.repair = repair

    def __str__(self) -> str:
        return " ".join(f"{self.cause.rstrip('.')}. {self.repair.rstrip('.')}.".split())
