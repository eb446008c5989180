package conn

// This file has every credential masked (text.Conceal) that a connection is given, obtains, or reads from a Secret.

import (
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/internal/text"
)

// ConcealCredentials has the credentials that are written in a kubeconfig masked wherever they turn up.
func ConcealCredentials(config *api.Config) {
	for _, cluster := range config.Clusters {
		ConcealLogin(cluster.Server)
		ConcealLogin(cluster.ProxyURL)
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

// ConcealLogin covers the user and password in an address. It does not parse it: people leave out its scheme and
// do not escape its password, and an error quotes just those that cannot be parsed.
func ConcealLogin(address string) {
	at := strings.LastIndex(address, "@")
	if at < 0 {
		return
	}
	login := address[:at]
	if _, afterScheme, found := strings.Cut(login, "://"); found {
		login = afterScheme
	}
	_, password, _ := strings.Cut(login, ":")
	for _, secret := range []string{login, password} {
		unescaped, _ := url.PathUnescape(secret) // empty if it was never escaped
		inShellQuotes := strings.ReplaceAll(secret, "'", `'"'"'`)
		text.Conceal(secret, unescaped, inShellQuotes)
	}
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

var secretsPath = regexp.MustCompile(`/api/v1/(?:namespaces/[^/]+/)?secrets(?:/[^/]+)?$`)

// concealSecrets has the data of each Secret that the server returns masked from then on. The answer to a write is the
// stored object, so this covers all that a suite reads or writes through the connection's clients, watches aside.
func concealSecrets(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil || !secretsPath.MatchString(r.URL.Path) || r.URL.Query().Has("watch") {
			return response, err
		}
		body, err := bufferBody(response)
		if err != nil {
			return nil, err
		}
		switch object, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil); object := object.(type) {
		case *corev1.Secret:
			text.ConcealObject(object)
		case *corev1.SecretList:
			for i := range object.Items {
				text.ConcealObject(&object.Items[i])
			}
		}
		return response, nil
	})
}
