// Package manifest reads Kubernetes manifests, and other YAML or JSON text, as people save them.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

// ReadText returns the text of a file, as [Decode] gives it.
func ReadText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

// Decode returns YAML or JSON text as UTF-8 with LF line ends and no byte order mark.
// It reads UTF-8, and UTF-16 and UTF-32 in either byte order, with or without a mark.
// Lines keep their numbers. Anything else is an error that names the line, but not the file.
func Decode(data []byte) ([]byte, error) {
	wide, unit := wideEncoding(data)
	if wide != nil {
		if len(data)%unit != 0 {
			return nil, fmt.Errorf("the UTF-%d text ends in the middle of a character: save the file again, as UTF-8", unit*8)
		}
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("decoding UTF-%d: %w", unit*8, err)
		}
	}
	// The first is what a second conversion to CRLF leaves.
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
		data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
	}
	// Joining files leaves a mark at the start of each, and DOS's copy a Ctrl-Z at the end.
	data = bytes.TrimLeft(data, byteOrderMark)
	data = bytes.ReplaceAll(data, []byte("\n"+byteOrderMark), []byte("\n"))
	data = bytes.TrimSuffix(data, []byte("\x1a"))

	number := 0
	for line := range bytes.Lines(data) {
		number++
		if err := checkText(line, wide != nil); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	return data, nil
}

// wideEncoding applies YAML's rule: a text starts with a mark or with an ASCII character.
func wideEncoding(data []byte) (enc encoding.Encoding, unit int) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	zerosAfterFirst := func(n int) bool { return len(data) > n && bytes.Count(data[1:n+1], []byte{0}) == n }
	switch {
	case starts("\x00\x00\xfe\xff"), starts("\x00\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case starts("\xff\xfe\x00\x00"), zerosAfterFirst(3):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case starts("\xfe\xff"), starts("\x00"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	case starts("\xff\xfe"), zerosAfterFirst(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	}
	return nil, 1
}

func checkText(line []byte, converted bool) error {
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return errors.New("a NUL byte: this is not a text file, or it mixes encodings; save it as UTF-8")
	case !utf8.Valid(line):
		// Legacy code pages cannot be told apart, and a wrong guess would change the data.
		return errors.New("not valid UTF-8: save the file as UTF-8")
	case converted && bytes.ContainsRune(line, utf8.RuneError):
		return errors.New("a damaged character: mend it and save the file as UTF-8")
	}
	return nil
}
