"""The examples in the package's docstrings.

`--doctest-modules` would import every module, and `doctest.testmod` misses cached properties.
"""

import ast
import doctest
import importlib

import pytest

from tests.rigs import CHECKOUT


def examples():
    for path in sorted((CHECKOUT / "accelmon").rglob("*.py")):
        if b">>> " not in (source := path.read_bytes()):
            continue
        module = ".".join(path.relative_to(CHECKOUT).with_suffix("").parts)
        module = module.removesuffix(".__init__")
        for node in ast.walk(ast.parse(source)):
            documented = isinstance(
                node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
            )
            if documented and ">>> " in (docstring := ast.get_docstring(node) or ""):
                name = getattr(node, "name", "__doc__")
                yield pytest.param(module, docstring, id=f"{module}.{name}")


@pytest.mark.parametrize(("module", "docstring"), list(examples()))
def test_the_examples_are_true(module, docstring):
    names = dict(vars(importlib.import_module(module)))
    test = doctest.DocTestParser().get_doctest(docstring, names, module, None, 0)

    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)

    assert attempted > 0
    assert failed == 0
