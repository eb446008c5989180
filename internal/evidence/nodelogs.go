package evidence

import (
	"cmp"
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/allpods/allpods/internal/text"
)

// LogCollector is a cluster that can save the logs of its nodes below a folder, as kube.LogCollector describes.
type LogCollector interface {
	CollectLogs(ctx context.Context, dir string) error
}

// CollectNodeLogs saves the logs of a running cluster's nodes, as far as they have come when ctx ends.
func (f *Folder) CollectNodeLogs(ctx context.Context, collector LogCollector) {
	dir, err := os.MkdirTemp("", "allpods-node-logs-")
	if err != nil {
		f.note("Node logs are left out: %v", err)
		return
	}
	defer func() { _ = os.RemoveAll(dir) }() // a temporary copy
	done := make(chan error, 1)
	go func() { done <- collector.CollectLogs(ctx, dir) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		f.note("Node logs may be incomplete: %v", err)
	}
	f.CopyNodeLogs(dir)
}

// ContainerName names a container whose log is in a folder.
type ContainerName struct{ namespace, pod, container string }

// SavedLogs returns the containers whose logs are in the folder.
func (f *Folder) SavedLogs() []ContainerName { return f.logs }

// OmitLogs keeps out of the node logs those of containers that another folder has.
func (f *Folder) OmitLogs(containers []ContainerName) { f.logs = append(f.logs, containers...) }

// A kubelet keeps a container's log in pods/<namespace>_<pod>_<uid>/<container>/, and links to it from containers/.
var (
	podsLog       = regexp.MustCompile(`(?:^|/)pods/([^_/]+)_([^_/]+)_[^/]+/([^/]+)/\d+\.log$`)
	containersLog = regexp.MustCompile(`(?:^|/)containers/([^_/]+)_([^_/]+)_([^/]+)-[\da-f]+\.log$`)
)

// withoutDoubles drops the log of a container that is saved already, or that is among paths under its other name.
func (f *Folder) withoutDoubles(paths []string) []string {
	var inPods []ContainerName
	paths = slices.DeleteFunc(paths, func(path string) bool {
		parts := podsLog.FindStringSubmatch(path)
		if parts == nil {
			return false
		}
		name := ContainerName{parts[1], parts[2], parts[3]}
		inPods = append(inPods, name)
		return slices.Contains(f.logs, name)
	})
	saved := slices.Concat(f.logs, inPods)
	return slices.DeleteFunc(paths, func(path string) bool {
		parts := containersLog.FindStringSubmatch(path)
		return parts != nil && slices.Contains(saved, ContainerName{parts[2], parts[1], parts[3]})
	})
}

// CopyNodeLogs saves the end of each .log and .txt file below dir, the shallowest first.
// Other files, such as a container's inspect.json, may hold environment values.
func (f *Folder) CopyNodeLogs(dir string) {
	logs := os.DirFS(dir)
	var paths []string
	// The callback never returns an error: what cannot be read is noted and passed over.
	_ = fs.WalkDir(logs, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			f.note("Node logs may be incomplete: %v", err)
		} else if extension := filepath.Ext(path); entry.Type().IsRegular() && (extension == ".log" || extension == ".txt") {
			paths = append(paths, path)
		}
		return nil
	})
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	paths = f.withoutDoubles(paths)
	for _, path := range atMost(f, paths, maxNodeLogFiles, "node logs are saved") {
		file, err := logs.Open(path)
		if err != nil {
			f.note("Node logs may be incomplete: %v", err)
			continue
		}
		tail, _ := readTail(file, maxNodeLogBytes, math.MaxInt) // the text tells of an error
		_ = file.Close()
		stem := "node-" + text.Slug(strings.TrimSuffix(path, filepath.Ext(path)), len(path))
		name := f.write(stem, ".log", []byte(tail))
		f.page.Logs = append(f.page.Logs, logTail{Title: text.Line(path), File: name, Text: lastLines(tail)})
	}
}
