package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/text"
)

// Failure describes the attempt of a spec that failed.
type Failure struct {
	Spec, State, Message, Location string
	Attempt, Process               int
	// Began is when the attempt did. It is zero if that is not known.
	Began time.Time
	Steps []Step
}

// Step is a call of By.
type Step struct {
	At   time.Time
	Text string
}

// Folder holds the evidence of one attempt in one cluster. Fill it from one goroutine, then call Finish.
type Folder struct {
	dir string
	// id starts each file name: Jenkins keeps only one file of a name for each test.
	id    string
	files []string
	bytes int
	err   error
	page  page
	// logs are the containers whose logs are saved.
	logs []ContainerName

	notesMu sync.Mutex
	notes   []string
}

// NewFolder makes a folder under ARTIFACTS that no other attempt, process or run has.
func NewFolder(suite string, failure Failure, cluster string) *Folder {
	cluster = cmp.Or(cluster, "default")
	f := &Folder{page: page{Failure: failure, Cluster: cluster, Taken: time.Now()}}
	parent := filepath.Join(host.ArtifactsDir(), suite)
	name := fmt.Sprintf("%s-p%d-a%d-%s", text.FileName(text.Mask(failure.Spec), 56), failure.Process, failure.Attempt, text.FileName(cluster, 24))
	if f.err = os.MkdirAll(parent, 0o755); f.err != nil {
		return f
	}
	dir := filepath.Join(parent, name)
	for n := 2; ; n++ {
		if f.err = os.Mkdir(dir, 0o755); !errors.Is(f.err, fs.ErrExist) {
			break
		}
		dir = filepath.Join(parent, fmt.Sprint(name, "-", n))
	}
	if f.err == nil {
		f.dir, f.id = dir, text.Digest(suite+"/"+filepath.Base(dir))
	}
	return f
}

// Files returns the absolute paths of what was written, the report page first.
func (f *Folder) Files() []string { return f.files }

// Err returns the first error from the disk.
func (f *Folder) Err() error { return f.err }

// Finish writes the report page.
func (f *Folder) Finish() {
	f.page.Notes, f.page.Files = f.notes, f.files
	content, err := f.page.render()
	f.err = cmp.Or(f.err, err)
	if err == nil && f.store("report", ".html", content) != "" {
		last := len(f.files) - 1
		f.files = slices.Concat(f.files[last:], f.files[:last])
	}
}

// note tells the reader of the page what is missing or cut. It may be called from any goroutine.
func (f *Folder) note(format string, args ...any) {
	f.notesMu.Lock()
	defer f.notesMu.Unlock()
	if note := text.Clip(fmt.Sprintf(format, args...), maxMessage); !slices.Contains(f.notes, note) {
		f.notes = append(f.notes, note)
	}
}

// write saves a file if the folder has room, and returns its name, or "" if it did not.
func (f *Folder) write(stem, extension string, content []byte) string {
	if f.bytes+len(content) > maxFolderBytes {
		f.note("Some files are left out: the folder reached its limit of %d MiB.", maxFolderBytes>>20)
		return ""
	}
	return f.store(stem, extension, content)
}

func (f *Folder) store(stem, extension string, content []byte) string {
	if f.dir == "" {
		return ""
	}
	stem = f.id + "-" + text.FileName(stem, 80)
	path := filepath.Join(f.dir, stem+extension)
	for n := 2; slices.Contains(f.files, path); n++ {
		path = filepath.Join(f.dir, fmt.Sprint(stem, "-", n, extension))
	}
	if err := os.WriteFile(path, content, 0o644); err != nil {
		// Half a file would pass for a whole one, and holds room that the page may need.
		_ = os.Remove(path)
		f.err = cmp.Or(f.err, err)
		f.note("A file could not be written: %v", err)
		return ""
	}
	f.files, f.bytes = append(f.files, path), f.bytes+len(content)
	return filepath.Base(path)
}

// atMost returns at most limit items, and notes how many it left out.
func atMost[T any](f *Folder, items []T, limit int, what string) []T {
	if len(items) <= limit {
		return items
	}
	f.note("Only %d of %d %s.", limit, len(items), what)
	return items[:limit]
}
