package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"
)

func (p *parser) parseStream(text []byte) error {
	for _, c := range split(text) {
		var err error
		if isJSON(c.text) {
			// The YAML parser refuses some JSON: a series of values, and surrogate pairs.
			err = p.parseJSON(c.text, c.line)
		} else {
			err = p.parseYAML(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseYAML reads the text twice: as a tree, which has lines and unexpanded aliases,
// and then with kubectl's converter, so that each value means what it means there.
func (p *parser) parseYAML(c chunk) error {
	at := p.next(c.line)
	// Else a block scalar on the last line would depend on the editor.
	if !bytes.HasSuffix(c.text, []byte("\n")) {
		c.text = append(c.text, '\n')
	}
	root, err := parseTree(c.text)
	if err != nil {
		line, problem := locate(c.text, err)
		return fmt.Errorf("%s: invalid YAML: %s", at.onLine(c.line+line-1), problem)
	}
	if node, err := p.check(root, 0, false); err != nil {
		return fmt.Errorf("%s: %w", at.onLine(c.line+node.Line-1), err)
	}
	data, err := kyaml.YAMLToJSON(c.text)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	value, err := decodeJSON(data)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	return p.add(value, at)
}

func parseTree(text []byte) (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// The parser stops where the first node ends, and would drop the rest without a word.
	switch err := decoder.Decode(new(yaml.Node)); {
	case errors.Is(err, io.EOF):
		return &root, nil
	case err == nil:
		return nil, errors.New("a second document must start with --- on a line of its own")
	default:
		return nil, err
	}
}

var errorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// locate returns the line and the text of a syntax error. The parser names where the enclosing block starts,
// or nothing, so this looks from there for the first line that is enough to cause the same error.
func locate(text []byte, err error) (line int, problem string) {
	problem = errorPrefix.ReplaceAllString(err.Error(), "")
	low := 1
	if match := errorPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		low, _ = strconv.Atoi(match[1]) // digits, by the pattern
	}
	var ends []int
	for i, c := range text {
		if c == '\n' {
			ends = append(ends, i+1)
		}
	}
	high := len(ends)
	for low = min(low, high); low < high; {
		middle := (low + high) / 2
		if _, partErr := parseTree(text[:ends[middle-1]]); partErr != nil && partErr.Error() == err.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	// A mistake may show only on the line after it.
	start := 0
	if low > 2 {
		start = ends[low-3]
	}
	return low, problem + Hint(string(text[start:ends[low-1]]))
}

const noBreakSpace = "\u00a0"

// Hint names what is hard to see in lines that a YAML parser refused. It returns " (the cure)", or "".
func Hint(lines string) string {
	lines = "\n" + lines
	switch {
	case strings.Contains(lines, "{{"):
		return " (a template must be rendered first)"
	case strings.Contains(lines, "\n```"):
		return " (remove the Markdown fence)"
	case strings.Contains(lines, noBreakSpace):
		return " (replace the no-break spaces with plain ones)"
	case strings.Contains(strings.ReplaceAll(lines, " ", ""), "\n\t"):
		return " (indent with spaces, not tabs)"
	}
	return ""
}

// check returns the first node that breaks a limit or would lose data. Aliases are followed, at a cost.
func (p *parser) check(node *yaml.Node, depth int, aliased bool) (*yaml.Node, error) {
	if depth > maxDepth {
		return node, errTooDeep
	}
	if aliased {
		const nodeBytes = 16
		if p.aliasBudget -= nodeBytes + len(node.Value); p.aliasBudget < 0 {
			return node, fmt.Errorf("aliases expand to more than %d MiB", maxAliasBytes>>20)
		}
	}
	if node.Kind == yaml.AliasNode {
		_, err := p.check(node.Alias, depth, true)
		return node, err
	}
	if node.Kind == yaml.MappingNode && !aliased {
		if key, err := checkKeys(node); err != nil {
			return key, err
		}
	}
	for _, child := range node.Content {
		if culprit, err := p.check(child, depth+1, aliased); err != nil {
			return culprit, err
		}
	}
	return nil, nil
}

func checkKeys(mapping *yaml.Node) (*yaml.Node, error) {
	values := make(map[string]*yaml.Node, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if key.Kind == yaml.MappingNode || key.Kind == yaml.SequenceNode {
			return key, errors.New("a key must be text (a template must be rendered first)")
		}
		if key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace) {
			return key, errors.New("indented with no-break spaces: replace them with plain ones")
		}
		// Charts often repeat a label, which loses nothing.
		if earlier, ok := values[key.Value]; ok && key.Tag != "!!merge" && !sameScalar(earlier, value) {
			return key, fmt.Errorf("the key %q is given twice: remove one, or put --- between two objects", key.Value)
		}
		values[key.Value] = value
	}
	return nil, nil
}

func sameScalar(a, b *yaml.Node) bool {
	return a.Kind == yaml.ScalarNode && b.Kind == yaml.ScalarNode && a.Tag == b.Tag && a.Value == b.Value
}
