"""Names for annotations. They can be subscripted and joined with `|`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_METHODS = {
    "Callable": "__call__",
    "Iterable": "__iter__",
    "Iterator": "__next__",
    "Sized": "__len__",
}
_CLASSES: dict[str, Any] = {
    "Dict": dict,
    "List": list,
    "Mapping": dict,
    "Sequence": (list, tuple, range, str, bytes),
    "Tuple": tuple,
}


class _Hint:
    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __getitem__(self, parameters: object) -> _Hint:
        listed = parameters if isinstance(parameters, tuple) else (parameters,)
        names = (item.__name__ if isinstance(item, type) else repr(item) for item in listed)
        return _Hint(f"{self}[{', '.join(names)}]")

    def __instancecheck__(self, value: object) -> bool:
        name = self._text.removeprefix("typing.")
        if name in _METHODS:
            return getattr(value, _METHODS[name], None) is not None
        if name not in _CLASSES:
            raise TypeError(f"{self} cannot be used with isinstance()")
        return isinstance(value, _CLASSES[name])

    def __or__(self, other: object) -> _Hint:
        return _Hint("typing.Union")[self, other]

    def __ror__(self, other: object) -> _Hint:
        return _Hint("typing.Union")[other, self]


for _name in """
    Annotated Any Callable ClassVar Collection Container DefaultDict Deque Dict Final FrozenSet
    Generator Hashable IO Iterable Iterator List Literal Mapping MutableMapping MutableSequence
    NoReturn Optional Self Sequence Set Sized TextIO BinaryIO Tuple Type TypeAlias Union
""".split():
    globals()[_name] = _Hint("typing." + _name)


class TypeVar(_Hint):
    def __init__(self, name: str, *constraints: object, **options: object) -> None:
        super().__init__("~" + name)
        self.__name__ = name


def NewType(name: str, tp: object) -> object:
    return lambda value: value


def cast(typ: object, val: object) -> object:
    return val


def final(f: object) -> object:
    return f


overload = final


class Generic:
    def __class_getitem__(cls, parameters: object) -> type:
        return cls


class Protocol(Generic):
    pass


class TypedDict:
    def __init_subclass__(cls, total: bool = True) -> None:
        pass

    def __new__(cls, /, *args: Any, **fields: Any) -> Any:
        return dict(*args, **fields)


class NamedTuple:
    def __init_subclass__(cls: Any) -> None:
        import collections

        if NamedTuple in cls.__bases__:
            names = tuple(cls.__annotations__)
            defaults = {name: vars(cls)[name] for name in names if name in vars(cls)}
            collections._give_fields(cls, names, defaults)  # type: ignore[attr-defined]
