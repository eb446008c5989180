# shellcheck shell=bash
# Runs kind where there is no container engine or no image registry: Debian's Podman in private namespaces
# with no route out, and a node image that is built here.

# shellcheck source=hack/lib/programs.sh
source "$(dirname "${BASH_SOURCE[0]}")/programs.sh"
sandbox=$cache/sandbox
sandbox_packages=(podman netavark aardvark-dns runc iptables iproute2 mmdebstrap)

sandbox_was_used() { [[ -d $sandbox ]]; }

prepare_sandbox() {
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    die "the sandbox runs on x86-64 Linux only: start Docker or Podman, with access to the registry of kindest/node"
  if ((EUID != 0)); then
    local missing
    missing=$(missing_packages "${sandbox_packages[@]}")
    die "the sandbox needs root to make its namespaces${missing:+ and to install ${missing% }}:" \
      "run this as root, or start Docker or Podman with access to the registry of kindest/node"
  fi
  mkdir -p "$sandbox"
  exec {sandbox_lock}>"$sandbox/lock"
  flock --nonblock "$sandbox_lock" || { say "waiting for another run to leave the sandbox" && flock "$sandbox_lock"; }

  from_debian "the sandbox" "${sandbox_packages[@]}"
  mkdir -p /lib/modules # kind mounts it into each node
  export KIND_EXPERIMENTAL_PROVIDER=podman ALLPODS_NODE_IMAGE=localhost/allpods-node:v$kubernetes_version
  need_kubernetes
  need_node_image
  # Nothing can be downloaded from inside.
  go mod download -C "$hack/.."
}

need_node_image() {
  local sources
  mapfile -t sources < <(find "$hack/sandbox/node" -type f | LC_ALL=C sort)
  images=$sandbox/images-$kubernetes_version-$(
    checksum "${sources[@]}" "$hack"/sandbox/{build-node-image,coredns.sh} "$hack/tools/etcd/go.mod"
  )
  [[ ! -d $images ]] || return 0

  need_etcd
  from_conda coredns coredns coredns=1.8
  say "building the node image $ALLPODS_NODE_IMAGE into $images, which takes a few minutes"
  rm -rf "$sandbox"/{images-*,build}
  mkdir -p "$sandbox"/build/{storage,no-images}
  mmdebstrap --quiet --variant=minbase --skip=output/dev \
    --include=systemd,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iptables,conntrack,iproute2,busybox-static,catatonit,procps,kmod \
    bookworm "$sandbox/build/root"
  enter "$sandbox/build/storage" "$sandbox/build/no-images" \
    "$hack/sandbox/build-node-image" "$sandbox/build/root" "$kubernetes_version" "$ALLPODS_NODE_IMAGE"
  mv "$sandbox/build/storage" "$images"
  rm -rf "$sandbox/build"
}

# enter STORAGE IMAGES COMMAND... runs the command in new namespaces, where every process ends with it, or with this
# script. They have a session of their own, so that a signal reaches them once, whoever it was sent to.
enter() {
  setsid setpriv --pdeathsig KILL env --default-signal=INT,QUIT \
    unshare --net --mount --pid --cgroup --fork --kill-child --mount-proc "$hack/sandbox/init" "$@" <&0 {sandbox_lock}>&- &
  local pid=$! status
  trap 'kill -INT -- -$pid 2>/dev/null || true' INT
  trap 'kill -TERM -- -$pid 2>/dev/null || true' TERM HUP
  # A signal ends a wait early.
  while status=0 && { wait "$pid" || status=$?; } && kill -0 "$pid" 2>/dev/null; do :; done
  trap - INT TERM HUP
  return "$status"
}

# in_sandbox COMMAND... runs the command with empty container storage and the node image.
in_sandbox() {
  rm -rf "$sandbox/storage"
  mkdir "$sandbox/storage"
  trap 'rm -rf "$sandbox/storage"' EXIT
  enter "$sandbox/storage" "$images" "$@"
}
