package kind

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/allpods/allpods/internal/manifest"
)

const (
	configKind       = "Cluster"
	configAPIVersion = "kind.x-k8s.io/v1alpha4"
	configHeader     = "a kind config starts with `kind: " + configKind + "` and `apiVersion: " + configAPIVersion + "`"
)

// readConfig is as strict as kind, but reads any encoding and passes over empty documents.
func readConfig(path string) (*v1alpha4.Cluster, error) {
	data, err := manifest.ReadText(path)
	if err != nil {
		return nil, err
	}

	// Only a Node has a line, and only a Decoder can refuse unknown fields, so two read in step.
	nodes, values := yaml.NewDecoder(bytes.NewReader(data)), yaml.NewDecoder(bytes.NewReader(data))
	values.KnownFields(true)
	var config *v1alpha4.Cluster
	for number := 1; ; number++ {
		var document yaml.Node
		err := nodes.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w%s", number, err, manifest.Hint("\n"+string(data)))
		}
		if config, err = decodeDocument(document.Content[0], values, config); err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
	if config == nil {
		return nil, errors.New("the file is empty: " + configHeader)
	}
	return config, nil
}

// decodeDocument returns the config of the next document, or the earlier one if that document is empty.
func decodeDocument(root *yaml.Node, values *yaml.Decoder, earlier *v1alpha4.Cluster) (*v1alpha4.Cluster, error) {
	var config *v1alpha4.Cluster
	err := values.Decode(&config)
	switch {
	case err == nil && config == nil:
		return earlier, nil
	case earlier != nil:
		return nil, fmt.Errorf("line %d: a second document, which kind would ignore: keep one cluster in a file", root.Line)
	case err != nil && (config == nil || config.Kind == ""):
		return nil, fmt.Errorf("line %d: %s: %w", root.Line, configHeader, err)
	case config.Kind != configKind || config.APIVersion != configAPIVersion:
		return nil, fmt.Errorf("line %d: %s, not with %+q and %+q", root.Line, configHeader, config.Kind, config.APIVersion)
	}
	return config, err
}
