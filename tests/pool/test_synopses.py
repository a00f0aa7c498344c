import pytest

from echo_node.pool.query import provenance, synopses
from echo_node.pool.query.targets import Target
from echo_node.pool.store.elements import COMPONENTS

FILES = {
    "README.rst": "======\nTeapot\n======\n\nIt brews tea, in a line that is\ncut.\n",
    "main/__init__.py": "bp = 1\n",
    "main/routes.py": "from main import bp\ndef index(): ...\nclass Shop:\n    a = bp\n    b = 2\n",
    "pay/__init__.py": '"""Takes money. And more."""\n',
    "tests/test_shop.py": "from main.routes import Shop\ndef test_a(): ...\ndef test_b(): ...\n",
    "docs/usage.md": "(usage)=\n# Using it\n",
    "docs/install.md": "# Installing\n",
    "templates/index.html": "{% for post in posts %}\n",
}


@pytest.mark.parametrize(
    ("subject", "headline"),
    [
        ("/", "Teapot"),
        ("main/", "Defines Shop, index."),
        ("main/__init__.py", ""),
        ("pay/", "Takes money."),
        ("tests/test_shop.py", "2 tests."),
        ("docs/usage.md", "Using it"),
        ("templates/", "1 file: index.html"),
    ],
)
def test_a_headline_is_the_authors_word_or_else_the_contents(mapped, subject, headline):
    assert mapped(FILES).read(synopses.headline, subject) == headline


def test_files_that_nothing_links_are_given_no_component(mapped):
    pool = mapped(FILES | {"one.py": "", "two.py": ""})
    assert "(unlinked files)" in pool.get(COMPONENTS).values()  # As packs have always had it.
    assert pool.read(synopses.place, "one.py") == ""
    assert pool.read(synopses.place, "main/routes.py").startswith("Used by 1 file. It is one of 3")
    assert not any(
        "unlinked" in str(pool.read(provenance.show, Target(path))) for path in (*FILES, "one.py")
    )
