package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// ErrLocked means that a living process, perhaps this one, holds the lock.
var ErrLocked = errors.New("locked by a live run")

// TryLock locks a file or folder until the result is closed or this process ends.
// Unlike a process ID, a lock cannot be mistaken after a restart or from another namespace.
func TryLock(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := tryLock(file); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return file, nil
}

// Lock is TryLock, but waits for the lock until ctx ends.
func Lock(ctx context.Context, path string) (*os.File, error) {
	for {
		file, err := TryLock(path)
		if !errors.Is(err, ErrLocked) {
			return file, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
