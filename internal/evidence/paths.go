package evidence

import (
	"os"
	"path/filepath"

	"github.com/allpods/allpods/internal/host"
)

// workspaceVariables name the checkout on GitHub Actions, GitLab, Azure Pipelines and Jenkins.
var workspaceVariables = []string{"GITHUB_WORKSPACE", "CI_PROJECT_DIR", "SYSTEM_DEFAULTWORKINGDIRECTORY", "WORKSPACE"}

// moduleRoot is taken before a spec can change the working directory.
var moduleRoot = host.Root()

// WorkspacePath spells an absolute path for a marker: relative to the CI workspace, or else to the module root.
// A path outside it stays absolute.
func WorkspacePath(path string) string {
	base := moduleRoot
	for _, name := range workspaceVariables {
		if dir := os.Getenv(name); filepath.IsAbs(dir) {
			base = dir
			break
		}
	}
	if relative, err := filepath.Rel(resolved(base), resolved(path)); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	if relative, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return filepath.ToSlash(path)
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
