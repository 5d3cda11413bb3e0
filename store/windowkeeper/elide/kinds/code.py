"""Source code, with or without line numbers: an outline of its definitions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from windowkeeper.elide.kinds.shape import DEFINITION, NOISE, PLAIN, Shape, parents_by_indent, share

if TYPE_CHECKING:
    from tree_sitter import Language, Query

LARGEST_PARSE = 1_000_000  # characters; beyond it, indentation alone gives the outline
LINE_NUMBER = re.compile(r" *\d+(?:\t|→|: | ?\| ?|$)")

# For each grammar: lines that give the language away, and the nodes that define something.
GRAMMARS = {
    "python": (
        r"\s*+(?:(?:async )?def \w+\(|class \w+.*:$|from [\w.]+ import |import [\w.]+$)",
        "function_definition class_definition",
    ),
    "go": (
        r"func [\w(]|package \w+$|type \w+ (?:struct|interface)|\s.* := |\s*+if err != nil",
        "function_declaration method_declaration type_spec",
    ),
    "rust": (
        r"\s*+(?:(?:pub(?:\(\w+\))? )?(?:async )?fn \w+|impl[ <]|use \w+::|let mut |#\[derive)",
        "function_item struct_item enum_item impl_item trait_item",
    ),
    "typescript": (
        r"\s*+(?:export \w|import .* from |(?:async )?function\b|(?:const|let) [\w{\[].* = )",
        "function_declaration class_declaration method_definition interface_declaration "
        "type_alias_declaration export_statement",
    ),
    "java": (
        r"\s*+(?:(?:public|private|protected) [\w<]|import [\w.]+;|@Override)",
        "class_declaration interface_declaration method_declaration constructor_declaration",
    ),
    "c": (
        r"#include |#define |typedef |(?:static|void|int|struct) [\w *]+[({]",
        "function_definition type_definition",
    ),
}
_TELLS = re.compile("|".join(f"(?P<{name}>{tell})" for name, (tell, _) in GRAMMARS.items()))
_FILLER = re.compile(r"\s*+(?:[\])};,]*$|//|#|/?\*)")


def shape(lines: Sequence[str]) -> Shape | None:
    numbered = len(lines) > 2 and share(LINE_NUMBER, lines) > 0.7
    if numbered:
        lines = [line[m.end() :] if (m := LINE_NUMBER.match(line)) else line for line in lines]
    tells = [m.lastgroup for line in lines[:400] if (m := _TELLS.match(line, 0, 200))]
    if len(tells) < max(2, min(len(lines), 400) / 30):
        return Shape("code", [PLAIN] * len(lines), parents_by_indent(lines)) if numbered else None
    weights = [NOISE if _FILLER.match(line) else PLAIN for line in lines]
    for first, _ in _definitions(lines, str(max(GRAMMARS, key=tells.count))):
        weights[first] = DEFINITION
    return Shape("code", weights, parents_by_indent(lines))


def _definitions(lines: Sequence[str], grammar: str) -> list[tuple[int, int]]:
    """The first and last line of each definition, outer ones first."""
    from tree_sitter import Parser, QueryCursor

    source = "\n".join(lines)
    if len(source) > LARGEST_PARSE:
        ends = {parent: i for i, parent in enumerate(parents_by_indent(lines)) if parent >= 0}
        return sorted(ends.items())
    language, query = _load(grammar)
    tree = Parser(language).parse(source.encode())
    spans: dict[int, int] = {}
    for node in QueryCursor(query).captures(tree.root_node).get("definition", []):
        first = (node.child_by_field_name("name") or node).start_point[0]  # past any annotations
        spans[first] = max(spans.get(first, 0), min(node.end_point[0], len(lines) - 1))
    return sorted(spans.items())


@cache
def _load(grammar: str) -> tuple[Language, Query]:
    from tree_sitter import Language, Query

    module = import_module(f"tree_sitter_{grammar}")
    language = Language(module.language_tsx() if grammar == "typescript" else module.language())
    nodes = " ".join(f"({node})" for node in GRAMMARS[grammar][1].split())
    return language, Query(language, f"[{nodes}] @definition")
