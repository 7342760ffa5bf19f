"""The shape of the source, beyond the layers that import-linter holds."""

import graphlib
from collections import Counter
from pathlib import Path

import grimp
import pytest

import opgraft

PACKAGE = Path(opgraft.__file__).parent


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("opgraft", cache_dir=None)


def test_whichever_module_a_program_imports_first_it_gets_the_array_classes(imports):
    def reaches(module, goal):
        upstream = imports.find_upstream_modules(module)
        return any(each == goal or each.startswith(f"{goal}.") for each in upstream)

    public = [each for each in imports.find_children("opgraft") if "._" not in each]
    needy = [each for each in public if reaches(each, "opgraft._arrays.handle")]
    assert [each for each in needy if not reaches(each, "opgraft._interface")] == []


def test_no_modules_import_each_other_in_a_circle(imports):
    """The package itself names every public module for editors, and is imported by none."""
    modules = imports.modules - {"opgraft"}
    needs = {each: imports.find_modules_directly_imported_by(each) & modules for each in modules}
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) == len(modules)


def test_no_folder_has_more_than_25_loose_files():
    counts = Counter(path.parent for path in PACKAGE.rglob("*.py"))
    assert {folder: count for folder, count in counts.items() if count > 25} == {}


def test_no_package_is_over_a_quarter_of_the_source():
    lines = Counter()
    for path in PACKAGE.rglob("*.py"):
        lines[path.relative_to(PACKAGE).parts[0]] += path.read_bytes().count(b"\n")
    assert [package for package, count in lines.items() if count > lines.total() / 4] == []
