"""The one error that means "change your input or settings"."""


class InputError(ValueError):
    """Data or settings that can't be used. The message gives the place, the value and the fix."""
