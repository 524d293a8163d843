from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, TypeAlias, TypeVar, final

from numpy.typing import NDArray

_Text: TypeAlias = str | bytes | PathLike[str]
_Texts: TypeAlias = _Text | Iterable[_Text]
_Ids: TypeAlias = int | Iterable[int]
_Self = TypeVar("_Self")

__version__: str

class Error(Exception): ...
class UsageError(Error, ValueError): ...
class ProbeError(Error, ValueError): ...
class NotFoundError(Error, LookupError): ...
class PrivilegeError(Error, PermissionError): ...

@final
class Event:
    @property
    def time(self) -> str: ...
    @property
    def time_ns(self) -> int: ...
    @property
    def cpu(self) -> int: ...
    @property
    def pid(self) -> int: ...
    @property
    def tid(self) -> int: ...
    @property
    def comm(self) -> str: ...
    @property
    def event(self) -> str: ...
    @property
    def message(self) -> str | None: ...
    @property
    def fields(self) -> dict[str, Any]: ...
    @property
    def ret(self) -> int | str | None: ...
    @property
    def ret_name(self) -> str | None: ...
    @property
    def error(self) -> str | None: ...
    @property
    def duration_ns(self) -> int | None: ...
    @property
    def may_be(self) -> list[str] | None: ...
    @property
    def paths(self) -> dict[str, str] | None: ...
    @property
    def context(self) -> dict[str, Any] | None: ...
    @property
    def why(self) -> dict[str, Any] | None: ...
    @property
    def kstack(self) -> list[dict[str, Any]] | None: ...
    @property
    def ustack(self) -> list[dict[str, Any]] | None: ...
    @property
    def cut(self) -> list[str]: ...
    @property
    def compat(self) -> bool: ...
    @property
    def aggregate(self) -> str | None: ...
    @property
    def name(self) -> str | None: ...
    @property
    def keys(self) -> dict[str, Any] | None: ...
    @property
    def value(self) -> Any: ...
    @property
    def _is_syscall(self) -> bool: ...
    @property
    def _own_keys(self) -> dict[str, Any]: ...
    def json(self) -> str: ...
    # The keys of signals, exits and the rows of a summary.
    def __getattr__(self, name: str) -> Any: ...

@final
class Events:
    @property
    def lost(self) -> int: ...
    @property
    def incomplete(self) -> bool: ...
    @property
    def losses(self) -> dict[str, Any]: ...
    @property
    def ended(self) -> bool: ...
    def __iter__(self: _Self) -> _Self: ...
    def __next__(self) -> Event: ...
    def __enter__(self: _Self) -> _Self: ...
    def __exit__(self, *details: object) -> None: ...
    def poll(self, timeout: float | None = ...) -> list[Event]: ...
    def columns(self, event: str, /) -> dict[str, NDArray[Any]]: ...
    def to_dataframe(self) -> Any: ...
    def _report(self, format: str, /) -> bytes: ...
    def fileno(self) -> int: ...
    def stop(self) -> None: ...
    def wait(self) -> int | None: ...
    def close(self) -> None: ...

def trace(
    *probes: str,
    cgroup_path: _Text | None = ...,
    buffer_pages: int | None = ...,
    command: _Texts | None = ...,
    user: _Text | None = ...,
    pid: _Ids | None = ...,
    tid: _Ids | None = ...,
    uid: int | None = ...,
    cgroup: _Text | None = ...,
    unit: _Text | None = ...,
    container: _Text | None = ...,
    for_: float | None = ...,
    cpu: _Text | None = ...,
    filter: _Text | None = ...,
    name: _Text | None = ...,
    msg_filter: _Text | None = ...,
    include: _Texts | None = ...,
    sym_file_list: _Texts | None = ...,
    vmlinux: _Text | None = ...,
    max_events: int | None = ...,
    string_size: int | None = ...,
    buffer_size: int | None = ...,
    max_stack: int | None = ...,
    max_probes: int | None = ...,
    interval: float | None = ...,
    top: int | None = ...,
    kernel_stack: bool = ...,
    user_stack: bool = ...,
    call_graph: Literal["dwarf", "fp"] | None = ...,
    no_inherit: bool = ...,
    probe_all: bool = ...,
    end_command: bool = ...,
    include_self: bool = ...,
    bin_cmp: bool = ...,
    inlined: bool = ...,
    aggregate: bool = ...,
    decode_fds: bool = ...,
) -> Events: ...

def syscalls(
    *,
    command: _Texts | None = ...,
    user: _Text | None = ...,
    pid: _Ids | None = ...,
    tid: _Ids | None = ...,
    uid: int | None = ...,
    cgroup: _Text | None = ...,
    unit: _Text | None = ...,
    container: _Text | None = ...,
    for_: float | None = ...,
    cpu: _Text | None = ...,
    event: _Text | None = ...,
    filter: _Text | None = ...,
    path: _Texts | None = ...,
    name: _Text | None = ...,
    msg_filter: _Text | None = ...,
    sym_file_list: _Texts | None = ...,
    duration: float | None = ...,
    max_events: int | None = ...,
    string_size: int | None = ...,
    buffer_size: int | None = ...,
    max_stack: int | None = ...,
    kernel_stack: bool = ...,
    user_stack: bool = ...,
    call_graph: Literal["dwarf", "fp"] | None = ...,
    no_inherit: bool = ...,
    probe_all: bool = ...,
    end_command: bool = ...,
    include_self: bool = ...,
    aggregate: bool = ...,
    failure: bool = ...,
    decode_fds: bool = ...,
    summary: bool = ...,
    with_summary: bool = ...,
    errno_summary: bool = ...,
) -> Events: ...

def read(
    folder: _Text, /, *,
    pid: _Ids | None = ...,
    tid: _Ids | None = ...,
    begin: float | None = ...,
    end: float | None = ...,
    table: _Text | None = ...,
    interval: float | None = ...,
    top: int | None = ...,
    event: _Text | None = ...,
    filter: _Text | None = ...,
    path: _Texts | None = ...,
    name: _Text | None = ...,
    msg_filter: _Text | None = ...,
    duration: float | None = ...,
    max_events: int | None = ...,
    aggregate: bool = ...,
    failure: bool = ...,
    summary: bool = ...,
    with_summary: bool = ...,
    errno_summary: bool = ...,
) -> Events: ...

def why(
    *,
    command: _Texts | None = ...,
    user: _Text | None = ...,
    pid: _Ids | None = ...,
    tid: _Ids | None = ...,
    uid: int | None = ...,
    cgroup: _Text | None = ...,
    unit: _Text | None = ...,
    container: _Text | None = ...,
    for_: float | None = ...,
    cpu: _Text | None = ...,
    event: _Text | None = ...,
    error: _Text | None = ...,
    max_probes: int | None = ...,
    string_size: int | None = ...,
    buffer_size: int | None = ...,
    no_inherit: bool = ...,
    probe_all: bool = ...,
    end_command: bool = ...,
    include_self: bool = ...,
    decode_fds: bool = ...,
) -> Events: ...

def _start(name: str, target: str = ..., /, **options: Any) -> Events: ...
def _save(path: _Text, contents: bytes, /) -> None: ...
