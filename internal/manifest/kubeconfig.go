package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
)

// ReadKubeconfig reads that file alone, and makes the paths in it absolute.
func ReadKubeconfig(path string) (*api.Config, error) {
	if isContent(path) {
		text.Conceal(path) // the caller quotes it
		return nil, errContent
	}
	data, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	config, err := ParseKubeconfig(data)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return config, clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(config), dir)
}

// ParseKubeconfig reads the text of a kubeconfig, and conceals its credentials. An error quotes none of it but names.
func ParseKubeconfig(data []byte) (*api.Config, error) {
	var root yaml.Node
	if budget := aliasBudget(maxAliasBytes); yaml.Unmarshal(data, &root) == nil && budget.spend(&root, false) != nil {
		return nil, errAliases
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil, fmt.Errorf("%w%s", withoutContent(err), Hint(string(data)))
	}
	conn.ConcealCredentials(config)
	for _, path := range clientcmd.GetConfigFileReferences(config) {
		if isContent(*path) { // as when client-key stands for client-key-data
			text.Conceal(*path)
		}
	}
	return config, nil
}

// ClientConfig returns the configuration of a kubeconfig's context, or of its current one if that is "",
// and a kubeconfig of that context alone.
func ClientConfig(config *api.Config, kubeContext string) (*rest.Config, *api.Config, error) {
	kubeContext = cmp.Or(kubeContext, config.CurrentContext)
	if kubeContext == "" {
		return nil, nil, errors.New("it has no current-context: set one, or pass kube.WithKubeContext")
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*config, kubeContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, nil, withoutContent(err)
	}
	return cfg, conn.PinContext(config, kubeContext), nil
}
