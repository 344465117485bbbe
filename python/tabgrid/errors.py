"""What tabgrid raises. A failure of the operating system or of a server is the usual `OSError`."""


class Error(Exception):
    """Its message names the file, the place, the cause and the way out."""


class UsageError(Error, ValueError):
    """The request is wrong: an unknown name, option or value."""


class RefusedError(Error):
    """Going on would lose data or give a wrong result, or a limit is passed."""


class DamagedError(Error):
    """The input is cut short, corrupt, or not in the format that it claims."""
