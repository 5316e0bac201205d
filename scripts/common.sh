# shellcheck shell=bash
# Sourced by the other scripts, which then run from the top of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "there is no sudo; run this as root first: $*"
    fi
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    if ! have dpkg-query; then
        say "this is not Debian, so install the equivalents of these yourself: $*"
        return
    fi
    local name missing=()
    for name; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
            missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq || say "apt-get update failed; trying the package lists at hand"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

need_build_packages() {
    need_packages gcc libc6-dev meson ninja-build pkgconf fuse3 libfuse3-dev zlib1g-dev \
        libcurl4-openssl-dev libavformat-dev libavcodec-dev libavutil-dev libswscale-dev \
        libjansson-dev libexpat1-dev libzstd-dev libroaring-dev libsnappy-dev libdeflate-dev \
        libswresample-dev libcmocka-dev uthash-dev libjpeg-dev libmicrohttpd-dev
}

# conda_create PREFIX PACKAGE... installs from conda-forge, with the first tool that can.
conda_create() {
    local tool
    for tool in micromamba mamba conda; do
        have "$tool" || continue
        say "installing ${*:2} into $1"
        rm -rf "$1"
        "$tool" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
            "${@:2}" &&
            return
    done
    return 1
}

# Puts a virtual environment with scripts/requirements.txt first on PATH.
need_python() {
    local venv=$PWD/.deps/venv wanted
    need_packages python3 python3-venv ca-certificates
    # A virtual environment holds its own path, so a checkout that moved needs a new one.
    wanted=$(echo "$venv" && python3 --version && cat scripts/requirements.txt)
    if [[ $(cat "$venv/installed" 2>/dev/null) != "$wanted" ]]; then
        say "installing Python packages into .deps/venv"
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check -r scripts/requirements.txt
        echo "$wanted" >"$venv/installed"
    fi
    PATH=$venv/bin:$PATH
}

# Makes .deps/torchcodec, a virtual environment with torch and torchcodec. It takes gigabytes.
need_torchcodec() {
    local venv=$PWD/.deps/torchcodec
    [[ ! -e $venv/installed ]] || return 0
    say "installing torchcodec into .deps/torchcodec"
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check torch torchcodec numpy
    touch "$venv/installed"
}
