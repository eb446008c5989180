package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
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

// Mutex is Lock on a file that exists only while it is held. Its release may be called again.
func Mutex(ctx context.Context, path string) (release func(), err error) {
	for {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
		file, err := Lock(ctx, path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// The last holder may have removed the file after it was opened here.
		locked, _ := file.Stat()
		if current, _ := os.Stat(path); os.SameFile(locked, current) {
			return sync.OnceFunc(func() {
				_ = os.Remove(path) // a file that stays is only untidy
				_ = file.Close()
			}), nil
		}
		_ = file.Close()
	}
}
