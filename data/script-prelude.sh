# shellcheck shell=sh
set -eu
jobs=${JOBS:-$(getconf _NPROCESSORS_ONLN)}
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT

from_debian() { # SUITE COMPONENT PACKAGE FILE
    mkdir -p "$top/apt/lists/partial" "$top/apt/none"
    echo "deb-src [trusted=yes] ${BUILDHPC_DEBIAN_MIRROR:-http://ftp.debian.org/debian} $1 $2" >"$top/apt/list"
    for action in update "source --download-only --only-source $3"; do
        # shellcheck disable=SC2086
        (cd "$top/apt" && apt-get -qq -oDir::Etc::SourceList="$PWD/list" -oDir::Etc::SourceParts="$PWD/none" \
            -oDir::State::Lists="$PWD/lists" -oDir::Cache="$PWD" $action >&2) || true
    done
    cat "$top/apt/$4"
}

take() { # SHA256 COMMAND...: keeps what the command prints, if it has that digest
    digest=$1
    shift
    [ ! -f "$top/$digest" ] || return 0
    "$@" >"$top/part" && [ "$(sha256sum <"$top/part")" = "$digest  -" ] && mv "$top/part" "$top/$digest"
}

unpack() { # ARCHIVE [INNER]: makes $work/src
    into=$(mktemp -d "$work/unpacked.XXXXXX")
    if [ "$(head -c 2 "$1")" = PK ]; then unzip -q "$1" -d "$into"; else tar -xf "$1" --no-same-owner -C "$into"; fi
    only=$into/$(ls -A "$into")
    [ ! -d "$only" ] || into=$only
    if [ -f "$into/${2:-}" ]; then unpack "$into/$2"; else mv "$into${2:+/$2}" "$work/src"; fi
}

start() { # NAME
    echo "== $1" >&2
    work=$top/$1.build
    mkdir -p "$work/tmp"
}

fail() {
    echo "error: $1" >&2
    exit 1
}

check() { # EXPECTED REJECTED COMMAND...
    expected=$1 rejected=$2
    shift 2
    run "$@" >"$work/said" 2>&1 || fail "check failed: $*"
    [ -z "$expected" ] || grep -aqP -- "$expected" "$work/said" || fail "$* printed nothing that matches $expected"
    [ -z "$rejected" ] || ! grep -aqP -- "$rejected" "$work/said" || fail "$* printed $rejected"
}

compile() { # COMMAND...: a hand-written makefile may not be safe to run in parallel
    run "$@" -j "$jobs" || run "$@"
}
