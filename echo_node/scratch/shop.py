"""A tiny repository in which one edit breaks `app.py` and leaves `page.py` alone."""

from pathlib import Path

from echo_node.base.git import git
from echo_node.base.home import Home
from echo_node.control import Client
from echo_node.pool import registry
from echo_node.pool.store.pool import Pool, PoolLocation

FILES = {
    "db.py": "def connect(url):\n    return url\n",
    "app.py": "from db import connect\n\n\ndef pay():\n    return connect('shop')\n",
    "page.py": "def title():\n    return 'Shop'\n",
}
BROKEN_SIGNATURE = "def connect(url, timeout)"


def create(root: Path, clone: Path) -> None:
    root.mkdir()
    for name, text in FILES.items():
        (root / name).write_text(text)
    author = "-c", "user.name=demo", "-c", "user.email=demo@example.invalid"
    commit = *author, "-c", "core.hooksPath=/dev/null", "commit", "--no-gpg-sign", "--message=Start"
    git(root, "init", "--initial-branch=main", check=True)
    git(root, "add", ".", check=True)
    git(root, *commit, check=True)
    git(root, "clone", ".", str(clone), check=True)


def have_mapped(root: Path, home: Home, node: Client) -> None:
    Pool(PoolLocation(root), create=True).close()
    registry.add(home, root)
    node.repositories()
    node.rules(root)  # It answers once the pool is up to date.


def break_connect(root: Path) -> None:
    (root / "db.py").write_text(FILES["db.py"].replace("def connect(url)", BROKEN_SIGNATURE))
