"""Static analysis of one Python module: its imports, string literals and a hash of its code."""

import ast
import hashlib
from dataclasses import dataclass, field
from importlib.util import resolve_name


@dataclass(frozen=True)
class ModuleAnalysis:
    """What a code fingerprint needs to know about a module.

    Attributes:
        code_hash: A hash of the syntax tree. It ignores comments, docstrings, formatting and the
            `description` of pydantic fields.
        imported_names: The absolute name of everything that is imported, also inside functions.
        string_literals: The strings in the code, among them the names of templates.
    """

    code_hash: str
    imported_names: frozenset[str]
    string_literals: frozenset[str]


def analyze_module(source: bytes, package_name: str) -> ModuleAnalysis:
    """Parse `source`. Relative imports are resolved against `package_name`."""
    serializer = _SyntaxTreeSerializer(package_name)
    serializer.serialize_node(ast.parse(source))
    code_hash = hashlib.sha256("\0".join(serializer.tokens).encode()).hexdigest()[:16]
    return ModuleAnalysis(
        code_hash, frozenset(serializer.imported_names), frozenset(serializer.string_literals)
    )


@dataclass
class _SyntaxTreeSerializer:
    """Converts a syntax tree to tokens, and collects imports and strings in the same pass.

    Empty fields are omitted. `ast.dump` includes them, so its output changes with each Python
    version that adds a field, and machines that share a dvc.lock would rerun every stage.
    """

    package_name: str
    tokens: list[str] = field(default_factory=list)
    imported_names: set[str] = field(default_factory=set)
    string_literals: set[str] = field(default_factory=set)

    def serialize_node(self, node: ast.AST) -> None:
        self.tokens.append(type(node).__name__)
        if isinstance(node, ast.Name):
            self.tokens.append(node.id)
        elif isinstance(node, ast.Constant):
            self.tokens.append(ascii(node.value))
            if isinstance(node.value, str):
                self.string_literals.add(node.value)
        else:
            self._inspect_node(node)
            self._serialize_fields(node)

    def _serialize_fields(self, node: ast.AST) -> None:
        for field_name in node._fields:
            value = getattr(node, field_name)
            if value is None or value == []:
                continue
            self.tokens.append(field_name)
            for item in value if isinstance(value, list) else [value]:
                if not isinstance(item, ast.AST):
                    self.tokens.append(ascii(item))
                elif not _is_documentation(item, node):
                    self.serialize_node(item)
        self.tokens.append(")")

    def _inspect_node(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self.imported_names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative_name = "." * node.level + (node.module or "")
            module_name = resolve_name(relative_name, self.package_name)
            self.imported_names.add(module_name)
            self.imported_names.update(f"{module_name}.{alias.name}" for alias in node.names)


def _is_documentation(node: ast.AST, parent: ast.AST) -> bool:
    """Check for a docstring, or the `description` argument of `Field(...)`."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    if isinstance(node, ast.keyword) and node.arg == "description":
        function = parent.func if isinstance(parent, ast.Call) else None
        return isinstance(function, ast.Name) and function.id == "Field"
    return False
