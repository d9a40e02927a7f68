"""The two containers of a pickle and its storages: the zip format, and the older one."""

import io
import zipfile
from typing import Any, Final

from typedtensor._serialization import _limits
from typedtensor._serialization._files import Bounded, Refusal, read_array, unread_array
from typedtensor._serialization._native import Place
from typedtensor._serialization._pytorch.building import Builder
from typedtensor._serialization._pytorch.pickles import Parser
from typedtensor._serialization._pytorch.storages import Storages

_LEGACY_MAGIC: Final = 0x1950A86A20F9469CFC6C
# A zip, a pickle that says its protocol, or the magic number in a protocol too old to do so.
SIGNATURES: Final = (
    b"PK\x03\x04",
    *(bytes([0x80, protocol]) for protocol in range(2, 6)),
    b"L%d" % _LEGACY_MAGIC,
)


def read(source: Bounded, place: Place) -> Any:
    """The value in a file that begins with one of the `SIGNATURES`."""
    storages = Storages()
    parser = Parser(storages.referred_to)
    unpack = _unpack_zip if source.peek(2) == b"PK" else _unpack_legacy
    description = unpack(source, parser, storages)
    return Builder(parser, storages, place).finished(description)


def _unpack_zip(source: Bounded, parser: Parser, storages: Storages) -> Any:
    """PyTorch 1.6 and later: a member for the pickle, and one for each storage."""
    try:
        archive = zipfile.ZipFile(source.file)
    except zipfile.BadZipFile:
        raise Refusal("it is a zip file that is truncated or damaged") from None
    with archive:
        members = _members(archive, source.size)

        def content(name: str) -> bytes:
            with archive.open(members[name]) as stream:
                return stream.read(members[name].file_size)

        order = content("byteorder") if "byteorder" in members else b"little"
        if order not in (b"little", b"big"):
            raise Refusal(f"it has the unknown byte order {order[:20]!r}")
        description = parser.parse(Bounded(io.BytesIO(content("data.pkl"))))
        for key, (dtype, length) in storages.claimed.items():
            stored = members.get(f"data/{key}")
            if stored is None or stored.file_size != length * dtype.itemsize:
                raise Refusal(f"it claims a tensor of {length} elements, and does not hold them")
            if (unread := unread_array(length, dtype)) is not None:  # a seek would read a member
                storages.fill(key, unread)
                continue
            with archive.open(stored) as stream:
                storages.fill(key, read_array(stream, length, dtype), big_endian=order == b"big")
    return description


def _members(archive: zipfile.ZipFile, size: int) -> dict[str, zipfile.ZipInfo]:
    members = {each.filename.partition("/")[2]: each for each in archive.infolist()}
    if "constants.pkl" in members:
        raise Refusal("it is a TorchScript program; save a state_dict() from PyTorch instead")
    if "data.pkl" not in members:
        raise Refusal("it is a zip file that PyTorch did not write")
    methods = {member.compress_type for member in members.values()}
    if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise Refusal("it has been compressed by a method that PyTorch does not read")
    claimed = sum(max(member.file_size, member.compress_size) for member in members.values())
    if zipfile.ZIP_DEFLATED not in methods and claimed > size:
        raise Refusal(f"it claims to hold more than its own {size} bytes")
    if claimed > _limits.MAX_COMPRESSION * size:
        raise Refusal(
            f"it is compressed more than {_limits.MAX_COMPRESSION} times; zip it again with -0"
        )
    for member in members.values():
        if not member.CRC:  # PyTorch can be told not to compute it
            del member.CRC
    return members


def _unpack_legacy(source: Bounded, parser: Parser, storages: Storages) -> Any:
    """Five pickles, and then the storages in the order of the last, always little-endian."""
    if Parser().parse(source) != _LEGACY_MAGIC:
        raise Refusal("it is a pickle that torch.save did not write")
    _version, _machine = Parser().parse(source), Parser().parse(source)
    description = parser.parse(source)
    unread = dict(storages.claimed)
    for key in Parser().parse(source):
        if not isinstance(key, str) or key not in unread:
            raise Refusal("it lists data that none of its tensors uses")
        dtype, length = unread.pop(key)
        if int.from_bytes(source.read(8), "little") != length:
            raise Refusal("it gives a tensor two different sizes")
        if length * dtype.itemsize > source.left():
            raise Refusal(f"it is truncated: it claims a tensor of {length} elements")
        storages.fill(key, read_array(source.file, length, dtype))
    if unread:
        raise Refusal("it lacks the data of a tensor")
    return description
