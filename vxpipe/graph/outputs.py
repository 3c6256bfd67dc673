"""The results of an op that has several."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from vxpipe.errors import Error, suggest


class Outputs(tuple[Any, ...]):
    """A named tuple whose names, being a model's, need not be identifiers."""

    _fields: tuple[str, ...]

    @classmethod
    def named(cls, names: Sequence[str], values: Sequence[Any]) -> Self:
        outputs = cls(values)
        outputs._fields = tuple(names)
        # As attributes, so that outputs called `count` or `index` win over tuple's methods.
        vars(outputs).update(zip(names, values, strict=True))
        return outputs

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._fields:
            raise Error(f"no output '{key}'", suggest(key, self._fields, "outputs"))
        return vars(self)[key]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
