"""Every error that a user can cause is an `ArmnnError`."""


class ArmnnError(Exception):
    """The base of all of this package's errors."""


class ParseError(ArmnnError):
    """A file is missing, damaged or not a model."""


class GraphError(ArmnnError):
    """A network contradicts itself: shapes, types or attributes do not fit, or layers form a cycle."""


class UnsupportedError(ArmnnError):
    """A valid model needs something that no listed backend does."""


class BackendError(ArmnnError):
    """A backend is unknown, unavailable, or failed at its work."""


class InputError(ArmnnError):
    """An argument does not fit the model: a wrong name, type or shape."""


class RunError(ArmnnError):
    """A run could not finish."""


class BackendWarning(UserWarning):
    """A listed backend is left out, for the reason given."""
