package host

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// folders lists the working directory and its parents up to the one with go.mod.
// Outside a module, that is the working directory alone.
func folders() []string {
	start, err := os.Getwd()
	if err != nil {
		return []string{"."}
	}
	var found []string
	for dir := start; ; dir = filepath.Dir(dir) {
		found = append(found, dir)
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return found
		}
		if dir == filepath.Dir(dir) {
			return found[:1]
		}
	}
}

// Root returns the module root, or the working directory outside a module.
func Root() string {
	all := folders()
	return all[len(all)-1]
}

// Find looks for a relative path from the working directory up to the module root.
func Find(path string) (string, error) {
	if filepath.IsAbs(path) {
		_, err := os.Stat(path)
		return path, err
	}
	all := folders()
	for _, dir := range all {
		candidate := filepath.Join(dir, path)
		if _, err := os.Stat(candidate); err == nil {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("%s: %w in %s; give its path from one of these folders", path, os.ErrNotExist, strings.Join(all, ", "))
}

// startRoot is taken before a test can change the working directory.
var startRoot = Root()

// ArtifactsDir returns the absolute path of ARTIFACTS. A relative one, like the default, is below the module root.
func ArtifactsDir() string {
	dir := cmp.Or(os.Getenv("ARTIFACTS"), "_artifacts")
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(startRoot, dir)
}
