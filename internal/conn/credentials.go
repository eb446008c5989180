package conn

// This file tells the gate (text.Conceal) of every credential that a connection is given or obtains.

import (
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/internal/text"
)

// ConcealCredentials has the credentials that are written in a kubeconfig masked wherever they turn up.
func ConcealCredentials(config *api.Config) {
	for _, cluster := range config.Clusters {
		concealUserinfo(cluster.Server)
		concealUserinfo(cluster.ProxyURL)
	}
	for _, user := range config.AuthInfos {
		text.Conceal(user.Token, user.Password, string(user.ClientKeyData))
		// As a Secret's data, so that a region or a profile's name stays readable.
		settings := map[string]any{}
		if user.AuthProvider != nil {
			for key, value := range user.AuthProvider.Config {
				settings[key] = value
			}
		}
		if user.Exec != nil {
			for _, variable := range user.Exec.Env {
				settings[variable.Name] = variable.Value
			}
			concealArguments(user.Exec.Args)
		}
		text.ConcealSecret(map[string]any{"stringData": settings})
	}
}

// secretFlag finds what a pod's command line would use to name a Secret or its key. A plugin's has the value itself.
var secretFlag = regexp.MustCompile(`-(?:secret|key|credentials?)[= ]([^\s/-]\S*)`)

func concealArguments(args []string) {
	text.ConcealObject(&corev1.Container{Args: args})
	for _, match := range secretFlag.FindAllStringSubmatch(strings.Join(args, " "), -1) {
		text.Conceal(match[1])
	}
}

// concealConfig also reads the files that hold the connection's own credentials.
func concealConfig(cfg *rest.Config) {
	ConcealCredentials(kubeconfigOf(cfg))
	for _, path := range []string{cfg.BearerTokenFile, cfg.KeyFile} {
		if data, err := os.ReadFile(path); err == nil {
			text.Conceal(strings.TrimSpace(string(data)))
		}
	}
}

// concealUserinfo does not parse the address, because an error quotes just those that cannot be parsed.
func concealUserinfo(address string) {
	at := strings.LastIndex(address, "@")
	if at < 0 {
		return
	}
	secret := address[:at]
	for _, separator := range []string{"://", ":"} {
		if _, after, found := strings.Cut(secret, separator); found {
			secret = after
		}
	}
	plain, _ := url.PathUnescape(secret) // "" if it is not escaped
	text.Conceal(secret, plain)
}

// concealAuthorization learns the tokens that a plugin or a rotated file supplies later.
func concealAuthorization(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if _, credential, found := strings.Cut(r.Header.Get("Authorization"), " "); found {
			text.Conceal(credential)
		}
		return next.RoundTrip(r)
	})
}
