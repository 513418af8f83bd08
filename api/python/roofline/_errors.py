"""An exception for each status of the library."""


class Error(Exception):
    """Its message names the cause."""


class InvalidArgument(Error, ValueError):
    """An unknown name, a negative size, NaN, or a bad machine file."""


class NoDevice(Error):
    """There is no such GPU, or no driver."""


class Unsupported(Error, LookupError):
    """The device lacks that dtype, unit, level or number of threads."""


class NotMeasured(Error, LookupError):
    """A roof is not cached, and was not to be measured."""


class KernelFailed(Error):
    """Its spec is wrong, or it does not compile, crashes or hangs."""


class RooflineWarning(UserWarning):
    """A figure may be off, such as a roof whose measurement was disturbed."""


# In the order of RooflineStatus. A hook cancels with its own exception.
BY_STATUS = (Error, InvalidArgument, NoDevice, Unsupported, NotMeasured, KernelFailed, Error, Error)
