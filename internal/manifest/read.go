// Package manifest reads manifests and kubeconfigs, applies manifests, and waits for the API that they add.
package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The limits of one file. docs/manifests.md states them.
const (
	maxFileBytes = 16 << 20
	maxDepth     = 200
	// maxAliasBytes bounds what aliases may add.
	maxAliasBytes = 4 << 20
)

var errKustomization = errors.New("a kustomization cannot be applied: save the output of `kubectl kustomize` and apply that")

// Read returns the objects in files and folders, in order. A folder stands for the .yaml, .yml and .json
// files in and below it that are not hidden, by name. Finding no object at all is an error.
func Read(paths ...string) ([]Object, error) {
	if len(paths) == 0 {
		return nil, errors.New("no manifest given: name a file or a folder")
	}
	var all []Object
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			data, err := readBounded(file)
			if err != nil {
				return nil, err
			}
			found, err := Parse(file, data)
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no objects in %s", strings.Join(paths, ", "))
	}
	return all, nil
}

func filesAt(path string) ([]string, error) {
	if isContent(path) {
		return nil, errContent
	}
	info, err := os.Stat(path)
	if err != nil {
		if strings.Contains(path, "://") {
			return nil, fmt.Errorf("%s is a URL: download it and name the file", path)
		}
		if dir, wdErr := os.Getwd(); wdErr == nil && !filepath.IsAbs(path) {
			return nil, fmt.Errorf("%w (relative to %s)", err, dir)
		}
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	var w walker
	if err := w.walk(path, info); err != nil {
		return nil, err
	}
	if len(w.files) == 0 {
		return nil, fmt.Errorf("no .yaml, .yml or .json file in %s", path)
	}
	return w.files, nil
}

// walker follows symbolic links, which filepath.WalkDir would pass over in silence.
type walker struct {
	files   []string
	visited []os.FileInfo
}

func (w *walker) walk(dir string, info os.FileInfo) error {
	if slices.ContainsFunc(w.visited, func(seen os.FileInfo) bool { return os.SameFile(seen, info) }) {
		return nil
	}
	w.visited = append(w.visited, info)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, path := strings.ToLower(entry.Name()), filepath.Join(dir, entry.Name())
		if strings.HasPrefix(name, ".") {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if err := w.walk(path, info); err != nil {
				return err
			}
		} else if name == "kustomization.yaml" || name == "kustomization.yml" {
			return fmt.Errorf("%s: %w", path, errKustomization)
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			w.files = append(w.files, path)
		}
	}
	return nil
}
