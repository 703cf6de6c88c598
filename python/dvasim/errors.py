"""What a job raises where the command would exit with 2. Each has the command's message."""


class DvasimError(Exception):
    """A job could not run."""


class InvalidInputError(DvasimError, ValueError):
    """An option, or what a table or a file holds, cannot be used."""


class LimitError(InvalidInputError):
    """The input is past a stated limit."""


class FileError(DvasimError, OSError):
    """A file could not be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file is not there."""


class ProtectedFileError(FileError, FileExistsError):
    """An output would have replaced a file that must be kept."""


class DvasimWarning(UserWarning):
    """What the command would print as a warning."""
