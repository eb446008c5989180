package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	kjson "sigs.k8s.io/json"
)

const blank = " \t\n"

// isJSON reports whether text is a series of JSON values that starts with an object or an array.
func isJSON(text []byte) bool {
	text = bytes.TrimLeft(text, blank)
	if len(text) == 0 || text[0] != '{' && text[0] != '[' {
		return false
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// parseJSON adds each value of text, which starts on the given line, as a document.
func (p *parser) parseJSON(text []byte, line int) error {
	advance := func(n int) {
		line += bytes.Count(text[:n], []byte("\n"))
		text = text[n:]
	}
	for {
		advance(len(text) - len(bytes.TrimLeft(text, blank)))
		if len(text) == 0 {
			return nil
		}
		at := p.next(line)
		var raw json.RawMessage
		if err := json.NewDecoder(bytes.NewReader(text)).Decode(&raw); err != nil {
			offset := len(text)
			if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
				offset = min(offset, int(syntax.Offset))
			}
			advance(max(offset-1, 0))
			return fmt.Errorf("%s: invalid JSON: %w", at.onLine(line), err)
		}
		value, err := decodeJSON(raw)
		if err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
		if err := p.add(value, at); err != nil {
			return err
		}
		advance(len(raw))
	}
}

// decodeJSON keeps integers as int64, as unstructured objects have them.
func decodeJSON(data []byte) (any, error) {
	var value any
	duplicates, err := kjson.UnmarshalStrict(data, &value, kjson.DisallowDuplicateFields)
	if err := errors.Join(err, errors.Join(duplicates...)); err != nil {
		return nil, err
	}
	if depth(value) > maxDepth {
		return nil, errTooDeep
	}
	return value, nil
}

func depth(value any) int {
	deepest := 0
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	case []any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	}
	return deepest + 1
}
