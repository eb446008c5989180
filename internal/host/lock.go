package host

import (
	"errors"
	"fmt"
	"os"
	"sync"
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

// TryMutex is TryLock on a file that exists only while it is held. Its release may be called again.
func TryMutex(path string) (release func(), err error) {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return nil, err
	}
	// The last holder may remove the file before it is opened here, or after.
	file, err := TryLock(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, ErrLocked
	}
	if err != nil {
		return nil, err
	}
	locked, _ := file.Stat()
	if current, _ := os.Stat(path); !os.SameFile(locked, current) {
		return nil, errors.Join(ErrLocked, file.Close())
	}
	return sync.OnceFunc(func() {
		_ = os.Remove(path) // a file that stays is only untidy
		_ = file.Close()
	}), nil
}
