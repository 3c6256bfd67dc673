"""OpenVX's map and unmap: who may read or write which part of an object, and when."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from vxpipe.data.arrays import Array
from vxpipe.errors import MapError, show

Access: TypeAlias = Literal["read", "write", "read_write"]

# One lock for all objects: maps are rare, and objects are made for every frame.
_lock = threading.Lock()


class MappedView(np.ndarray[Any, Any]):
    """The array that `map` returns. Leaving its `with` block unmaps it."""

    owner: Mappable | None = None

    def __enter__(self) -> Array:
        if self.owner is None:
            raise MapError("this view is not mapped", "call .map() again")
        return self

    def __exit__(self, *exception: object) -> None:
        if self.owner is not None:
            self.owner.unmap(self)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from a view is an ordinary array.
        return array[()] if return_scalar else array


@dataclass(frozen=True, eq=False)
class _Lease:
    view: MappedView
    access: Access


class Mappable:
    """Keeps the open maps of one image or tensor."""

    _leases: tuple[_Lease, ...] = ()

    def unmap(self, view: Array) -> None:
        """End the map that returned `view`. The view refuses writes from then on."""
        with _lock:
            lease = next((lease for lease in self._leases if lease.view is view), None)
            if lease is None:
                raise MapError(
                    "that array is not an open map of this object",
                    "pass the array that .map() returned, once",
                )
            self._leases = tuple(other for other in self._leases if other is not lease)
        lease.view.owner = None
        lease.view.setflags(write=False)

    def _map(self, region: Array, access: Access) -> MappedView:
        if access not in get_args(Access):
            raise MapError(f"expected access 'read', 'write' or 'read_write', got {show(access)}")
        if access != "read" and not region.flags.writeable:
            raise MapError(
                "cannot map a read-only object for writing: an op's inputs and a decoder's frames "
                "are shared",
                "write to its .copy()",
            )
        view = region.view(MappedView)
        view.setflags(write=access != "read")
        with _lock:
            for lease in self._leases:
                if {access, lease.access} != {"read"} and np.shares_memory(view, lease.view):
                    raise MapError(
                        f"cannot map for {access}: it overlaps an open {lease.access} map",
                        "unmap that one first, or map patches that do not overlap",
                    )
            self._leases = (*self._leases, _Lease(view, access))
        view.owner = self
        return view

    def _refuse_while_written(self) -> None:
        if any(lease.access != "read" for lease in self._leases):
            raise MapError("an op cannot read an object that is mapped for writing", "unmap it")
