package lifecycle

// This file passes what a cluster's programs print through the gate.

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

// Tail returns the last lines of a program's output, set off as a quotation for an error message.
// It masks before it cuts, since half a credential is not recognised.
func Tail(output []byte) string {
	const maxLines, maxLineLength = 20, 400
	lines := slices.Collect(strings.Lines(strings.TrimSpace(text.Block(string(output)))))
	var tail strings.Builder
	for _, line := range lines[max(0, len(lines)-maxLines):] {
		tail.WriteString("\n  | " + text.Clip(strings.TrimSuffix(line, "\n"), maxLineLength))
	}
	return tail.String()
}
