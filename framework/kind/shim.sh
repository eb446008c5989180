#!/bin/sh
# Stands in for the container engine while kind creates a cluster: see shim.go.
PATH=$ALLPODS_SHIM_PATH
case "$1 $2" in
"run "*)
  shift
  set -- run --label "$ALLPODS_SHIM_LABEL" "$@"
  ;;
"volume create") set -- "$@" --label "$ALLPODS_SHIM_LABEL" ;;
*) exec "$ALLPODS_SHIM_ENGINE" "$@" ;;
esac

# The marker comes before the check, so that a creation is either refused or waited for.
# If kind has ended, its pipes are closed, and that must not end this script early.
shim=${0%/*}
trap 'rm -f "$shim/busy.$$"' EXIT
trap : PIPE
: >"$shim/busy.$$"
[ ! -e "$shim/closed" ] && "$ALLPODS_SHIM_ENGINE" "$@"
