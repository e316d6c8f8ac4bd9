"""What the parsers find, and that blanked code still compiles and returns zeros."""

import subprocess
import sys

import pytest

from goalward.languages.data_files import data_error
from goalward.languages.source import changed_functions, edited
from goalward.languages.syntax import read

PYTHON = '''
import abc, contextlib
from typing import Protocol

def names(rows) -> list[str]:
    """Kept."""
    return [row.name for row in rows]
def joined(rows):
    text = ", ".join(rows)
    return text
def counted():
    yield 1
async def fetched() -> int:
    return await other()
@contextlib.contextmanager
def opened():
    yield 1
def parsed(text):
    return []
def _helper(): return other()
def main(): print(1)
class Shape(Protocol):
    def area(self): return 1
class Cart:
    def __repr__(self): return "Cart"
    def __len__(self): return 1
    def closed(self): pass
    def priced(self, item): raise NotImplementedError
    @abc.abstractmethod
    def taxed(self): return 1
'''
SCRIPT = """
class Base { priced(item) { throw new Error("abstract") } }
class Cart extends Base {
  constructor() { super(); this.made = true }
  #sum = () => 1;
  *rows() { yield 1 }
  async load() { let count = 7; return count }
}
const label = (name) => `a ${name}`, hidden = () => 1;
function parsed(text) { return [] }
[].forEach((item) => { console.log(item) });
module.exports = { Cart, label, parsed, wrap: (a) => ({ a }) };
"""
GO = """package main

import (
	"fmt"
	"net/url"
)

type Cart[T any] struct{}

func (c *Cart[T]) First(items []T) (T, error) { return items[0], fmt.Errorf("x") }
func (c *Cart[T]) Close() error { return nil }
func (c *Cart[T]) String() string { return "cart" }
func host(url *url.URL) *url.URL { return url }
func Named() (count int) { return 7 }
func Parsed(text string) []string { return nil }
func main() {
	first, err := new(Cart[int]).First([]int{7})
	fmt.Println(first, err, host(&url.URL{}) == nil, Named())
}
"""
RUST = """#![deny(warnings)]
use std::fmt;
pub struct Cart;
impl Cart { pub const fn count(&self, extra: u8) -> u8 { 7 + extra } }
impl fmt::Debug for Cart { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { write!(f, "Cart") } }
impl fmt::Display for Cart { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { write!(f, "cart") } }
fn words(text: &str) -> Result<Vec<&str>, Cart> { let mut all = vec![]; all.push(text); Ok(all) }
pub fn first(text: &str) -> Option<&str> { Some(text) }
fn main() { println!("{} {:?} {:?} [{}]", Cart.count(1), words("a"), first("a"), Cart); }
#[cfg(test)]
mod tests { fn sample() -> u8 { 1 } }
"""
TYPESCRIPT = """
import type { Row } from "./rows";
export const Total = (rows: Row[]) => <b>{rows.length}</b>;
export function load(id: string): Promise<string[]> { return fetch(id) }
export abstract class Cart { abstract price(): number; private tax(): number { return 1 } }
"""


def kinds(path, text):
    source = read(path, text.encode())
    assert source.error_line is None
    found = {}
    for function in source.functions:
        kind = "stub" if function.is_stub else function.visibility
        found.setdefault(function.exemption or kind, []).append(function.name)
    return found


def blanked(folder, path, text):
    """Write the file with every function blanked, but for stubs and `main`."""
    functions = [each for each in read(path, text.encode()).functions if each.name != "main"]
    data = edited(text.encode(), *[each.blank for each in functions if each.blank and not each.is_stub])
    (folder / path).write_bytes(data)
    return data.decode()


