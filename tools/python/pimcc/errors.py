"""What pimcc raises, and how it warns."""


class UserError(ValueError):
    """Wrong or unsupported input. The message names the cause and the remedy."""


class InternalError(RuntimeError):
    """A bug in pimcc."""


class PimccWarning(UserWarning):
    """Something is probably not as you meant it."""
