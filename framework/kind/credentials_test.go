package kind_test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
)

const configWithCredentials = `
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
containerdConfigPatches:
- |
  [plugins."io.containerd.grpc.v1.cri".registry.configs."registry.invalid".auth]
    password = "Zq9 registry"
    auth = 'Zq9encoded'
kubeadmConfigPatches:
- |
  kind: InitConfiguration
  certificateKey: Zq9certificate
  bootstrapTokens:
  - token: zq9own.0123456789zq9zq9
`

// filesBelow returns the names and the content of all files.
func (f fakeDocker) filesBelow(dir string) string {
	var all strings.Builder
	f.Expect(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.WriteString(entry.Name() + "\n" + string(content))
		return err
	})).To(Succeed())
	return all.String()
}

func TestNoCredentialLeavesTheProvider(t *testing.T) {
	for _, test := range []struct{ name, failing, scheme, login string }{
		{"the command of a node", "run --label", "http://", "me:Zq9plain"},
		{"a password that is not escaped", "run --label", "http://", "me:Zq9 it's/Zq9@odd"},
		{"a proxy with no scheme", "run --label", "", "Zq9token"},
		{"the output of kubeadm", "kubeadm init", "http://", "me:Zq9kubeadm"},
		{"the logs of a running cluster", "", "http://", "me:Zq9running"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFakeDocker(t)
			// Requests to the stub of the API server, which is on loopback, pass no proxy.
			proxy := test.scheme + test.login + "@127.0.0.1:" + f.read("port")
			t.Setenv("HTTPS_PROXY", proxy)
			basic := base64.StdEncoding.EncodeToString([]byte(test.login))
			f.write("says", strings.Join([]string{
				`"Env": ["HTTPS_PROXY=` + proxy + `"]`, "sent " + basic, strings.Repeat("x ", 196) + test.login,
				"joining with abcdef.0123456789abcdef or zq9own.0123456789zq9zq9", "using Zq9certificate", "{Zq9 registry Zq9encoded}", "",
			}, "\n"))
			provider := kind.Provider{Config: f.write("kind.yaml", configWithCredentials)}

			var shown strings.Builder
			if test.failing == "" {
				_ = f.start(provider).(kube.LogCollector).CollectLogs(t.Context(), f.path("artifacts")) // the stand-in has no /var/log
			} else {
				f.write("fail", test.failing)
				_, err := provider.Start(t.Context(), &shown)
				f.Expect(err).To(MatchError(And(ContainSubstring("the engine's own words"), ContainSubstring("(masked)@127.0.0.1"))))
				shown.WriteString(format.Object(err, 0))
			}
			if test.failing != "run --label" {
				files := f.filesBelow(f.path("artifacts"))
				f.Expect(files).To(ContainSubstring("inspect.json\n" + `"Env": ["HTTPS_PROXY=http://(masked)@127.0.0.1`))
				shown.WriteString(files)
			}
			f.Expect(shown.String()).NotTo(Or(MatchRegexp(`(?i)zq9|0123456789abcdef`), ContainSubstring(basic)))
		})
	}
}
