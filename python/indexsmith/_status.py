"""The library's statuses, as an exception."""

import ctypes
import enum


class Status(enum.IntEnum):
    OK = 0
    MISALIGNED = 1
    INVALID = 2
    UNSUPPORTED = 3
    WORKSPACE_TOO_SMALL = 4
    CUDA_ERROR = 5
    BUFFER_TOO_SMALL = 6
    NO_DEVICE = 7
    BAD_INDEX = 8
    OUT_OF_MEMORY = 9


class Error(RuntimeError):
    """The library refused a call. `status` equals a Status, unless the library is newer than this package."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


def check(dll: ctypes.CDLL, status: int) -> None:
    if status:
        raise Error(status, dll.ixs_last_error().decode(errors="replace"))
