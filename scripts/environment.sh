# Sourced by the other scripts, with $root set. Finds a Python and keeps environments up to date.

find_python() {
    reason=
    for candidate in ${ECHO_NODE_PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python}; do
        if said=$("$candidate" "$root/scripts/platforms.py" 2>&1); then
            python=$candidate
            return
        fi
        case $said in *"echo-node needs"*) reason=${reason:-$said} ;; esac
    done
    cat >&2 <<MESSAGE
${reason:-echo-node needs Python 3.11 to 3.14, and none was found.}
To install a Python:
  macOS:           brew install python@3.13
  Debian, Ubuntu:  sudo apt install python3 python3-venv
  anywhere:        uv python install 3.13, or an installer from python.org
If you have one that is not on PATH, name it in ECHO_NODE_PYTHON.
MESSAGE
    exit 1
}

# ensure FOLDER LOCK: install scripts/requirements/LOCK.txt in FOLDER, unless it is there already.
ensure() {
    stamp=$({ echo "$root"; cat "$root/pyproject.toml" "$root/scripts/requirements/$2.txt"; } | cksum)
    if [ -x "$root/$1/bin/python" ] && [ "$(cat "$root/$1/$2.stamp" 2>/dev/null)" = "$stamp" ]; then
        return
    fi
    find_python
    "$python" "$root/scripts/install.py" "$1" "$2" "$stamp" >&2 </dev/null
}

# ensure_packages FOLDER: install what FOLDER/package-lock.json lists, unless it is there already.
ensure_packages() {
    if cmp -s "$root/$1/package-lock.json" "$root/$1/node_modules/.installed"; then
        return
    fi
    if ! command -v npm >/dev/null; then
        echo "$1 needs Node.js 20 or later, with npm. Install it from nodejs.org." >&2
        exit 1
    fi
    (cd "$root/$1" && npm ci >&2 && cp package-lock.json node_modules/.installed)
}
