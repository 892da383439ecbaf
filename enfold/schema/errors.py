"""Every error that Enfold raises on purpose. `code` is the one in the HTTP error body."""


class EnfoldError(Exception):
    """The base of all the others."""

    code = "error"


class InvalidInput(EnfoldError, ValueError):
    """A request, setting or file was refused, and nothing changed."""

    code = "invalid_input"


class NotFound(EnfoldError, LookupError):
    """No such collection or set."""

    code = "not_found"


class Conflict(EnfoldError):
    """The request disagrees with what is stored, or with work under way."""

    code = "conflict"


class TooCostly(EnfoldError):
    """A search reached its limit of time or memory. No partial answer is given."""

    code = "too_costly"


class ModelUnavailable(EnfoldError):
    """The text model or the device cannot be used."""

    code = "model_unavailable"


class StorageError(EnfoldError):
    """The database or the data folder cannot be used."""

    code = "storage_error"


class Unauthorized(EnfoldError):
    """The service needs a key, and got none or a wrong one."""

    code = "unauthorized"


class Forbidden(EnfoldError):
    """The key, the origin or the operator's settings do not allow this request."""

    code = "forbidden"


class TooLarge(InvalidInput):
    """The request's body, or its number of sets, is past the service's limit."""

    code = "too_large"


class Overloaded(EnfoldError):
    """The service has no room for the request now. Nothing changed, so it may be sent again."""

    code = "overloaded"


class Unavailable(EnfoldError):
    """No replica of a shard can answer now. No partial answer is given; send the request again."""

    code = "unavailable"


class Unreachable(EnfoldError):
    """A client got no usable reply from the service."""

    code = "unreachable"
