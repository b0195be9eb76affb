import ast
import re
from pathlib import Path

import sarlearn

PACKAGE = Path(sarlearn.__file__).parent
PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (name.split(".")[1] for name in names if name.startswith("sarlearn."))


def test_imports_point_down_the_table_of_the_architecture_page():
    order = re.findall(r"^\| `(\w+)(?:/|\.py)` \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    parts = {file: file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    assert set(order) == set(parts.values()) - {"__init__", "__main__"}
    upwards = [
        (str(file.relative_to(PACKAGE)), imported)
        for file, part in parts.items()
        for imported in imported_parts(file)
        if part in order and order.index(imported) < order.index(part)
    ]
    assert upwards == []
