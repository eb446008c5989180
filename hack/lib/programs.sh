# shellcheck shell=bash
# Finds or installs the programs that tests need. Only Debian's packages go outside the cache folder.

hack=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${ALLPODS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/allpods}
kubernetes_version=1.34.3

say() { echo "hack: $*" >&2; }
die() { say "$*" && exit 1; }
have() { hash "$@" 2>/dev/null; }

# checksum FILE... names a cached thing after what it was made from.
checksum() { cat "$@" | cksum | cut -d' ' -f1; }

# from_conda NAME "PROGRAM..." PACKAGE... puts the programs on PATH. Without micromamba, the user's own will do.
from_conda() {
  local dir=$cache/$1 programs
  read -ra programs <<<"$2"
  shift 2
  if [[ ! -e $dir/.installed ]]; then
    if ! have micromamba; then
      have "${programs[@]}" && return
      die "micromamba is not installed, and it is needed to fetch $* from conda-forge." \
        "Install it (https://mamba.readthedocs.io), or put these on PATH yourself: ${programs[*]}"
    fi
    say "installing $* from conda-forge into $dir"
    rm -rf "$dir"
    micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@" >&2
    touch "$dir/.installed"
  fi
  PATH=$dir/bin:$PATH
}

# from_go NAME PACKAGE builds the version that hack/tools/NAME pins, static to run in an empty image too, and puts it on PATH.
from_go() {
  local module=$hack/tools/$1 dir
  dir=$cache/$1-$(checksum "$module/go.mod")
  if [[ ! -x $dir/$1 ]]; then
    say "building $1 into $dir, which takes a few minutes"
    CGO_ENABLED=0 go build -C "$module" -ldflags='-s -w' -o "$dir/$1.$$" "$2"
    mv "$dir/$1.$$" "$dir/$1"
  fi
  PATH=$dir:$PATH
}

# missing_packages PACKAGE... prints those of Debian's packages that are not installed.
missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || printf '%s ' "$package"
  done
}

# from_debian PURPOSE PACKAGE... installs those that are missing.
from_debian() {
  local purpose=$1 missing
  shift
  have apt-get dpkg-query || die "$purpose needs Debian's packages $*, and this machine has no apt-get"
  read -ra missing <<<"$(missing_packages "$@")"
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || die "$purpose needs packages that only root can install: sudo apt-get install ${missing[*]}"
  say "installing ${missing[*]} on this machine with apt-get, for $purpose"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_kubernetes() {
  from_conda "kubernetes-$kubernetes_version" "kube-apiserver kube-controller-manager kube-scheduler kubectl" \
    "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version"
}

# The packaged etcd is too old for kubeadm and for streaming lists.
need_etcd() { from_go etcd go.etcd.io/etcd/server/v3; }

need_kwok() { from_go kwok sigs.k8s.io/kwok/cmd/kwok; }

need_linters() {
  local packages=(golangci-lint=2.12.2 shellcheck=0.11.0 actionlint=1.7.12)
  from_conda "linters-$(checksum <<<"${packages[*]}")" "golangci-lint shellcheck actionlint" "${packages[@]}"
}

need_browser() {
  have chromium || have chromium-browser || have google-chrome || from_debian "the test of the report page" chromium
}

need_oldest_go() {
  local version
  version=$(sed -n 's/^go \([0-9]*\.[0-9]*\).*/\1/p' "$hack/../go.mod")
  from_conda "go-$version" go "go-nocgo=$version"
  unset GOROOT
  export GOTOOLCHAIN=local
  [[ $(go env GOVERSION) == "go$version"* ]] || die "this check needs Go $version first on PATH, or micromamba to install it"
}
