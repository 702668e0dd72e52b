# Shared by the scripts beside it: installing programs, free ports, pid files.
# shellcheck shell=bash
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/warrener
PATH=$PATH:$cache/bin

die() { echo "${0##*/}: $*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

# usage prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2; exit 2; }

# conda_install NAME=VERSION installs a conda-forge package in $cache/NAME-VERSION.
conda_install() {
	local prefix=$cache/${1/=/-}
	[[ -e $prefix/installed ]] && return
	has micromamba || return 1
	echo "Installing $1 from conda-forge in $prefix" >&2
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1" >&2 &&
		touch "$prefix/installed"
}

# apt_install PACKAGE... installs Debian packages, as root only, and starts none of their services.
apt_install() (
	has apt-get && ((EUID == 0)) || exit 1
	echo "Installing $* with apt" >&2
	if [[ ! -e /usr/sbin/policy-rc.d ]]; then
		trap 'rm /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
		chmod +x /usr/sbin/policy-rc.d
	fi
	apt-get update -qq >&2 &&
		DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=120 --no-install-recommends "$@" >/dev/null
)

# reserve_ports DIR prints the first of five free ports, which are DIR's for as long as it exists.
# They lie below the range that the kernel gives to outgoing connections.
reserve_ports() {
	local claims=${TMPDIR:-/tmp}/warrener-ports-$EUID busy first
	mkdir -p "$claims"
	busy=$({ ss -tan || netstat -an || true; } 2>/dev/null)
	while :; do
		first=$((10000 + RANDOM % 1500 * 10))
		[[ $busy =~ [.:]${first%0}[0-4][[:space:]] || -e $claims/$first ]] && continue
		[[ -L $claims/$first ]] && rm -f "$claims/$first"
		ln -sn "$1" "$claims/$first" 2>/dev/null && break
	done
	echo "$first"
}

# spawn NAME COMMAND... runs a command in the background, with NAME.pid and NAME.log.
spawn() {
	[[ -e $1.log ]] && mv "$1.log" "$1.log.previous"
	: >"$1.log"
	"${@:2}" </dev/null >>"$1.log" 2>&1 &
	echo $! >"$1.pid"
}

# running NAME is false for a zombie too, which a container without an init may never reap.
running() { [[ -e $1.pid && $(ps -o stat= -p "$(<"$1.pid")") =~ ^\ *[^Z\ ] ]]; }

# await NAME COMMAND... waits until the command succeeds, and fails if the process ends first.
await() {
	local deadline=$((SECONDS + 300))
	until "${@:2}" &>/dev/null; do
		if ! running "$1" || ((SECONDS > deadline)); then
			tail -n 40 "$1.log" >&2
			die "the server did not start; above is the end of $1.log"
		fi
		sleep 0.2
	done
}

# end NAME SIGNAL signals the process, if it runs, and waits until it is gone.
end() {
	if running "$1"; then kill "-$2" "$(<"$1.pid")" || true; fi
	while running "$1"; do sleep 0.1; done
	rm -f "$1.pid"
}

# supervise COMMAND... runs a command and passes a signal on to it. Bash would put off
# its traps, and so the clean-up, for as long as a foreground command runs.
supervise() {
	(trap - INT QUIT && exec "$@") <&0 &
	child=$!
	trap 'kill "$child" 2>/dev/null || true; wait "$child" || true; exit 130' INT TERM HUP
	wait "$child"
}
