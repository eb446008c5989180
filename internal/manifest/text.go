package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns the text of a file that was saved as UTF-8, or as UTF-16 with a byte order mark.
// The caller names the file in an error.
func ReadText(path string) ([]byte, error) {
	data, err := readBounded(path)
	if err != nil {
		return nil, err
	}
	return asText(data)
}

var errContent = errors.New("a path is needed, and this is the content of a file: save it, and name the file")

// isContent reports whether what stands for a path is YAML, JSON, PEM or base64, which an error must not quote.
func isContent(path string) bool {
	const longestName = 255
	return strings.Contains(path, "\n") || strings.Contains(path, `":`) || len(filepath.Base(path)) > longestName
}

// readBounded reads no more of a file than it takes to see that it is too large.
func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	return data, errors.Join(err, file.Close())
}

func asText(data []byte) ([]byte, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB: split it into several files", maxFileBytes>>20)
	}
	// The second validator is for UTF-8 with a mark, which BOMOverride passes on unchecked.
	data, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(encoding.UTF8Validator), encoding.UTF8Validator), data)
	if err != nil {
		return nil, fmt.Errorf("line %d: not valid UTF-8: save the file as UTF-8", bytes.Count(data, []byte("\n"))+1)
	}
	return data, nil
}

// Hint names what is hard to see in lines that a YAML parser refused. It returns " (the cure)", or "".
func Hint(lines string) string {
	lines = "\n" + lines
	switch {
	case strings.Contains(lines, "\x00"):
		return " (save the file as UTF-8)"
	case strings.Contains(lines, "{{"):
		return " (a template must be rendered first)"
	case strings.Contains(lines, "\n```"):
		return " (remove the Markdown fence)"
	case strings.Contains(lines, "\u00a0"):
		return " (replace the no-break spaces with plain ones)"
	case strings.Contains(strings.ReplaceAll(lines, " ", ""), "\n\t"):
		return " (indent with spaces, not tabs)"
	}
	return ""
}
