"""A user's `file.py:function`: naming it, reading it without running it, and loading it."""

import ast
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from toprung.trainables.errors import BadInput, unknown
from toprung.trainables.files import sha256


class Reference(NamedTuple):
    path: Path
    name: str

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"


def reference(text: str) -> Reference | None:
    """The file and function that `text` names, or None if it is not of that form."""
    path, _, name = text.rpartition(":")
    return Reference(Path(path), name) if path.endswith(".py") and name.isidentifier() else None


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}; check the path") from None
    except SyntaxError as error:
        raise BadInput(f"{path}:{error.lineno}: {error.msg}; mend the file") from None


def declared(source: Reference) -> frozenset[str] | None:
    """The arguments that the function or class declares, or None where only running the file can tell."""
    for node in reversed(_parse(source.path).body):
        if isinstance(node, ast.ClassDef) and node.name == source.name:
            found = [item for item in node.body if isinstance(item, ast.FunctionDef) and item.name == "__init__"]
        elif isinstance(node, ast.FunctionDef) and node.name == source.name:
            found = [node]
        else:
            continue
        if not found or node.decorator_list:
            return None
        return frozenset(argument.arg for argument in found[0].args.args + found[0].args.kwonlyargs) - {"self"}
    return None


def local_files(path: Path) -> list[Path]:
    """`path`, then the modules and packages beside it that it imports, directly or not."""
    found = [path]
    for file in found:
        for node in ast.walk(_parse(file)):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names = [node.module]
            else:
                continue
            for top in (name.partition(".")[0] for name in names):
                beside = [path.parent / f"{top}.py", *sorted((path.parent / top).rglob("*.py"))]
                found += [module for module in beside if module.is_file() and module not in found]
    return found


def load(source: Reference) -> Callable[..., Any]:
    """Run the file, once for each content, and return the function."""
    _parse(source.path)
    key = f"toprung_user_{sha256(source.path)[:16]}"
    if key not in sys.modules:
        spec = importlib.util.spec_from_file_location(key, source.path)
        assert spec and spec.loader
        sys.path.insert(0, str(source.path.parent))
        sys.modules[key] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[key])
        except BaseException:
            del sys.modules[key]
            raise
    functions: dict[str, Callable[..., Any]] = {
        name: value for name, value in vars(sys.modules[key]).items() if callable(value)
    }
    if source.name not in functions:
        raise BadInput(f"{source.path}: {unknown('function', source.name, functions)}")
    return functions[source.name]
