package manifest

// This file turns text into objects. apimachinery splits the text and gives each value its meaning, as it does for
// kubectl. That decoder has no limit on aliases, and drops in silence a repeated key and whatever follows the first
// node of a document. So each YAML document is first looked at as a tree, where aliases are not yet expanded.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

// parser collects the objects of one file.
type parser struct {
	// at is the place that is being read, which an error names.
	at          Position
	aliasBudget int
	objects     []Object
}

// Parse returns the objects in the contents of a file, whose name is used in errors.
func Parse(name string, data []byte) ([]Object, error) {
	data, err := asText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := parser{at: Position{File: name, Document: 1}, aliasBudget: maxAliasBytes}
	// The reader loses a last line that fills its buffer and has no line end.
	reader := utilyaml.NewYAMLReader(bufio.NewReaderSize(bytes.NewReader(data), len(data)+1))
	for line := 1; ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return p.objects, nil
		}
		p.at.Line = line
		if err != nil {
			return nil, fmt.Errorf("%s: invalid YAML: only a comment may follow --- on its line, which must end in LF or CRLF", p.at)
		}
		if err := p.parse(part); err != nil {
			return nil, fmt.Errorf("%s: %w", p.at, err)
		}
		line += bytes.Count(part, []byte("\n")) + 1
	}
}

// parse reads the text between two separators: one YAML document, or a series of JSON objects.
func (p *parser) parse(part []byte) error {
	if !isJSON(part) {
		if err := p.inspect(part); err != nil {
			return err
		}
	}
	for decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(part), len(part)); ; p.at.Line = 0 {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(raw) == 0 || string(raw) == "null" {
			continue
		}
		var value any
		repeated, err := kjson.UnmarshalStrict(raw, &value, kjson.DisallowDuplicateFields)
		if err := errors.Join(append(repeated, err)...); err != nil {
			return err
		}
		if depth(value) > maxDepth {
			return fmt.Errorf("nested more than %d levels deep", maxDepth)
		}
		if err := p.add(value); err != nil {
			return err
		}
		p.at.Document++
	}
}

// isJSON reports whether text is a series of JSON objects, which a YAML parser may refuse.
func isJSON(text []byte) bool {
	for decoder := json.NewDecoder(bytes.NewReader(text)); utilyaml.IsJSONBuffer(text); {
		if err := decoder.Decode(&struct{}{}); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// inspect refuses a YAML document that is broken, would lose data, or expands too far.
// It moves p.at to the fault, or else to the document's first node.
func (p *parser) inspect(document []byte) error {
	before := p.at.Line - 1
	var root, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	err := decoder.Decode(&root)
	if err == nil {
		err = decoder.Decode(&second)
	}
	if err == nil {
		p.at.Line = before + second.Line
		return errors.New("a second document must start with --- on a line of its own, which must end in LF or CRLF")
	}
	if !errors.Is(err, io.EOF) {
		line := 1
		if match := syntaxPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
			line, _ = strconv.Atoi(match[1]) // digits, by the pattern
		}
		p.at.Line = before + line
		lines := strings.SplitN(string(document), "\n", line+2)
		near := lines[min(max(line-2, 0), len(lines)):min(line+1, len(lines))]
		return fmt.Errorf("invalid YAML: %s%s", syntaxPrefix.ReplaceAllString(err.Error(), ""), Hint(strings.Join(near, "\n")))
	}
	if len(root.Content) == 0 {
		return nil
	}
	culprit, err := p.check(root.Content[0], false)
	p.at.Line = before + culprit.Line
	return err
}

// check returns the first node with a fault, or else the one given. Aliases are followed, at a cost.
func (p *parser) check(node *yaml.Node, aliased bool) (*yaml.Node, error) {
	const nodeBytes = 16
	if aliased {
		p.aliasBudget -= nodeBytes + len(node.Value)
	}
	switch {
	case p.aliasBudget < 0:
		return node, fmt.Errorf("aliases expand to more than %d MiB", maxAliasBytes>>20)
	case node.Kind == yaml.AliasNode:
		_, err := p.check(node.Alias, true)
		return node, err
	case node.Kind == yaml.MappingNode && !aliased:
		if key, err := checkKeys(node); err != nil {
			return key, err
		}
	}
	for _, child := range node.Content {
		if culprit, err := p.check(child, aliased); err != nil {
			return culprit, err
		}
	}
	return node, nil
}

func checkKeys(mapping *yaml.Node) (*yaml.Node, error) {
	values := make(map[string]*yaml.Node, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if key.Kind == yaml.MappingNode || key.Kind == yaml.SequenceNode {
			return key, errors.New("a key must be text (a template must be rendered first)")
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