def output(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_python(tmp_path):
    assert kinds("a.py", PYTHON) == {
        "public": ["names", "joined", "counted", "fetched", "opened"],
        "stub": ["parsed"],
        "private": ["_helper"],
        "indirect": ["main", "Cart.__len__"],
        "abstract": ["Shape.area", "Cart.priced", "Cart.taxed"],
        "for debugging": ["Cart.__repr__"],
        "empty": ["Cart.closed"],
    }
    blanked(tmp_path, "a.py", PYTHON)
    values = "names(1), names.__doc__, joined(1), list(counted()), asyncio.run(fetched()), opened().__enter__()"
    said = output(tmp_path, sys.executable, "-c", f"import asyncio; from a import *; print([{values}])")
    assert said == "[[], 'Kept.', '', [], 0, None]"


def test_a_blank_leaves_nothing_for_a_linter(tmp_path):
    blanked(tmp_path, "a.py", 'import json\n\n\ndef dump(rows):\n    """Doc."""\n    return json.dumps(rows)\n')
    assert "passed" in output(tmp_path, sys.executable, "-m", "ruff", "check", "--select", "E,F", "--no-cache")


def test_nothing_is_public_in_a_private_module_or_type():
    assert kinds("pack/_a.py", "def f(): return 1") == {"indirect": ["f"]}
    assert kinds("pack/__init__.py", "def f(): return 1") == {"public": ["f"]}
    assert kinds("a.rs", "struct A<T>(T); impl<T> A<T> { pub fn f() -> u8 { 1 } }") == {"private": ["A.f"]}


@pytest.mark.needs("node")
def test_javascript(tmp_path):
    assert kinds("a.js", SCRIPT) == {
        "abstract": ["Base.priced"],
        "indirect": ["Cart.constructor", "forEach()"],
        "private": ["Cart.#sum", "hidden"],
        "public": ["Cart.rows", "Cart.load", "label", "wrap"],
        "stub": ["parsed"],
    }
    blanked(tmp_path, "a.js", SCRIPT)
    values = "cart, [...cart.rows()], loaded, a.label(1), a.wrap(1)"
    use = f"a = require('./a'); cart = new a.Cart; cart.load().then(loaded => console.log(JSON.stringify([{values}])))"
    assert output(tmp_path, "node", "-e", use) == '[{},[],0,"",{}]'


def test_typescript(tmp_path):
    assert kinds("a.tsx", TYPESCRIPT) == {"public": ["Total", "load"], "private": ["Cart.tax"]}
    text = blanked(tmp_path, "a.tsx", TYPESCRIPT)
    assert "return Promise.resolve([]) as never" in text
    assert read("a.tsx", text.encode()).error_line is None


@pytest.mark.needs("go")
def test_go(tmp_path):
    assert kinds("a.go", GO) == {
        "public": ["Cart.First", "Named"],
        "empty": ["Cart.Close"],
        "indirect": ["Cart.String", "main"],
        "private": ["host"],
        "stub": ["Parsed"],
    }
    blanked(tmp_path, "a.go", GO)
    assert output(tmp_path, "go", "run", "a.go") == "0 <nil> true 0"


@pytest.mark.needs("rustc")
def test_rust(tmp_path):
    assert kinds("a.rs", RUST) == {
        "public": ["Cart.count", "first"],
        "for debugging": ["<Cart as fmt::Debug>.fmt"],
        "indirect": ["<Cart as fmt::Display>.fmt", "main"],
        "private": ["words"],
        "test": ["tests.sample"],
    }
    blanked(tmp_path, "a.rs", RUST)
    assert output(tmp_path, "sh", "-c", "rustc --edition 2021 a.rs && ./a") == "0 Ok([]) None []"


@pytest.mark.parametrize(
    ("path", "text", "needed", "optional"),
    [
        ("a.py", "import a.b as c\nfrom .d import e\ntry:\n  import f\nexcept E:\n  pass\n", ["a.b", ".d"], ["f"]),
        ("a.ts", "import 'a'; export * from 'b'; require('c'); import type D from 'd'", ["a", "b", "c"], ["d"]),
        ("a.go", 'package a\nimport (b "net/http")\n', ["net/http"], []),
        ("a.rs", "use a::b; extern crate c;", ["a", "c"], []),
    ],
)
def test_imports(path, text, needed, optional):
    imports = read(path, text.encode()).imports
    assert [each.name for each in imports if not each.is_optional] == needed
    assert [each.name for each in imports if each.is_optional] == optional


OLD = "def f(a):\n    if a:\n        g('x', a)\n    h()\n"


@pytest.mark.parametrize(
    ("after", "changes"),
    [
        ({"a.py": 'def f(a: int):\n    """Doc."""\n    if (a):  # why\n        g(\n"x", a,\n)\n    h()\n'}, []),
        ({"b.py": OLD}, []),
        ({"a.py": OLD.replace("f(a)", "renamed(a)")}, []),
        ({"a.py": OLD.replace("    h()", "        h()")}, [("f", False)]),
        ({"b.py": OLD.replace("'x'", "'x\\n'")}, [("f", False)]),
        ({"a.py": OLD + OLD.replace("f(a)", "copy(a)")}, [("copy", True)]),
    ],
)
def test_layout_moves_and_new_names_change_no_function(after, changes):
    sources = {path: read(path, text.encode()) for path, text in after.items()}
    found = changed_functions({"a.py": read("a.py", OLD.encode())}, sources)
    assert [(each.function.name, each.is_new) for each in found] == changes


@pytest.mark.parametrize(("path", "text"), [("a.py", PYTHON), ("a.js", SCRIPT), ("a.go", GO), ("a.rs", RUST)])
def test_a_file_that_is_cut_anywhere_is_still_read(path, text):
    sources = [read(path, text.encode()[:end] + b"\xff") for end in range(0, len(text), 7)]
    assert any(source.error_line for source in sources)


@pytest.mark.parametrize(
    ("path", "text", "is_certain"),
    [
        ("a.json", '{"a": ', True),
        ("package.json", '{"a": 1,}', True),
        ("a.json", '{"a": 1,}', False),
        ("tsconfig.json", '{"a": "//", /* why */}', None),
        ("a.json", '{"a": 1}\n{"a": 2}\n', None),
        ("a.toml", "a = 1\na = 2\n", True),
        ("a.toml", "a = {\n b = 1 }\n", False),
        ("a.yaml", "a: [\n", False),
        ("a.yaml", "a: !Ref b\n---\nc: d\n", None),
        ("a.yaml", "{{- if .on }}\na: [\n", None),
    ],
)
def test_data_files(path, text, is_certain):
    error = data_error(path, text.encode())
    assert (error and error.is_certain) is is_certain
