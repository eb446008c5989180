package manifest

import (
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// ReadKubeconfig reads that file alone, and makes the paths in it absolute.
func ReadKubeconfig(path string) (*api.Config, error) {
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

// ParseKubeconfig reads the text of a kubeconfig.
func ParseKubeconfig(data []byte) (*api.Config, error) { return clientcmd.Load(data) }
