// Package adoption_test uses allpods as a newcomer does: from another module, and by the snippets in the docs.
package adoption_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/allpods/allpods"
	checkout   = "../.."
)

// shell runs programs in a folder, with more environment variables.
type shell struct {
	dir string
	env []string
}

// run returns the standard output of a command that must succeed.
func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	// A Git hook's variables would aim our commands at the developer's repository.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = s.dir, &stderr
	command.Env = slices.Concat(env, []string{"PWD=" + absolute(t, s.dir)}, s.env)
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, out, &stderr)
	}
	return string(out)
}

// sameBuild adds the flags that make a child build match this program's, so that client-go comes from the build cache.
func sameBuild(command string, args ...string) []string {
	words := []string{command}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "-race" || setting.Key == "-gcflags" {
				words = append(words, setting.Key+"="+setting.Value)
			}
		}
	}
	return append(words, args...)
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
