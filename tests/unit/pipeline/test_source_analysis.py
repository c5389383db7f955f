import pytest

from evenscan.pipeline.source_analysis import analyze_module

SOURCE = '''"""Module docstring."""
LIMIT = 0.5  # a comment
"""Attribute docstring."""

class Config:
    epochs: int = Field(2, description="Number of epochs.")

def scale(value, factor=None):
    """Function docstring."""
    if factor:
        value *= factor
    return describe(value, description="scaled")
'''


def hash_code(source):
    return analyze_module(source.encode(), "evenscan").code_hash


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Module docstring", "Other text"),
        ("Attribute docstring", "Other text"),
        ('    """Function docstring."""\n', ""),
        ("# a comment", "\n# another comment\n"),
        ("Number of epochs", "Other text"),
        ("(value, factor=None)", "(\n    value,\n    factor=None,\n)"),
        ("\n", "\r\n"),
    ],
)
def test_documentation_and_formatting_do_not_change_the_hash(old, new):
    assert old in SOURCE
    assert hash_code(SOURCE.replace(old, new)) == hash_code(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.5", "0.4"),
        ("0.5", '"0.5"'),
        ("Field(2", "Field(2.0"),
        ("factor=None", "factor=0"),
        ("*=", "+="),
        ('"scaled"', '"other"'),
        ("    return", "        return"),
    ],
)
def test_any_code_change_changes_the_hash(old, new):
    assert old in SOURCE
    assert hash_code(SOURCE.replace(old, new)) != hash_code(SOURCE)


def test_absolute_relative_and_function_level_imports_are_found():
    source = b"import a.b\nfrom ..errors import UserError\ndef load():\n    from . import dicom"
    imported_names = analyze_module(source, "evenscan.imaging").imported_names
    assert {"a.b", "evenscan.errors", "evenscan.imaging.dicom"} <= imported_names
