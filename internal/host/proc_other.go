//go:build !unix || aix || solaris

package host

import (
	"errors"
	"os"
	"os/exec"
)

var errUnsupported = errors.New("starting a cluster needs Linux or macOS: use WSL 2, or set ALLPODS_KUBECONFIG to a running cluster")

func joinGroup(*exec.Cmd, int) error { return errUnsupported }

func tryLock(*os.File) error { return errUnsupported }
