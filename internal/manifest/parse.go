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
	at      Position
	aliases aliasBudget
	objects []Object
}

// Parse returns the objects in the contents of a file, whose name is used in errors.
func Parse(name string, data []byte) ([]Object, error) {
	data, err := asText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := parser{at: Position{File: name, Document: 1}, aliases: maxAliasBytes}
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
			return withoutContent(err)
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
		return fmt.Errorf("invalid YAML: %s%s", syntaxPrefix.ReplaceAllString(withoutContent(err).Error(), ""), Hint(strings.Join(near, "\n")))
	}
	if len(root.Content) == 0 {
		return nil
	}
	if alias := p.aliases.spend(&root, false); alias != nil {
		p.at.Line = before + alias.Line
		return errAliases
	}
	culprit, err := checkKeys(root.Content[0])
	p.at.Line = before + culprit.Line
	return err
}

var errAliases = fmt.Errorf("aliases expand to more than %d MiB", maxAliasBytes>>20)

// aliasBudget is the number of bytes that aliases may still add.
type aliasBudget int

// spend follows the aliases below node, and returns the one at which the budget ran out, or nil.
func (b *aliasBudget) spend(node *yaml.Node, aliased bool) *yaml.Node {
	const nodeBytes = 16
	if aliased {
		*b -= aliasBudget(nodeBytes + len(node.Value))
	}
	if *b < 0 || node.Alias != nil && b.spend(node.Alias, true) != nil {
		return node
	}
	for _, child := range node.Content {
		if alias := b.spend(child, aliased); alias != nil {
			return alias
		}
	}
	return nil
}

// checkKeys returns the first key with a fault, or else the node given.
func checkKeys(node *yaml.Node) (*yaml.Node, error) {
	values := map[string]*yaml.Node{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if child.Kind == yaml.MappingNode || child.Kind == yaml.SequenceNode {
				return child, errors.New("a key must be text (a template must be rendered first)")
			}
			// Charts often repeat a label, which loses nothing.
			earlier, value := values[child.Value], node.Content[i+1]
			if earlier != nil && child.Tag != "!!merge" && !sameScalar(earlier, value) {
				return child, fmt.Errorf("the key %q is given twice: remove one, or put --- between two objects", child.Value)
			}
			values[child.Value] = value
		} else if culprit, err := checkKeys(child); err != nil {
			return culprit, err
		}
	}
	return node, nil
}

func sameScalar(a, b *yaml.Node) bool {
	return a.Kind == yaml.ScalarNode && b.Kind == yaml.ScalarNode && a.Tag == b.Tag && a.Value == b.Value
}

func depth(value any) int {
	deepest := 0
	for _, child := range children(value) {
		deepest = max(deepest, depth(child))
	}
	return deepest + 1
}
