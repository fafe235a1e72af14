"""The one door by which checks and targets come in, whether built in or from another package."""

from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from msgspec import Struct, inspect

from evalgate.core.case import Spec
from evalgate.core.convert import construct, require_mapping, shape
from evalgate.core.errors import Invalid, describe, unknown
from evalgate.core.text import plain_name

T = TypeVar("T", bound=Struct)


class Kinds(Generic[T]):
    """Finds the class of each kind by name, and imports it only when a suite uses it.

    A kind is written `name: value` or `name: {option: value}`, with more options beside the name.
    The bare value goes to the first field that the class declares.
    """

    def __init__(self, noun: str, base: type[T], built_in: dict[str, str]) -> None:
        self.noun = noun
        self.built_in = built_in
        self.base = base
        self._classes: dict[str, type[T]] = {}

    @cached_property
    def plugins(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {entry.name: entry.value for entry in entry_points(group=f"evalgate.{self.noun}s")}

    def __getitem__(self, kind: str) -> type[T]:
        return self._classes.get(kind) or self._classes.setdefault(kind, self._load(kind))

    def _load(self, kind: str) -> type[T]:
        location = self.built_in.get(kind) or self.plugins.get(kind)
        if location is None:
            raise Invalid(unknown(self.noun, kind, self.built_in | self.plugins))
        try:
            cls = resolve_name(location)
        except Exception as error:
            raise Invalid(f'the {self.noun} "{kind}" could not be loaded: {describe(error)}') from None
        if not (isinstance(cls, type) and issubclass(cls, self.base)):
            raise Invalid(f'the {self.noun} "{kind}" ({location}) must subclass {self.base.__name__}.')
        return cls

    def main_field(self, kind: str) -> str | None:
        """The option that a bare value sets."""
        first = self[kind].__struct_fields__[0]
        return None if first in self.base.__struct_fields__ else first

    def read(self, written: Any) -> Spec:
        """From what a user wrote to the form that is stored. Raises Invalid."""
        if isinstance(written, str):
            written = {written: None}
        require_mapping(f"a {self.noun}", written)
        key, kind = self._kind_among(written)
        options = self._spread(kind, written[key])
        if len(written) > 1:
            for name, value in written.items():
                if name in options and name != key:
                    raise Invalid(f'"{name}" is given twice.', name)
                if name != key:
                    options[name] = value
        try:
            return Spec(kind, shape(options, self[kind]))
        except Invalid as error:
            raise self._placed(error, key, kind, written) from None

    def build(self, spec: Spec) -> T:
        return construct(spec.options, self[spec.kind])

    def _kind_among(self, written: dict[str, Any]) -> tuple[str, str]:
        for key in sorted(written, key=lambda key: self._is_option_of_another(key, written)):
            if key in self.built_in:
                return key, key
            kind = plain_name(key)
            if kind in self.base.__struct_fields__:
                continue
            if key in self.plugins:
                return key, key
            if kind in self.built_in:
                return key, kind
        key = next((key for key in written if key not in self.base.__struct_fields__), "")
        known = self.built_in | self.plugins
        if key:
            raise Invalid(unknown(self.noun, key, known), key)
        raise Invalid(f"no kind of {self.noun} is named here. Add one of: {', '.join(known)}.")

    def _is_option_of_another(self, key: str, written: dict[str, Any]) -> bool:
        """As `contains` is beside `file_text`."""
        return any(key in self[other].__struct_fields__ for other in written if other != key and other in self.built_in)

    def _spread(self, kind: str, value: Any) -> dict[str, Any]:
        """The options that the value after the kind's name stands for."""
        main = self.main_field(kind)
        if isinstance(value, dict) and not self._is_main_value(kind, value):
            return dict(value)
        if main is None and value is not None:
            raise Invalid(f'"{kind}" takes a mapping of options: write {kind}: {{}}.', kind)
        return {main: value} if main else {}

    def _is_main_value(self, kind: str, value: dict[str, Any]) -> bool:
        """Whether a mapping is itself the value, as a JSON Schema is, and not a set of options."""
        main, fields = self.main_field(kind), self[kind].__struct_fields__
        if main is None or (main in value and all(key in fields for key in value)):
            return False
        return _takes_mapping(self[kind])

    def _placed(self, error: Invalid, key: str, kind: str, written: dict[str, Any]) -> Invalid:
        """The error with its paths into what was written, and with the kind named."""
        problems = []
        for path, message in error.problems:
            if path[0] == key or path[0] not in written:
                bare = not isinstance(written[key], dict) or path[0] not in written[key]
                path = (key, *path[bare:])
            elif path[0] in self.built_in and path[0] not in self[kind].__struct_fields__:
                message = f'"{path[0]}" is another {self.noun}, so it needs an entry of its own.'
            problems.append((path, f"{kind}: {message}"))
        error.problems = problems
        return error


@cache
def _takes_mapping(cls: type) -> bool:
    info = inspect.type_info(cls)
    assert isinstance(info, inspect.StructType)
    main = info.fields[0].type
    members = main.types if isinstance(main, inspect.UnionType) else (main,)
    return any(isinstance(member, inspect.DictType | inspect.AnyType) for member in members)
