package kind

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/allpods/allpods/internal/conn"
)

// settleTimeout bounds the wait for containers that the engine is still creating.
const settleTimeout = 30 * time.Second

//go:embed shim.sh
var shimScript []byte

// shim is the folder of a script that kind takes for the engine. kind offers no other way to label what it creates,
// and the label is the only proof of ownership that holds from a container's first moment.
type shim string

// installShim returns the shim and the environment that puts it to use.
func installShim(e engine, r *record) (shim, []string, error) {
	dir := filepath.Join(r.dir, "shim")
	script := filepath.Join(dir, e.name)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(script, shimScript, 0o700)); err != nil {
		return "", nil, err
	}
	// If it could not be run, kind would quietly find the real engine, and nothing would be labelled.
	if _, err := exec.LookPath(script); err != nil {
		return "", nil, fmt.Errorf("set XDG_CACHE_HOME to a folder that allows programs: %w", err)
	}
	return shim(dir), []string{
		"PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"ALLPODS_SHIM_PATH=" + os.Getenv("PATH"),
		"ALLPODS_SHIM_ENGINE=" + e.path,
		"ALLPODS_SHIM_LABEL=" + ownerLabel + "=" + r.id(),
	}, nil
}

// settle refuses further creations and waits for those under way. One that is cut short may
// finish after the removal, or leave what the engine cannot remove.
func (s shim) settle() {
	if os.WriteFile(filepath.Join(string(s), "closed"), nil, 0o600) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	// The removal follows, whether or not they have ended.
	_ = conn.RetryEvery(ctx, pollInterval, conn.AnyError, func(context.Context) error {
		if markers, _ := fs.Glob(os.DirFS(string(s)), "busy.*"); len(markers) > 0 {
			return fs.ErrExist
		}
		return nil
	})
}
