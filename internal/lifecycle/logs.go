package lifecycle

// This file masks the credentials in what a cluster's programs print, before it is saved or quoted.

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/allpods/allpods/internal/text"
)

// notText matches compressed logs and systemd's binary journals, in which nothing could be masked.
var notText = regexp.MustCompile(`\.(?:gz|xz|zst|journal~?)$`)

// CopyLogs copies the text files below from to the same places below to, with credentials masked.
// It copies all that it can, even if it returns an error.
func CopyLogs(to, from string) error {
	var failures []error
	walkErr := fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !notText.MatchString(path) {
			err = copyMasked(filepath.Join(to, path), filepath.Join(from, path))
		}
		failures = append(failures, err)
		return nil
	})
	return errors.Join(append(failures, walkErr)...)
}

func copyMasked(to, from string) error {
	content, readErr := os.ReadFile(from)
	if err := errors.Join(readErr, os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(to, []byte(text.Mask(string(content))), 0o644)
}

// stackTrace matches a Go stack, and in its group the message above it, as kubeadm prints one for each layer of an error.
var stackTrace = regexp.MustCompile(`(?m)^(.*\n)(?:\S+\n\s+\S+\.(?:go|s):\d+.*\n)+`)

// errorItem matches one of the errors that kubeadm lists.
var errorItem = regexp.MustCompile(`(?m)^\s*\[ERROR .*\n`)

// Tail returns the last lines of a program's output, set off as a quotation for an error message. Where the output
// has stacks, it is their messages instead. It masks before it cuts, since half a credential is not recognised.
func Tail(output []byte) string {
	const maxLines, maxLineLength = 20, 400
	all := strings.TrimSpace(text.Block(string(output)))
	lines := slices.Collect(strings.Lines(all))
	if stacks := stackTrace.FindAllStringSubmatch(all+"\n", -1); stacks != nil {
		lines = errorItem.FindAllString(all, -1)
		for _, stack := range stacks {
			lines = append(lines, stack[1])
		}
	}
	var tail strings.Builder
	for _, line := range lines[max(0, len(lines)-maxLines):] {
		tail.WriteString("\n  | " + text.Clip(strings.TrimSpace(line), maxLineLength))
	}
	return tail.String()
}
