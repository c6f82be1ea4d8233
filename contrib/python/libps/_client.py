"""The calls of <ps/client.h> as methods."""

from __future__ import annotations

import math
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_double, c_float, c_uint32, cast
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from libps._arrays import Doubles, Keys, Rows, check_keys, check_rows
from libps._native import Connection, NormsStruct, UsageError, Visitor, text, unsigned

ASYNCHRONOUS = 2**32 - 1
LAST_KEY = 2**64 - 1


class Lane(NamedTuple):
    number: int
    lanes: int


class Norms(NamedTuple):
    rows: int
    nonzeros: int
    l1: float
    l2: float
    max: float


@dataclass(eq=False)
class _Loan:
    """An array that the library may write to until its ticket has been waited for."""

    rows: Rows | Doubles
    ticket: float = math.inf


def _span(first: int, last: int) -> tuple[int, int]:
    return unsigned("first", first, 64), unsigned("last", last, 64)


def _abandon(connection: Connection, loans: set[_Loan]) -> None:
    """Deliver the pushes of a client that was never closed, as a file's last writes are."""
    connection.flush()
    loans.clear()  # not before, for a pull may have been under way


class Client:
    """A connection to the cluster at address, or at $PS_CLUSTER; with neither, to its own shard.

    Leaving a with block closes it, after finish() unless an exception is under way.
    """

    def __init__(self, address: str | os.PathLike[str] | None = None) -> None:
        self._connection = Connection(None if address is None else text("address", address))
        self._call = self._connection.call
        self._loans: set[_Loan] = set()
        weakref.finalize(self, _abandon, self._connection, self._loans)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        try:
            if kind is None and self._connection.is_open:
                self.finish()
        finally:
            self.close()

    def create_table(self, name: str, width: int = 1, rule: str = "add") -> Table:
        """Return the table, creating it if need be; one that exists must match."""
        width = unsigned("width", width, 32)
        number = self._call("ps_table_create", text("name", name), width, text("rule", rule))
        return Table(self, number, name, width)

    def open_table(self, name: str) -> Table:
        """Return a table that exists."""
        width = c_uint32()
        number = self._call("ps_table_open", text("name", name), width)
        return Table(self, number, name, width.value)

    def join(self, staleness: int = 0) -> Lane:
        """Become a lane of a job, once all workers have.  Pushes are then held until clock()."""
        lanes = c_uint32()
        number = self._call("ps_join", unsigned("staleness", staleness, 32), lanes)
        return Lane(number, lanes.value)

    def clock(self) -> Ticket:
        """Send this clock's pushes as one step, and advance the clock."""
        return Ticket(self, self._call("ps_clock"))

    def finish(self) -> None:
        """Wait for every push and pull.  After join(), end the lane and wait for the others."""
        self._call("ps_finish")

    def close(self) -> None:
        """Disconnect without waiting for anything."""
        self._connection.close()
        self._loans.clear()


@dataclass(frozen=True)
class Ticket:
    """A push, a pull or a step that is under way."""

    _client: Client = field(repr=False)
    _number: int

    def wait(self) -> None:
        """Wait for this call and all before it."""
        loans = self._client._loans
        self._client._call("ps_wait", self._number)
        loans -= {loan for loan in loans.copy() if loan.ticket <= self._number}


