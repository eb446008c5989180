package conn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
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
	if c.Closed() {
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
	if err := clientcmd.WriteToFile(*cmp.Or(c.settings.Source, kubeconfigOf(c.config)), path); err != nil {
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

// PinContext returns a copy of config whose current context is the named one, with all of its settings.
// It has no other context, and none of their clusters or users.
func PinContext(config *api.Config, name string) *api.Config {
	pinned := config.DeepCopy()
	pinned.CurrentContext = name
	chosen := cmp.Or(pinned.Contexts[name], &api.Context{})
	maps.DeleteFunc(pinned.Contexts, func(key string, _ *api.Context) bool { return key != name })
	maps.DeleteFunc(pinned.Clusters, func(key string, _ *api.Cluster) bool { return key != chosen.Cluster })
	maps.DeleteFunc(pinned.AuthInfos, func(key string, _ *api.AuthInfo) bool { return key != chosen.AuthInfo })
	return pinned
}

// kubeconfigOf keeps all of cfg that a file can hold, which a transport or a dialer of the user's is not.
func kubeconfigOf(cfg *rest.Config) *api.Config {
	const name = "allpods"
	server, proxy := addressesOf(cfg)
	extensions := map[string]runtime.Object{}
	if cfg.ExecProvider != nil && cfg.ExecProvider.Config != nil {
		extensions["client.authentication.k8s.io/exec"] = cfg.ExecProvider.Config
	}
	return &api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters: map[string]*api.Cluster{name: {
			Server:                   server,
			ProxyURL:                 proxy,
			DisableCompression:       cfg.DisableCompression,
			Extensions:               extensions,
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

// addressesOf gives the server a scheme, without which kubectl would leave out the credentials.
func addressesOf(cfg *rest.Config) (server, proxy string) {
	address, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return cfg.Host, ""
	}
	if cfg.Proxy != nil {
		if through, err := cfg.Proxy(&http.Request{URL: address, Header: http.Header{}}); err == nil && through != nil {
			proxy = through.String()
		}
	}
	return address.String(), proxy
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
