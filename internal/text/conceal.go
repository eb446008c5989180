package text

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"runtime"
	"sync"
)

// concealed is global because a value must be masked wherever it turns up, whichever cluster or spec it came from.
var concealed = registry{values: map[string]bool{}, files: map[string]*sharedFile{}}

// registry is the values that this process knows to be credentials.
type registry struct {
	mu     sync.RWMutex
	values map[string]bool
	set    valueSet
	// files are by folder.
	files map[string]*sharedFile
}

// sharedFile has a line of base64 for each value. Several processes append to it, a whole line at a time.
type sharedFile struct {
	*os.File
	read int64
}

// Conceal has values masked from now on, wherever they turn up. A value of under four bytes, or a commonplace one
// such as "true" or "admin", is masked only in base64: plain, it would take ordinary words out of every message.
func Conceal(values ...string) {
	concealed.mu.Lock()
	defer concealed.mu.Unlock()
	for _, value := range values {
		if concealed.add(value) {
			for _, file := range concealed.files {
				_ = file.write(value) // on a full disk, this process still masks it
			}
		}
	}
}

// Share makes this process and all others that call it for dir mask each other's values, past and future.
// They go through a file there, never through Ginkgo. The file stays open, and so serves after dir is removed.
func Share(dir string) error {
	concealed.mu.Lock()
	defer concealed.mu.Unlock()
	if concealed.files[dir] != nil {
		return nil
	}
	file, err := openPrivate(dir)
	for value := range concealed.values {
		if err == nil {
			err = file.write(value)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot tell the run's other processes what to mask: %w", err)
	}
	concealed.files[dir] = file
	return nil
}

func openPrivate(dir string) (*sharedFile, error) {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if info, err := os.Lstat(dir); err == nil && info.Mode().Perm() != 0o700 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("%s is open to other users", dir)
	}
	// Windows lets an open file be removed only if it was opened through a Root.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	file, err := root.OpenFile("masked", os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	return &sharedFile{File: file}, errors.Join(err, root.Close())
}

func (f *sharedFile) write(value string) error {
	_, err := f.WriteString(base64.StdEncoding.EncodeToString([]byte(value)) + "\n")
	return err
}

// add reports whether value is new.
func (r *registry) add(value string) bool {
	if value == "" || r.values[value] {
		return false
	}
	r.values[value] = true
	r.set.add(value)
	return true
}

func (r *registry) find(s string) []span {
	r.catchUp()
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.set.find(s)
}

// catchUp reads what other processes have shared since the last call.
func (r *registry) catchUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range r.files {
		added, _ := io.ReadAll(io.NewSectionReader(file, file.read, math.MaxInt64-file.read)) // the next call tries again
		added = added[:bytes.LastIndexByte(added, '\n')+1]
		file.read += int64(len(added))
		for line := range bytes.Lines(added) {
			if value, err := base64.StdEncoding.DecodeString(string(line)); err == nil {
				r.add(string(value))
			}
		}
	}
}
