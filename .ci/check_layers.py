#!/usr/bin/env python3
"""Fails if modules of a crate import one another in a circle, or if the writer's layers are out of order.

Within each folder, the files and subfolders must form an acyclic graph. A folder's own `mod.rs` is a node of that
graph too. A re-export counts as an import of the module that defines the item. Test modules are left out.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ModulePath = tuple[str, ...]

# Each layer may use only those before it.
LAYERS = {"trace-writer": ["sys", "config", "output", "buffer", "session", "thread", "api"]}

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \b[bc]?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'""", re.DOTALL | re.VERBOSE
)
INLINE_MODULE = re.compile(r"(#\[cfg\((?:all\()?(?:test|loom)\b[^\]]*\]\s*)?(?:pub(?:\([^)]*\))?\s+)?\bmod\s+\w+\s*\{")
USE = re.compile(r"(pub(?:\([^)]*\))?\s+)?\buse\s+([^;]+);")
PATH_IN_CODE = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
DEFINITION = re.compile(r"\b(?:fn|struct|enum|trait|type|const|static|union|macro_rules!)\s+(\w+)")


@dataclass
class Module:
    """What one source file imports and offers."""

    file: Path
    code: str
    definitions: set[str]
    # From the name that a `use` brings into scope to the path that it stands for.
    aliases: dict[str, ModulePath] = field(default_factory=dict)
    globs: list[ModulePath] = field(default_factory=list)
    used_paths: list[ModulePath] = field(default_factory=list)


def closing_brace(code: str, start: int) -> int:
    """The position after the brace that closes the block whose contents begin at `start`."""
    depth = 1
    for brace in re.finditer(r"[{}]", code[start:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return start + brace.end()
    return len(code)


def flatten_inline_modules(code: str) -> str:
    """Drops inline test modules, and treats any other inline module as part of its file."""
    while module := INLINE_MODULE.search(code):
        end = closing_brace(code, module.end())
        is_test = module[1] is not None
        body = "" if is_test else code[module.end() : end - 1]
        body = re.sub(r"(?<![\w:])super::", "self::", body).replace("self::super::", "super::")
        code = code[: module.start()] + body + code[end:]
    return code


def expand_use(tree: str) -> Iterator[tuple[ModulePath, str]]:
    """Each path in a `use` tree, with the name that it gets."""
    prefixes: list[ModulePath] = [()]
    for token in re.findall(r"[{}]|[^{},]+\{?", tree):
        words = re.findall(r"\w+|\*", token)
        if token == "}":
            prefixes.pop()
        elif token.endswith("{"):
            prefixes.append((*prefixes[-1], *words))
        elif words:
            segments = words[:-2] if "as" in words else words
            path = (*prefixes[-1], *segments)
            if path[-1] == "self":
                path = path[:-1]
            yield path, words[-1] if "as" in words else path[-1]


def read_module(file: Path) -> Module:
    code = flatten_inline_modules(COMMENT_OR_LITERAL.sub(" ", file.read_text(encoding="utf-8")))
    module = Module(file, USE.sub(" ", code), set(DEFINITION.findall(code)))
    for use in USE.finditer(code):
        is_reexport = use[1] is not None
        for path, name in expand_use(use[2]):
            if name == "*":
                module.globs.append(path[:-1])
            else:
                module.aliases[name] = path
            is_used_here = name != "*" and re.search(rf"\b{name}\b", module.code) is not None
            # A re-export of a module's own children only passes names on.
            if not is_reexport or is_used_here or path[0] in ("crate", "super"):
                module.used_paths.append(path)
    for written in PATH_IN_CODE.findall(module.code):
        module.used_paths.append(tuple(written.split("::")))
    return module


class Crate:
    """The modules under one `src` folder."""

    def __init__(self, source: Path) -> None:
        self.name = source.parent.name
        self.modules: dict[ModulePath, Module] = {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" in parts or parts == ("main",) and (source / "lib.rs").exists():
                continue
            is_folder_module = parts[-1] == "mod" or parts in (("lib",), ("main",))
            self.modules[parts[:-1] if is_folder_module else parts] = read_module(file)

    def definer(self, here: ModulePath, path: ModulePath, hops: int = 0) -> ModulePath:
        """The module that defines what `path` names in the module `here`. That is `here` for outside items."""
        if not path or hops > 32:
            return here
        first, rest = path[0], path[1:]
        if first == "crate":
            return self.definer((), rest, hops)
        if first == "super":
            return self.definer(here[:-1], rest, hops)
        if first == "self":
            return self.definer(here, rest, hops)
        module = self.modules[here]
        is_child = (*here, first) in self.modules
        # A function may be re-exported under the name of its module.
        if first in module.aliases and not (is_child and rest):
            return self.definer(here, module.aliases[first] + rest, hops + 1)
        if is_child:
            return self.definer((*here, first), rest, hops)
        for glob in module.globs:
            is_inside_crate = glob[0] in ("crate", "super", "self") or (*here, glob[0]) in self.modules
            offerer = self.definer(here, glob, hops + 1) if is_inside_crate and first != glob[0] else here
            if first in self.modules[offerer].definitions:
                return offerer
        if not here:
            # An exported macro is named from the crate's root, wherever it is defined.
            for other_path, other in self.modules.items():
                if f"macro_rules! {first} " in other.code:
                    return other_path
        return here

    def imports(self) -> Iterator[tuple[ModulePath, ModulePath, str]]:
        """Each importing module, the module that it imports, and where to see that."""
        for here, module in self.modules.items():
            for path in module.used_paths:
                target = self.definer(here, path)
                is_only_a_folder = path[-1] == "*" or target[-1:] == path[-1:]
                # Importing a folder's name depends on nothing until a path goes through it.
                if target != here and not (is_only_a_folder and here[: len(target)] == target):
                    yield here, target, f"{module.file} uses {'::'.join(path)}"

    def faults(self) -> Iterator[str]:
        # For each folder, the edges among its entries. The empty name is the folder's own file.
        edges: dict[ModulePath, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        for here, target, evidence in self.imports():
            depth = 0
            while here[depth : depth + 1] == target[depth : depth + 1]:
                depth += 1
            importer = "".join(here[depth : depth + 1])
            imported = "".join(target[depth : depth + 1])
            edges[here[:depth]][importer].setdefault(imported, evidence)
        for graph in edges.values():
            yield from cycles(graph)
        layers = LAYERS.get(self.name, [])
        for importer, targets in edges[()].items() if layers else ():
            for imported, evidence in targets.items():
                if importer and not {importer, imported} <= set(layers):
                    yield f"outside the layers: {evidence}"
                elif importer and layers.index(imported) > layers.index(importer):
                    yield f"against the layers: {evidence}"


def cycles(graph: dict[str, dict[str, str]]) -> Iterator[str]:
    """Describes circles in `graph`, until taking one edge out of each leaves none."""
    remaining = {node: dict(targets) for node, targets in graph.items()}
    while True:
        try:
            TopologicalSorter(remaining).prepare()
            return
        except CycleError as error:
            circle: list[str] = error.args[1][::-1]
        steps = [remaining[importer][imported] for importer, imported in pairwise(circle)]
        yield "\n    ".join(["a circle of imports:", *steps])
        del remaining[circle[0]][circle[1]]


def main(folders: list[str]) -> int:
    crates = [Path(folder) for folder in folders] or sorted(Path().glob("trace-*"))
    faults = [fault for crate in crates for fault in Crate(crate / "src").faults()]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
