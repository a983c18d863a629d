"""The reports that were recorded on real GPUs, and variations of them."""

from harness import TESTS
from made_up import FUNCTION, HEADER, bodies, encode, frame

REPORTS = TESTS / "data/reports"


def read_varint(data, at):
    number = shift = 0
    while data[at] & 128:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1


def fields_in(data):
    """Each field's number and value, of a message that has only integers and bytes."""
    at = 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = read_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        yield tag >> 3, value


def rename_kernels(source, path, names):
    """`names` has the new demangled name for each old one."""

    def renamed(body):
        if body[0] >> 3 != FUNCTION:
            return body
        function = dict(fields_in(dict(fields_in(body))[FUNCTION]))
        name = names.get(function[4].decode())
        return encode(FUNCTION, function | {3: name, 4: name}) if name else body

    path.write_bytes(HEADER + b"".join(frame(renamed(x)) for x in bodies(source.read_bytes())))