@dataclass(frozen=True)
class Table:
    """A map from 64-bit keys to rows of width floats, on the shards."""

    _client: Client = field(repr=False)
    _number: int = field(repr=False)
    name: str
    width: int

    def push(self, keys: Keys, values: Rows) -> Ticket:
        """Start to apply a row of values to each key.  Both arrays may be reused at once."""
        check_keys(keys)
        check_rows("values", values, len(keys), self.width, np.float32)
        return self._start("ps_push", keys, values)

    def start_pull(self, keys: Keys, out: Rows) -> Ticket:
        """Start to read each key's row into out, which is whole once the ticket is waited for."""
        return self._start_pull("ps_pull", keys, out, np.float32)

    def pull(self, keys: Keys, out: Rows | None = None) -> Rows:
        """Return each key's row, in out or in a new array of shape (len(keys), width)."""
        if out is None:
            check_keys(keys)
            out = np.empty((len(keys), self.width), np.float32)
        self.start_pull(keys, out).wait()
        return out

    def scan(self, first: int = 0, last: int = LAST_KEY) -> tuple[NDArray[np.uint64], Rows]:
        """Return the stored keys from first to last, ascending, and their rows."""
        return self._scan("ps_scan", first, last, c_float)

    def push_double(self, keys: Keys, values: Doubles) -> Ticket:
        """As push, for float64.  A table under add holds these, and counts exactly to 2**53."""
        check_keys(keys)
        check_rows("values", values, len(keys), self.width, np.float64)
        return self._start("ps_push_double", keys, values)

    def pull_double(self, keys: Keys, out: Doubles | None = None) -> Doubles:
        """As pull, for float64."""
        if out is None:
            check_keys(keys)
            out = np.empty((len(keys), self.width), np.float64)
        self._start_pull("ps_pull_double", keys, out, np.float64).wait()
        return out

    def scan_double(
        self, first: int = 0, last: int = LAST_KEY
    ) -> tuple[NDArray[np.uint64], Doubles]:
        """As scan, for float64."""
        return self._scan("ps_scan_double", first, last, c_double)

    def norms(self, first: int = 0, last: int = LAST_KEY) -> Norms:
        """Return the counts and norms of the stored rows, as one vector."""
        norms = NormsStruct()
        self._client._call("ps_vector_norms", self._number, *_span(first, last), norms)
        return Norms(norms.rows, norms.nonzeros, norms.l1, norms.l2, norms.max)

    def dot(self, other: Table, first: int = 0, last: int = LAST_KEY) -> float:
        """Return the dot product with another table."""
        dot, tables = c_double(), self._numbers_with(other)
        self._client._call("ps_vector_dot", *tables, *_span(first, last), dot)
        return dot.value

    def axpy(self, a: float, x: Table, first: int = 0, last: int = LAST_KEY) -> None:
        """Add a times x to this table."""
        self._client._call("ps_vector_axpy", float(a), *self._numbers_with(x), *_span(first, last))

    def scale(self, a: float, first: int = 0, last: int = LAST_KEY) -> None:
        """Multiply this table by a."""
        self._client._call("ps_vector_scale", float(a), self._number, *_span(first, last))

    def _start_pull(self, call: str, keys: Keys, out: Rows | Doubles, dtype: type) -> Ticket:
        check_keys(keys)
        check_rows("out", out, len(keys), self.width, dtype)
        if not out.flags.writeable:
            raise ValueError("out: the array is read-only")
        loan = _Loan(out)
        self._client._loans.add(loan)  # first, since an interrupt may follow the call
        ticket = self._start(call, keys, out)
        loan.ticket = ticket._number
        return ticket

    def _scan(
        self, call: str, first: int, last: int, value_type: type[c_float | c_double]
    ) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        keys = [np.empty(0, np.uint64)]
        rows = [np.empty((0, self.width), value_type)]
        troubles: list[BaseException] = []

        def visit(_: object, key_pointer: Any, count: int, address: int) -> int:
            try:
                keys.append(np.ctypeslib.as_array(key_pointer, (count,)).copy())
                row_pointer = cast(address, POINTER(value_type))
                rows.append(np.ctypeslib.as_array(row_pointer, (count, self.width)).copy())
            except BaseException as trouble:
                troubles.append(trouble)
            return len(troubles)

        arguments = self._number, *_span(first, last), Visitor(visit), None
        # In the main thread an interrupt would be raised on entry to visit, where ctypes drops
        # both it and the rows.
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(self._client._call, call, *arguments).result()
            except BaseException as trouble:
                troubles.append(trouble)
        if troubles:
            raise troubles[0]
        return np.concatenate(keys), np.concatenate(rows)

    def _start(self, call: str, keys: Keys, rows: Rows | Doubles) -> Ticket:
        arrays = keys.ctypes.data, len(keys), rows.ctypes.data
        return Ticket(self._client, self._client._call(call, self._number, *arrays))

    def _numbers_with(self, other: Table) -> tuple[int, int]:
        if other._client is not self._client:
            raise UsageError(f"tables {self.name} and {other.name} belong to different clients")
        return other._number, self._number
