package kind

// This file tells the gate (package text) which credentials kind is given. kind quotes them in its commands and errors,
// and the nodes in their logs, often with nothing around them that would give them away.

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/allpods/allpods/internal/text"
)

// bootstrapToken lets a machine join any kind cluster that it can reach.
const bootstrapToken = "abcdef.0123456789abcdef"

// setting is a name and its value in TOML, YAML or JSON. The value may be quoted, or the first of a list.
var setting = regexp.MustCompile(`([\w-]+)["']?[ \t]*[=:][ \t\[]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'{\[|>,][^\s,}]*))`)

// concealProxies covers the proxy variables, which kind hands to each node on the engine's command line.
// An address is not parsed: people leave out its scheme, and do not escape its password.
func concealProxies() {
	for _, variable := range os.Environ() {
		name, address, _ := strings.Cut(variable, "=")
		at := strings.LastIndex(address, "@")
		if at < 0 || !strings.HasSuffix(strings.ToLower(name), "_proxy") {
			continue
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
}

// concealConfig covers kubeadm's tokens and keys, and the logins of registries, which a config sets in its patches.
func concealConfig(config *v1alpha4.Cluster) {
	text.Conceal(bootstrapToken)
	patches := slices.Concat(config.KubeadmConfigPatches, config.ContainerdConfigPatches, config.ContainerdConfigPatchesJSON6902)
	jsonPatches := config.KubeadmConfigPatchesJSON6902
	for _, node := range config.Nodes {
		patches = append(patches, node.KubeadmConfigPatches...)
		jsonPatches = slices.Concat(jsonPatches, node.KubeadmConfigPatchesJSON6902)
	}
	for _, patch := range jsonPatches {
		patches = append(patches, patch.Patch)
	}
	for _, patch := range patches {
		previous := ""
		for _, match := range setting.FindAllStringSubmatch(patch, -1) {
			name, value := match[1], match[2]+match[3]+match[4]
			if name == "value" {
				name = previous // it follows the name of a flag, or the path of a JSON patch
			}
			text.ConcealObject(map[string]any{name: value})
			previous = value
		}
	}
}
