"""The errors that carry more than a message."""


class TooFewRowsError(ValueError):
    """More clusters were asked for than the data has distinct rows."""

    def __init__(self, message: str, distinct: int = 0) -> None:
        super().__init__(message)
        self.distinct = distinct
