package conn

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// kubeconfigFile is a private kubeconfig, written when it is first asked for.
type kubeconfigFile struct {
	mu   sync.Mutex
	path string
}

// Kubeconfig returns the path of a private kubeconfig file that lasts until Close.
func (c *Conn) Kubeconfig() (string, error) {
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	if c.life.Err() != nil {
		return "", ErrClosed
	}
	if c.file.path != "" {
		return c.file.path, nil
	}
	dir, err := os.MkdirTemp("", "allpods-kubeconfig-")
	if err != nil {
		return "", fmt.Errorf("writing a kubeconfig: %w", err)
	}
	path := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(kubeconfigOf(c.config), path); err != nil {
		return "", errors.Join(fmt.Errorf("writing a kubeconfig: %w", err), os.RemoveAll(dir))
	}
	c.file.path = path
	return path, nil
}

func (f *kubeconfigFile) remove() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.path == "" {
		return nil
	}
	return os.RemoveAll(filepath.Dir(f.path))
}

func kubeconfigOf(cfg *rest.Config) api.Config {
	const name = "allpods"
	return api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters: map[string]*api.Cluster{name: {
			Server:                   cfg.Host,
			TLSServerName:            cfg.ServerName,
			InsecureSkipTLSVerify:    cfg.Insecure,
			CertificateAuthority:     fileUnless(cfg.CAData, cfg.CAFile),
			CertificateAuthorityData: cfg.CAData,
		}},
		AuthInfos: map[string]*api.AuthInfo{name: {
			ClientCertificate:     fileUnless(cfg.CertData, cfg.CertFile),
			ClientCertificateData: cfg.CertData,
			ClientKey:             fileUnless(cfg.KeyData, cfg.KeyFile),
			ClientKeyData:         cfg.KeyData,
			Token:                 cfg.BearerToken,
			TokenFile:             fileUnless(nil, cfg.BearerTokenFile),
			Username:              cfg.Username,
			Password:              cfg.Password,
			Impersonate:           cfg.Impersonate.UserName,
			ImpersonateUID:        cfg.Impersonate.UID,
			ImpersonateGroups:     cfg.Impersonate.Groups,
			ImpersonateUserExtra:  cfg.Impersonate.Extra,
			AuthProvider:          cfg.AuthProvider,
			Exec:                  cfg.ExecProvider,
		}},
	}
}

// fileUnless makes path absolute. A kubeconfig may not give both data and a file, and data wins.
func fileUnless(data []byte, path string) string {
	if len(data) > 0 || path == "" {
		return ""
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
