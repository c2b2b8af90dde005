"""A thermal zone whose part of the chip is powered off: reading it fails with EAGAIN.

No ordinary file does that, so the file is the root of a FUSE mount. See linux/fuse.h.
"""

import errno
import os
import stat
import struct

MODE = stat.S_IFREG | 0o444
_REQUEST, _REPLY = struct.Struct("<IIQ"), struct.Struct("<IiQ")
_FORGET, _GETATTR, _OPEN, _READ, _RELEASE, _INIT, _INTERRUPT = 2, 3, 14, 15, 18, 26, 36
_DIRECT_IO = 1
_ANSWERS = {
    _INIT: struct.pack("<4I2HI", 7, 22, 0, 0, 0, 0, 4096),  # version 7.22, with no options
    _GETATTR: struct.pack("<16xQQ44xII20x", 1, 4096, MODE, 1),  # inode, size, mode, links
    _OPEN: struct.pack("<QI4x", 0, _DIRECT_IO),
    _RELEASE: b"",
}


def answer(device: int) -> None:
    _, operation, number = _REQUEST.unpack_from(os.read(device, 1 << 17))
    if operation not in (_FORGET, _INTERRUPT):
        error = 0 if operation in _ANSWERS else errno.EAGAIN if operation == _READ else errno.ENOSYS
        body = _ANSWERS.get(operation, b"")
        os.write(device, _REPLY.pack(_REPLY.size + len(body), -error, number) + body)
