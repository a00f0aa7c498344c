"""Each kind of lock file and environment, and which of them has the last word."""

import json

import pytest

from echo_node.dependencies import inputs, inventory
from echo_node.dependencies.choosing import Chooser
from echo_node.dependencies.dependency import Origin
from echo_node.dependencies.imports import Import
from tests.support.installs import install_node, install_python
from tests.support.lab import write_files
from tests.support.maps import files_in


def take(root, files):
    files = files_in(files) if isinstance(files, str) else files
    return inventory.take(inputs.find(write_files(root, files), files))


def told(found):
    """Each dependency as `name version`, with its origin and its projects where it has any."""
    return {
        " ".join(
            [
                each.name,
                each.version or "?",
                *([] if each.origin is Origin.REGISTRY else [each.origin.name]),
                *sorted(f"/{found.shown(project)}".rstrip(".") for project in each.projects),
            ]
        )
        for each in found.dependencies
    }


REQUIREMENTS = """
    --- requirements/dev.txt
    -r base.txt  # It includes this file again.
    --index-url https://example.invalid/simple
    Py_Test[extra] == 8.0.0 ; python_version >= "3" \\
        --hash=sha256:00ff
    old==1.0 ; python_version < "3"
    loose>=2
    wild==2.*
    -e .
    -e ../elsewhere#egg=neighbour
    forked @ git+https://example.invalid/forked.git@main
    --- requirements/base.txt
    -r dev.txt
    loose==2.5
"""
UV = """
    --- uv.lock
    version = 1
    [[package]]
    name = "shop"
    version = "0.1"
    source = { editable = "." }
    [[package]]
    name = "grid"
    version = "1.0"
    source = { registry = "https://packages.example/simple" }
    resolution-markers = ["python_full_version < '3.0'"]
    [[package]]
    name = "grid"
    version = "2.0"
    source = { registry = "https://packages.example/simple" }
    resolution-markers = ["python_full_version >= '3.0'"]
    [[package]]
    name = "near"
    version = "3"
    source = { directory = "../near" }
    --- pyproject.toml
    [project]
    dependencies = ["grid>=1"]
"""
POETRY = """
    --- api/poetry.lock
    [[package]]
    name = "Private.Kit"
    version = "1.10"
    source = { type = "legacy", url = "https://example.invalid/simple" }
    [[package]]
    name = "edge"
    version = "0.2"
    source = { type = "git", url = "https://example.invalid/edge.git" }
    --- tests/samples/poetry.lock
    This is a test's input.
"""
NPM = {
    "package-lock.json": json.dumps(
        {
            "lockfileVersion": 3,
            "packages": {
                "": {},
                "web": {"name": "web"},
                "node_modules/web": {"link": True, "resolved": "web"},
                "node_modules/@ui/kit": {"version": "1.0.0", "dependencies": {"tone": "^1"}},
                "node_modules/@ui/kit/node_modules/tone": {"version": "1.5.0"},
                "node_modules/tone": {"version": "2.0.0"},
                "node_modules/old-tone": {"name": "tone", "version": "0.1.0"},
                "web/node_modules/tone": {"version": "3.0.0"},
            },
        }
    )
}
PNPM = """
    --- pnpm-lock.yaml
    lockfileVersion: '9.0'
    importers:
      .:
        dependencies:
          '@ui/kit': {specifier: ^1, version: 1.0.0(tone@1.5.0)}
          tone: {specifier: ^2, version: 2.0.0}
          old-tone: {specifier: 'npm:tone@1', version: tone@1.5.0}
      web:
        devDependencies:
          tone: {specifier: ^3, version: 3.0.0}
          shop: {specifier: 'workspace:*', version: 'link:..'}
    packages:
      '@ui/kit@1.0.0': {}
      tone@1.5.0: {}
      tone@2.0.0: {}
      tone@3.0.0: {}
    snapshots:
      '@ui/kit@1.0.0(tone@1.5.0)':
        dependencies: {tone: 1.5.0}
"""
OLD_PNPM = """
    --- pnpm-lock.yaml
    lockfileVersion: 5.4
    importers:
      .:
        dependencies: {'@ui/kit': 1.0.0_tone@1.5.0, tone: 2.0.0}
      web:
        dependencies: {tone: 3.0.0}
    packages:
      /@ui/kit/1.0.0_tone@1.5.0:
        dependencies: {tone: 1.5.0}
      /tone/1.5.0: {}
      /tone/2.0.0: {}
      /tone/3.0.0: {}
"""
WORKSPACES = """
    --- package.json
    {"dependencies": {"@ui/kit": "^1", "tone": "^2"}}
    --- web/package.json
    {"devDependencies": {"tone": ">=3 <4"}}
"""
YARN = """
    --- yarn.lock
    # yarn lockfile v1

    "@ui/kit@^1":
      version "1.0.0"
      dependencies:
        tone "^1"

    tone@^1, tone@~1.5:
      version "1.5.0"

    "tone@^2":
      "version" "2.0.0"

    "tone@>=3 <4":
      version "3.0.0"
"""
BERRY = """
    --- yarn.lock
    __metadata:
      version: 8
    "@ui/kit@npm:^1":
      version: 1.0.0
      resolution: "@ui/kit@npm:1.0.0"
      dependencies:
        tone: "npm:^1"
    "tone@npm:^1, tone@npm:~1.5":
      version: 1.5.0
      resolution: "tone@npm:1.5.0"
    "tone@npm:^2":
      version: 2.0.0
      resolution: "tone@npm:2.0.0"
    "tone@npm:>=3 <4":
      version: 3.0.0
      resolution: "tone@npm:3.0.0"
    "web@workspace:web":
      version: 0.0.0-use.local
      resolution: "web@workspace:web"
"""
BUN = """
    --- bun.lock
    {"workspaces": {"": {}, "web": {"name": "web"},}, "packages": {
      "@ui/kit": ["@ui/kit@1.0.0", "", {"dependencies": {"tone": "^1"}}],
      "@ui/kit/tone": ["tone@1.5.0"], "tone": ["tone@2.0.0"], "web/tone": ["tone@3.0.0"],
      "web": ["web@workspace:web"],
    }}
"""
CARGO = """
    --- engine/Cargo.toml
    [package]
    name = "engine"
    --- engine/Cargo.lock
    [[package]]
    name = "engine"
    version = "0.1.0"
    dependencies = ["dice 2.0.0", "edge"]
    [[package]]
    name = "dice"
    version = "1.0.0"
    source = "registry+https://example.invalid/index"
    [[package]]
    name = "dice"
    version = "2.0.0"
    source = "registry+https://example.invalid/index"
    [[package]]
    name = "edge"
    version = "0.3.0"
    source = "git+https://example.invalid/edge#00ff"
"""
GO = """
    --- go.mod
    module example.com/shop // The shop.
    require example.com/one v1.0.0
    require (
        "example.com/two/v2" v2.1.0 // indirect
        example.com/inside v0.0.0
        example.com/forked v1.0.0
    )
    replace example.com/one v1.0.0 => example.com/one v1.0.1
    replace (
        example.com/inside => ./inside
        example.com/forked => example.com/ours v1.2.0
    )
"""
TONES = {"@ui/kit 1.0.0 /", "tone 1.5.0", "tone 2.0.0 /", "tone 3.0.0 /web"}
SAMPLES = {
    "requirements": (
        REQUIREMENTS,
        {"py-test 8.0.0 /", "loose 2.5 /", "wild ? /", "neighbour ? PATH /", "forked ? ADDRESS /"},
    ),
    "uv": (UV, {"grid 1.0", "grid 2.0 /", "near 3 PATH /"}),
    "poetry": (POETRY, {"private-kit 1.10 /api", "edge 0.2 ADDRESS /api"}),
    "npm": (NPM, TONES | {"old-tone 0.1.0 ALIAS /"}),
    "pnpm": (PNPM, TONES | {"old-tone ? ALIAS /"}),
    "old pnpm": (OLD_PNPM, TONES),
    "yarn": (YARN + WORKSPACES, TONES),
    "berry": (BERRY + WORKSPACES, TONES),
    "bun": (BUN, TONES),
    "cargo": (CARGO, {"dice 1.0.0", "dice 2.0.0 /engine", "edge 0.3.0 ADDRESS /engine"}),
    "go": (
        GO,
        {"example.com/one v1.0.1 /", "example.com/two/v2 v2.1.0 /"}
        | {"example.com/forked v1.2.0 ADDRESS /"},
    ),
}
SAVINGS = {
    "clean": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_each_kind_of_file_gives_exact_versions(tmp_path, kind, saving):
    files, expected = SAMPLES[kind]
    files = files_in(files) if isinstance(files, str) else files
    found = take(tmp_path, {path: SAVINGS[saving](text) for path, text in files.items()})
    assert (told(found), found.problems) == (expected, [])


@pytest.mark.parametrize("kind", ["npm", "pnpm", "old pnpm", "yarn", "berry", "bun"])
def test_each_importer_gets_its_own_version(tmp_path, kind):
    chooser = Chooser(take(tmp_path, SAMPLES[kind][0]).dependencies, {})
    tone, kit = Import("npm", "tone"), chooser.nearest(("npm", "@ui/kit"), [tmp_path])
    assert [each.version for each in chooser.for_package(kit, [tone])] == ["1.5.0"]
    (versions,) = chooser.for_code({tmp_path: {tone: 1}, tmp_path / "web/src": {tone: 2}}).values()
    assert [each.version for each in versions] == ["3.0.0", "2.0.0"]


@pytest.mark.parametrize("name", [*inputs.ECOSYSTEMS])
@pytest.mark.parametrize(
    "text", ["<<<<<<< ours\n", "[1, {2", '{"packages": 3, "dependencies": {"a": 4}}']
)
def test_a_file_that_does_not_parse_is_named_and_the_others_count(tmp_path, name, text):
    found = take(tmp_path, {f"odd/{name}": text, "requirements.txt": "fine==1\n"})
    assert told(found) == {"fine 1 /"}
    assert [problem.split(":")[0] for problem in found.problems] == [f"Cannot read odd/{name}"]


def test_a_bad_line_is_named_by_its_number_and_never_quoted(tmp_path):
    found = take(tmp_path, {"requirements.txt": "a==1\nb = token\n-r gone.txt\nc==3"})
    assert told(found) == {"a 1 /", "c 3 /"}
    assert "line 2" in found.problems[0] and "token" not in found.problems[0]
    assert "gone.txt" in found.problems[1]


def test_an_environment_overrules_the_pins_and_a_broken_part_of_it_is_named(tmp_path):
    install_python(tmp_path, "Web.Kit", "2.0", {"cloud/web/__init__.py": ""})
    install_python(
        tmp_path, "shop", "1", {}, {"url": tmp_path.as_uri(), "dir_info": {"editable": True}}
    )
    (install_python(tmp_path, "torn", "1", {}) / "METADATA").unlink()
    found = take(tmp_path, {"requirements.txt": "web-kit==3.0\nlater==1\n"})
    assert told(found) == {"web-kit 2.0 /", "later 1 /"}
    assert found.dependencies[0].overrules.version == "3.0"
    assert ["torn-1.dist-info" in problem for problem in found.problems] == [True]
    chooser = Chooser(found.dependencies, {})
    assert chooser.meant_by(Import("pypi", "cloud.web.Page")) == {("pypi", "web-kit")}
    assert chooser.meant_by(Import("pypi", "cloud.other")) == set()


def test_node_modules_is_followed_through_links_and_a_folder_with_its_own_lock_is_apart(tmp_path):
    store = tmp_path / "node_modules/.pnpm"
    kit = install_node(store / "kit/node_modules/kit", "kit", "1.0.0", dependencies={"tone": "1"})
    (kit.parent / "tone").symlink_to(install_node(store / "t/node_modules/tone", "tone", "1.5.0"))
    (store.parent / "kit").symlink_to(kit)
    install_node(store.parent / "patched", "patched", "2.0.0")
    lock = {"lockfileVersion": 3, "packages": {"node_modules/kit": {"version": "9.0.0"}}}
    manifest = {"dependencies": {"kit": "^1", "patched": "github:us/patched"}}
    found = take(
        tmp_path, {"package.json": json.dumps(manifest), "site/package-lock.json": json.dumps(lock)}
    )
    assert told(found) == {
        "kit 1.0.0 /",
        "tone 1.5.0",
        "patched 2.0.0 ADDRESS /",
        "kit 9.0.0 /site",
    }


def test_of_two_locks_the_one_that_fits_the_manifest_counts(tmp_path):
    fresh = {"": {"dependencies": {"tone": "^4"}}, "node_modules/tone": {"version": "4.0.0"}}
    files = files_in(YARN) | {
        "package.json": '{"dependencies": {"tone": "^4"}}',
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": fresh}),
    }
    assert told(take(tmp_path, files)) == {"tone 4.0.0 /"}


def test_yarns_lock_says_nothing_of_a_folder_that_has_its_own(tmp_path):
    files = files_in(YARN + WORKSPACES) | {"web/yarn.lock": 'tone@>=3 <4:\n  version "3.1.0"\n'}
    assert {each for each in told(take(tmp_path, files)) if "/web" in each} == {"tone 3.1.0 /web"}
