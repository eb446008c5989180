package kind

import (
	"bytes"
	"cmp"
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

// readConfig is as strict as kind, but also reads UTF-16, and passes over empty documents.
func readConfig(path string) (*v1alpha4.Cluster, error) {
	data, err := manifest.ReadText(path)
	if err != nil {
		return nil, err
	}

	documents := yaml.NewDecoder(bytes.NewReader(data))
	documents.KnownFields(true)
	var config *v1alpha4.Cluster
	for number := 1; ; number++ {
		var next *v1alpha4.Cluster
		err := documents.Decode(&next)
		switch {
		case errors.Is(err, io.EOF) && config == nil:
			return nil, errors.New("the file is empty: " + configHeader)
		case errors.Is(err, io.EOF):
			return config, nil
		case next != nil && config != nil:
			return nil, fmt.Errorf("document %d: a second document, which kind would ignore: keep one cluster in a file", number)
		case next != nil && (next.Kind != configKind || next.APIVersion != configAPIVersion):
			return nil, errors.Join(fmt.Errorf("document %d: %s, not with %+q and %+q", number, configHeader, next.Kind, next.APIVersion), err)
		case err != nil:
			return nil, fmt.Errorf("document %d: %w%s", number, err, manifest.Hint(string(data)))
		}
		config = cmp.Or(config, next)
	}
}
