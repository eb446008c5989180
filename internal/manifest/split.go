package manifest

import "bytes"

// chunk is the text of one YAML document, without its markers and what precedes its content.
type chunk struct {
	text []byte
	line int
}

// split cuts a YAML stream into its documents that have content. YAML forbids a marker at the start of a
// line even inside a scalar, so no parsing is needed. apimachinery's reader would lose the line numbers,
// and refuses content after a marker.
func split(stream []byte) []chunk {
	var chunks []chunk
	open, number := false, 0
	for line := range bytes.Lines(stream) {
		number++
		if isMarker(line) {
			open, line = false, bytes.TrimLeft(line[3:], " \t")
		}
		if !open {
			content := bytes.TrimLeft(line, blank)
			if len(content) == 0 || content[0] == '#' || bytes.HasPrefix(line, []byte("%YAML")) {
				continue
			}
			chunks, open = append(chunks, chunk{line: number}), true
		}
		last := &chunks[len(chunks)-1]
		last.text = append(last.text, line...)
	}
	return chunks
}

func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	// kubectl takes "---#" for a marker too.
	return len(line) == 3 || bytes.ContainsAny(line[3:4], blank+"#")
}
